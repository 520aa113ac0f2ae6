"""Finds the commit behind a slowdown or a failure."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass

from opharness import git
from opharness.errors import UserError
from opharness.history.detection import pairs
from opharness.history.detection.policy import log_limit
from opharness.history.suspicions import Suspicion
from opharness.runner.bisection import Bisection
from opharness.runner.case_runner import CaseRunner
from opharness.runner.other_commit import OtherCommit, named_commit
from opharness.runner.pairing import Contest, change_in, time_in_turns
from opharness.runner.planning import Plan
from opharness.runner.project import Project
from opharness.suite import Case, Suite

_SURE_Z = 3.0  # standard errors between a commit's change and the bar


@dataclass(frozen=True)
class Trial:
    commit: str
    is_bad: bool | None  # None if it was skipped
    text: str
    change: float | None = None  # from the reference, as a log


class Blame:
    """`bisection` narrows as it goes, so that an interrupted search can say how far it came."""

    def __init__(
        self,
        home: Project,
        suspicion: Suspicion,
        good: str,
        bad: str,
        tell: Callable[[Trial], None],
    ) -> None:
        self._home, self._suspicion, self._tell = home, suspicion, tell
        self.bisection = Bisection(git.top(home.root), [good], bad)
        self.trials: dict[str, Trial] = {}
        self.is_uncommitted = False  # no commit is to blame
        self._bar = 0.0
        self._reference: OtherCommit | None = None

    def find(self) -> None:
        suspicion, good, bad = self._suspicion, self.bisection.good[0], self.bisection.bad
        with contextlib.ExitStack() as opened:
            source = self._home  # of the case
            if not (suspicion.commits.uncommitted or suspicion.run.dirty):
                source = opened.enter_context(self._open(suspicion.run.commit, bad)).project
            self._suite, self._case = Plan(source).case_of(suspicion.op, suspicion.case)
            source.supervisor.replace()
            if slowdown := suspicion.slowdown:
                reference = self._open(suspicion.commits.reference, good)
                self._reference = opened.enter_context(reference)
                size = slowdown.key.rule.growth(slowdown.before, slowdown.after)
                limit = log_limit(suspicion.run.threshold(*slowdown.key[:2], slowdown.key.metric))
                # Of small steps, the one that crossed the threshold; else the one that did most.
                self._bar = min(size, limit) * 0.9 if slowdown.creep else size / 2
            if self._try(bad).is_bad is False:
                if not suspicion.commits.uncommitted:
                    raise UserError(self._not_repeated(bad))
                self.is_uncommitted = True
            elif self._try(good).is_bad:
                raise UserError(self._not_repeated(good))
            else:
                self.bisection.search(lambda commit: self._try(commit).is_bad)
                if self.trials[self.bisection.bad].is_bad is None:
                    raise UserError(self._not_repeated(bad))

    def _open(self, recorded: str | None, given: str) -> OtherCommit:
        """The commit that a run recorded may have been rebased away, or may build no more."""
        with contextlib.suppress(UserError):
            if recorded and (commit := git.commit_of(self._home.root, recorded)) != given:
                return OtherCommit(self._home, commit)
        return named_commit(self._home, given)

    def _not_repeated(self, commit: str) -> str:
        trial = self.trials[commit]
        mend = "Name an earlier one with --good." if trial.is_bad else "Name another with --bad."
        return f"Commit {git.short(commit)} is not as the history has it: {trial.text}. {mend}"

    def _try(self, commit: str) -> Trial:
        if commit not in self.trials:
            try:
                self.trials[commit] = self._trial(commit)
            except UserError as error:
                self.trials[commit] = Trial(commit, None, f"skipped: {str(error).splitlines()[0]}")
            self._tell(self.trials[commit])
        return self.trials[commit]

    def _trial(self, commit: str) -> Trial:
        if self._reference and commit == self._reference.commit:
            return Trial(commit, False, "the reference", 0.0)
        with OtherCommit(self._home, commit) as build:
            if self._reference:
                return self._timed(build, self._reference)
            suite, case = self._own_case(build)
            result = build.runner.run(suite, case)
            build.check_own_code(suite, all_of_it=False)
        if result.outcome not in ("passed", "failed", "xfailed"):
            raise UserError(f"{result.outcome.replace('_', ' ')}: {result.reason}")
        failed = result.outcome == "failed"
        return Trial(commit, failed, result.errors[0].message if failed else "passes")

    def _own_case(self, build: OtherCommit) -> tuple[Suite, Case]:
        """A tighter tolerance or a new reference can be the cause too."""
        try:
            return Plan(build.project).case_of(self._suspicion.op, self._case.id)
        except UserError:
            return build.bound(self._suite), self._case

    def _timed(self, build: OtherCommit, reference: OtherCommit) -> Trial:
        assert self._suspicion.slowdown is not None
        key, suite = self._suspicion.slowdown.key, build.bound(self._suite)

        def is_sure(one: Contest) -> bool:
            assert one.pair is not None
            if key.metric != "time":
                return key.rule.exact or one.pair.processes >= pairs.CONFIRMING
            return abs(one.pair.change - self._bar) >= _SURE_Z * one.pair.error

        contest = Contest(suite, self._case, _samples(build.runner, suite, self._case))
        build.check_own_code(suite, all_of_it=False)
        time_in_turns(reference, build.runner, [contest], False, is_sure)
        assert contest.pair is not None
        if contest.pair.trouble:
            raise UserError(contest.pair.trouble)
        change = change_in(contest, key.metric, key.simulated)
        old, new = (
            key.rule.text(one.get(key.metric, 0)) for one in (contest.pair.old, contest.pair.new)
        )
        what = f"{math.expm1(change):+.1%}" if key.metric == "time" else key.rule.noun
        how = f"; it {contest.pair.what_changed}" * bool(contest.pair.what_changed)
        return Trial(build.commit, change >= self._bar, f"{what} ({old} → {new}){how}", change)


def _samples(runner: CaseRunner, suite: Suite, case: Case) -> int:
    """A commit whose answer is wrong has no time worth comparing."""
    result = runner.run(suite, case)
    if result.timing is None:
        raise UserError(f"the op {result.errors[0].message}" if result.errors else result.reason)
    return result.timing.samples
