"""What a run times once its cases are done: suspects again, and the old code in turns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from opharness.device.faults import NoCard
from opharness.errors import UserError
from opharness.git import short
from opharness.results import Outcome, Pair, Result
from opharness.runner.case_runner import CaseRunner
from opharness.runner.manifest import Manifest
from opharness.runner.other_commit import OtherCommit
from opharness.runner.outcome import judged
from opharness.runner.pairing import Contest, forget_if_old_is_wrong, time_in_turns
from opharness.runner.planning import Plan
from opharness.suite import Case, Suite
from opharness.wording import counted


@dataclass(frozen=True)
class SecondLook:
    runner: CaseRunner
    plan: Plan
    manifest: Manifest
    add: Callable[[str, Result], None]  # by the case's key in the manifest
    say: Callable[[str], object]

    def remeasure(
        self, suspects: set[tuple[str, str]], run: Callable[[Suite, Case], Result]
    ) -> None:
        """A whole process can run fast or slow, so each round has a fresh one."""
        chosen = {key: one for key, one in self.manifest.cases.items() if one[:2] in suspects}
        self.say(f"Measuring {counted(len(chosen), 'suspect')} again, in a fresh process")
        device, trouble = self.manifest.device, ""
        try:
            self._check_device()
            self.runner.project.supervisor.replace()
        except UserError as error:
            trouble = str(error)
        for key, planned in chosen.items():
            result = planned.unrun(device, trouble)
            try:
                result = result if trouble else run(*self.plan.find(planned))
            except UserError as error:
                result = planned.unrun(device, str(error))
            self.add(key, result)

    def pair(
        self, commits: Mapping[tuple[str, str], str], samples: Mapping[str, int], all_in_git: bool
    ) -> None:
        """`commits` is by op and case, and `samples` by key."""
        cases = self.manifest.cases
        for commit in dict.fromkeys(commits.values()):
            chosen = {key: one for key, one in cases.items() if commits.get(one[:2]) == commit}
            self.say(f"Timing {counted(len(chosen), 'case')} in turns with commit {short(commit)}")
            contests, trouble = dict[str, Contest](), ""
            try:
                self._check_device()
                for key, planned in chosen.items():
                    contests[key] = Contest(*self.plan.find(planned), samples[key])
                with OtherCommit(self.runner.project, commit) as old:
                    time_in_turns(old, self.runner, [*contests.values()], all_in_git)
                    for one in contests.values():
                        forget_if_old_is_wrong(old, one)
            except (UserError, NoCard) as error:
                trouble = str(error)
            for key, planned in chosen.items():
                result, contest = planned.unrun(self.manifest.device), contests.get(key)
                if contest and contest.failure:
                    self.add(key, judged(result, contest.case, contest.failure, 0))
                pair = (
                    contest.pair
                    if contest and contest.pair and not trouble
                    else Pair(commit, trouble)
                )
                outcome: Outcome = "not_run" if pair.trouble else "passed"
                self.add(key, replace(result, outcome=outcome, pair=pair))

    def _check_device(self) -> None:
        if (here := self.runner.project.info.name) != (there := self.manifest.device.name):
            raise UserError(f"this machine has {here}; the workers had {there}.")
