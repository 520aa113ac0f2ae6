"""One run, from its first case to its verdict, report and exit status."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness import history
from opharness.errors import UserError
from opharness.results import Kind, Result
from opharness.runner.case_runner import CaseRunner
from opharness.runner.manifest import Manifest, Planned
from opharness.runner.planning import Plan
from opharness.runner.project import Project
from opharness.runner.shrinking import Shrinker
from opharness.runner.tally import Tally
from opharness.suite import Case, Suite


@dataclass(frozen=True)
class Terms:
    """Where a run is kept, what part of the work it is, and what fails it."""

    reports: Path
    baseline: Path | None = None
    gate: bool = False
    strict: bool = False
    only: Kind | None = None
    shard: tuple[int, int] | None = None
    picks_suites: bool = False
    picks_cases: bool = False


@dataclass(frozen=True)
class Conclusion:
    exit_status: int = 0
    verdict: tuple[str, ...] = ()
    report: Path | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # why it fails, other than by its cases


class Run:
    """Call `begin`, then `add` with what `case` gives, then `finish`; or `complete` for all three.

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
        self._others: dict[Path, tuple[Plan, CaseRunner]] = {}
        self._writer: history.RunWriter | None = None

    def close(self) -> None:
        for runner in (*(runner for _, runner in self._others.values()), self._runner):
            runner.stop()
            runner.project.close()

    def complete(self, cases: Sequence[tuple[Suite, Case]]) -> Conclusion:
        keyed = {str(number): one for number, one in enumerate(cases)}
        self.begin(self.plan.manifest(keyed, every_op=not self.terms.picks_suites))
        for key, (suite, case) in keyed.items():
            self.add(key, self.case(suite, case))
        return self.finish()

    def begin(self, manifest: Manifest) -> None:
        self.manifest, self.waiting, terms = manifest, dict(manifest.cases), self.terms
        if not (manifest.cases or terms.shard):  # a night needs every shard
            return
        options = dataclasses.asdict(self.project.options)
        settings = {**options, "only": terms.only, "thresholds": manifest.thresholds}
        place = (terms.reports, self.project.root, manifest.device)
        partial = terms.picks_suites or terms.picks_cases
        self._writer = history.RunWriter(*place, settings, manifest.ops, terms.shard, partial)

    def case(
        self, suite: Suite, case: Case, ahead: Iterable[Case] = (), rerun: Callable[[], str] = str
    ) -> Result:
        """Checks it, times a benchmark, and shrinks a failure. `ahead` may start at once."""
        result = self._runner.run(suite, case, ahead)
        if result.outcome != "failed":
            return result
        return self._shrinker.explain(suite, case, result, rerun())

    def add(self, key: str, result: Result) -> None:
        assert self._writer is not None
        self._writer.append(result)
        del self.waiting[key]
        self.tally.add(key, result)

    def finish(self) -> Conclusion:
        """Accounts for every case. A run that was cut short is not measured again."""
        from opharness.report import write_report  # pandas and matplotlib are slow to import

        self._runner.stop()
        writer, manifest, terms = self._writer, self.manifest, self.terms
        if writer is None or manifest is None:
            return Conclusion()
        whole, notes = not self.waiting, []
        for key, planned in list(self.waiting.items()):
            self.add(key, planned.unrun(manifest.device, "the run ended first"))
        try:
            while whole and (found := history.suspects(terms.reports, writer.path, terms.baseline)):
                self._remeasure(manifest, writer, set(found))
        except UserError as error:
            notes.append(f"Suspected slowdowns could not be measured again: {error}")
        writer.finish("complete" if whole else "interrupted")
        verdict = history.judge(terms.reports, writer.path, terms.baseline)
        problems = tuple(self._problems(verdict))
        status = int(bool(problems) or self._falls_short(manifest))
        report = write_report(writer.path, verdict)
        return Conclusion(status, tuple(verdict.lines()), report, tuple(notes), problems)

    @contextlib.contextmanager
    def samplers(self, planned: Planned, *others: Path) -> Iterator[list[Callable[[], float]]]:
        """One for this build and for each other checkout, with the card held alone throughout.

        Each call of a sampler times one call of the op, so builds can take turns. They stay open.
        """
        self._runner.stop()
        builds = [(self.plan, self._runner), *map(self._other, others)]
        cases = [(runner, plan.find(planned)) for plan, runner in builds]  # which builds them
        with self.project.supervisor.seat.using(alone=True):
            yield [runner.sampler(*case) for runner, case in cases]

    def _other(self, root: Path) -> tuple[Plan, CaseRunner]:
        if root not in self._others:
            project = Project(root, self.project.options, self.project.supervisor.seat)
            self._others[root] = Plan(project), CaseRunner(project)
        return self._others[root]

    def _remeasure(
        self, manifest: Manifest, writer: history.RunWriter, suspects: set[tuple[str, str]]
    ) -> None:
        """A whole process can run fast or slow, so each round has a fresh one."""
        if (here := self.project.info.name) != manifest.device.name:
            raise UserError(f"this machine has {here}, and the workers had {manifest.device.name}.")
        cases = [self.plan.find(one) for one in manifest.cases.values() if one[:2] in suspects]
        self._say(f"Measuring {len(cases)} suspects again, in a fresh process")
        self.project.supervisor.replace()
        for suite, case in cases:
            writer.add_remeasurement(self._runner.run(suite, case))

    def _problems(self, verdict: history.Verdict) -> Iterator[str]:
        if self.terms.gate and verdict.slowdowns:
            yield "--opharness-gate: a slowdown is open. Fix it, or run `opharness accept`."
        if self.terms.strict and (gone := ", ".join(verdict.missing_ops)):
            yield f"--opharness-strict: {gone} vanished since the last run."

    def _falls_short(self, manifest: Manifest) -> bool:
        # A guessed suite may be at fault itself, and a selection may hold nothing but probes.
        terms, tally = self.terms, self.tally
        unchecked = (
            terms.strict or not manifest.cases[key].inferred for key, _ in tally.unchecked()
        )
        whole_ops = not (terms.picks_cases or terms.shard)
        return bool(tally.failed or tally.not_run or (whole_ops and any(unchecked)))
