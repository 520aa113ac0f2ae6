"""One run, from its first case to its verdict, report and exit status."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness import history
from opharness.device.faults import NoCard
from opharness.errors import UserError
from opharness.git import short
from opharness.results import Outcome, Pair, Result
from opharness.runner.case_runner import CaseRunner
from opharness.runner.manifest import Manifest, Planned
from opharness.runner.other_commit import OtherCommit
from opharness.runner.outcome import judged
from opharness.runner.pairing import Contest, forget_if_old_is_wrong, time_in_turns
from opharness.runner.planning import Plan
from opharness.runner.project import Project
from opharness.runner.record import Terms, open_record, write_verdict_alone
from opharness.runner.shrinking import Shrinker
from opharness.runner.tally import Tally
from opharness.suite import Case, Suite
from opharness.wording import counted


@dataclass(frozen=True)
class Conclusion:
    verdict: history.Verdict
    report: Path


class Run:
    """Call `start`, `begin`, `add` with what `case` gives, and `finish`; or `complete` for all.

    `case` may be called on another process's Run, as it is under xdist.
    """

    def __init__(
        self, project: Project, terms: Terms, say: Callable[[str], object] = print
    ) -> None:
        self.project, self.terms, self._say = project, terms, say
        self.plan = Plan(project)
        self.tally = Tally()
        self.manifest: Manifest | None = None
        self.waiting: dict[str, Planned] = {}
        self._runner = CaseRunner(project)
        self._shrinker = Shrinker(self._runner, terms.reports / "failures")
        self._samples: dict[str, int] = {}  # that each timing took
        self._writer: history.RunWriter | None = None

    def close(self) -> None:
        self._runner.stop()
        self.project.close()

    def complete(self, cases: Sequence[tuple[Suite, Case]]) -> Conclusion:
        keyed = {str(number): one for number, one in enumerate(cases)}
        self.start()
        self.begin(self.plan.manifest(keyed, self.terms.wants))
        for key, (suite, case) in keyed.items():
            self.add(key, self.case(suite, case))
        return self.finish()

    def start(self) -> None:
        """Before anything is built or loaded, so that a run which dies there is on record."""
        project = self.project
        self._writer = open_record(
            project.root, project.options, self.terms, project.settings.suites
        )
        write_verdict_alone(self._writer)

    def begin(self, manifest: Manifest) -> None:
        self.manifest, self.waiting, info = manifest, dict(manifest.cases), self.writer.info
        planned = dataclasses.replace(
            info,
            device=manifest.device,
            settings=info.settings | {"thresholds": manifest.thresholds},
            ops=tuple(manifest.ops),
            every_op=manifest.every_op,
            partial=manifest.partial,
            planned=len(manifest.cases),
            whole_ops=tuple(manifest.whole_ops),
            inferred=tuple(sorted({one.op for one in manifest.cases.values() if one.inferred})),
            uncovered=tuple(manifest.uncovered),
            notes=tuple(manifest.notes),
        )
        self.writer.describe(planned)

    def extend(self, more: Manifest) -> None:
        """In place of `begin`, for a run whose cases become known as it goes."""
        old = self.manifest or more
        cases, ops = old.cases | more.cases, sorted({*old.ops, *more.ops})
        notes = list(dict.fromkeys(old.notes + more.notes))
        if more.cases or notes != old.notes or self.manifest is None:
            self.begin(dataclasses.replace(old, cases=cases, ops=ops, notes=notes))
        self.waiting = dict(more.cases)

    @property
    def writer(self) -> history.RunWriter:
        assert self._writer is not None
        return self._writer

    def case(
        self, suite: Suite, case: Case, ahead: Iterable[Case] = (), rerun: Callable[[], str] = str
    ) -> Result:
        """Checks it, times a benchmark, and shrinks a failure. `ahead` may start at once."""
        result = self._runner.run(suite, case, ahead)
        if result.outcome != "failed":
            return result
        return self._shrinker.explain(suite, case, result, rerun())

    def add(self, key: str, result: Result) -> None:
        self.writer.append(result)
        del self.waiting[key]
        self.tally.add(key, result)
        if result.timing:
            self._samples[key] = result.timing.samples

    def finish(self) -> Conclusion:
        """Accounts for every case. A run that was cut short is not measured again."""
        from opharness.report import write_report  # pandas and matplotlib are slow to import

        self._runner.stop()
        writer, manifest, reports = self.writer, self.manifest, self.terms.reports
        complete = manifest is not None and not self.waiting
        if manifest:
            for key, planned in list(self.waiting.items()):
                self.add(key, planned.unrun(manifest.device, "the run ended first"))
            where = reports, writer.path, self.terms.baseline
            while complete and (found := history.suspects(*where)):
                self._remeasure(manifest, set(found))
            if complete and (self.terms.gate or writer.info.is_shard):  # whose gate comes later
                self._pair(manifest, history.pairings(*where))
        writer.finish("complete" if complete else "interrupted")
        verdict = history.judge(reports, writer.path, self.terms.baseline)
        return Conclusion(verdict, write_report(writer.path, verdict))

    def _pair(self, manifest: Manifest, commits: Mapping[tuple[str, str], str]) -> None:
        for commit in dict.fromkeys(commits.values()):
            chosen = {
                key: one for key, one in manifest.cases.items() if commits.get(one[:2]) == commit
            }
            self._say(f"Timing {counted(len(chosen), 'case')} in turns with commit {short(commit)}")
            contests: dict[str, Contest] = {}
            try:
                self._check_device(manifest)
                for key, planned in chosen.items():
                    contests[key] = Contest(*self.plan.find(planned), self._samples[key])
                with OtherCommit(self.project, commit) as old:
                    all_in_git = self.terms.against is not None
                    time_in_turns(old, self._runner, [*contests.values()], all_in_git)
                    for one in contests.values():
                        forget_if_old_is_wrong(old, one)
                trouble = ""
            except (UserError, NoCard) as error:
                trouble, contests = str(error), {}
            for key, planned in chosen.items():
                result, contest = planned.unrun(manifest.device), contests.get(key)
                if contest and contest.failure:
                    self._add_again(key, judged(result, contest.case, contest.failure, 0))
                pair = contest.pair if contest and contest.pair else Pair(commit, trouble)
                outcome: Outcome = "not_run" if pair.trouble else "passed"
                self._add_again(key, dataclasses.replace(result, outcome=outcome, pair=pair))

    def _check_device(self, manifest: Manifest) -> None:
        if (here := self.project.info.name) != manifest.device.name:
            raise UserError(f"this machine has {here}; the workers had {manifest.device.name}.")

    def _add_again(self, key: str, result: Result) -> None:
        if result.outcome == "failed":
            result = _when_measured_again(result)
            self.tally.overturn(key, result)
        self.writer.add_remeasurement(result)

    def _remeasure(self, manifest: Manifest, suspects: set[tuple[str, str]]) -> None:
        """A whole process can run fast or slow, so each round has a fresh one."""
        chosen = {key: one for key, one in manifest.cases.items() if one[:2] in suspects}
        self._say(f"Measuring {counted(len(chosen), 'suspect')} again, in a fresh process")
        trouble = ""
        try:
            self._check_device(manifest)
            self.project.supervisor.replace()
        except UserError as error:
            trouble = str(error)
        for key, planned in chosen.items():
            result = planned.unrun(manifest.device, trouble)
            try:
                result = result if trouble else self.case(*self.plan.find(planned))
            except UserError as error:
                result = planned.unrun(manifest.device, str(error))
            self._add_again(key, result)


def _when_measured_again(result: Result) -> Result:
    findings = (
        dataclasses.replace(one, message=f"{one.message} when run again to confirm its time")
        if one is result.errors[0]
        else one
        for one in result.findings
    )
    return dataclasses.replace(result, findings=tuple(findings))
