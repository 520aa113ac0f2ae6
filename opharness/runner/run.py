"""One run, from its first case to its verdict, report and exit status."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness import history
from opharness.results import Result
from opharness.runner.case_runner import CaseRunner
from opharness.runner.manifest import Manifest, Planned
from opharness.runner.planning import Plan
from opharness.runner.project import Project
from opharness.runner.record import Terms, open_record, write_verdict_alone
from opharness.runner.second_look import SecondLook
from opharness.runner.shrinking import Shrinker
from opharness.runner.tally import Tally
from opharness.suite import Case, Suite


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
        try:
            if manifest and complete:
                self._look_again(manifest)
        except KeyboardInterrupt:
            writer.finish("interrupted")
            raise
        writer.finish("complete" if complete else "interrupted")
        verdict = history.judge(reports, writer.path, self.terms.baseline)
        return Conclusion(verdict, write_report(writer.path, verdict))

    def _look_again(self, manifest: Manifest) -> None:
        again = SecondLook(self._runner, self.plan, manifest, self._add_again, self._say)
        where = self.terms.reports, self.writer.path, self.terms.baseline
        while found := history.suspects(*where):
            again.remeasure(set(found), self.case)
        if self.terms.gate or self.writer.info.is_shard:  # whose gate comes later
            again.pair(history.pairings(*where), self._samples, self.terms.against is not None)

    def _add_again(self, key: str, result: Result) -> None:
        if result.outcome == "failed":
            result = _when_measured_again(result)
            self.tally.overturn(key, result)
        self.writer.add_remeasurement(result)


def _when_measured_again(result: Result) -> Result:
    findings = (
        dataclasses.replace(one, message=f"{one.message} when run again to confirm its time")
        if one is result.errors[0]
        else one
        for one in result.findings
    )
    return dataclasses.replace(result, findings=tuple(findings))
