"""The one writer of a run's record. Under xdist it lives on the controller."""

import dataclasses
from pathlib import Path

import pytest

from opharness import history
from opharness.errors import UserError
from opharness.plugin.collection import INFERRED
from opharness.plugin.conclusion import Conclusion, conclude
from opharness.plugin.manifest import Manifest
from opharness.plugin.state import State
from opharness.plugin.tally import Tally
from opharness.results import Finding, Result


class Recorder:
    def __init__(self, state: State) -> None:
        self._state = state
        self._option = state.config.option
        self._baseline: Path | None = None
        if self._option.opharness_baseline:
            self._baseline = history.check_baseline(state.path(self._option.opharness_baseline))
        self._writer: history.RunWriter | None = None
        self._waiting: set[str] = set()
        self.manifest: Manifest | None = None
        self.tally = Tally()
        self.set_aside: dict[str, str] = {}
        self.conclusion = Conclusion()

    @pytest.hookimpl(tryfirst=True)  # on disk before it is on the screen
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Popped, because pytest keeps every report to the end.
        builtins = report.__dict__.pop("opharness_manifest", None)
        record = report.__dict__.pop("opharness_result", None)
        self.set_aside |= report.__dict__.pop("opharness_set_aside", {})
        try:
            if builtins is not None:
                self._meet(Manifest.from_builtins(builtins))
            if self.manifest is None or report.nodeid not in self._waiting:
                return
            if record is not None:
                self._add(report.nodeid, Result.from_record(record))
            elif not report.passed:  # its worker died, or another plugin stepped in
                self._add(report.nodeid, _unanswered(self.manifest.unrun(report.nodeid), report))
        except UserError as error:
            self._writer, self._waiting = None, set()
            self.conclusion = Conclusion(problems=(str(error),))
            pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        """A worker that ran no item sends its manifest as it ends."""
        if manifest := getattr(node, "workeroutput", {}).get("opharness_manifest"):
            self._state.manifest = manifest

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._option.opharness_shard:
            session.exitstatus = pytest.ExitCode.OK  # the other shards have all the cases
        try:
            if self._state.manifest is not None and not session.testsfailed:  # no item ran
                self._meet(Manifest.from_builtins(self._state.manifest))
            if self._writer is None or self.manifest is None:
                return
            whole = not self._waiting
            for nodeid in [one for one in self.manifest.cases if one in self._waiting]:
                self._add(nodeid, self.manifest.unrun(nodeid, "the run ended first"))
            self.conclusion = conclude(
                self._state, self.manifest, self._writer, self._baseline, whole
            )
        except UserError as error:
            self.conclusion = Conclusion(problems=(str(error),))
        except KeyboardInterrupt:
            self.conclusion = Conclusion(problems=("Interrupted. Run `opharness report`.",))
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        if session.exitstatus == pytest.ExitCode.OK and self._falls_short():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _falls_short(self) -> bool:
        """Whether a run in which no case failed must fail all the same."""
        # A guessed suite may be at fault itself, and a selection may hold nothing but probes.
        unchecked = [
            nodeid
            for nodeid, _ in self.tally.unchecked()
            if self._option.opharness_strict or f"::{INFERRED}" not in nodeid
        ]
        whole_ops = not (self._picks_cases() or self._option.opharness_shard)
        return bool(self.conclusion.problems or self.tally.not_run or (unchecked and whole_ops))

    def _picks_cases(self) -> bool:
        option = self._option
        filters = (option.keyword, option.markexpr, option.deselect, getattr(option, "lf", False))
        return any(filters) or any("::" in path for path in self._state.config.args)

    def _meet(self, manifest: Manifest) -> None:
        if self.manifest is not None:
            return
        self.manifest, self._waiting = manifest, set(manifest.cases)
        if not (manifest.cases or self._option.opharness_shard):  # a night needs every shard
            return
        option, project = self._option, self._state.project
        settings = {
            **dataclasses.asdict(project.options),
            "only": option.opharness_only,
            "thresholds": manifest.thresholds,
        }
        self._writer = history.RunWriter(
            self._state.reports,
            project.root,
            manifest.device,
            settings,
            manifest.ops,
            option.opharness_shard,
            self._state.has_paths or self._picks_cases(),
        )

    def _add(self, nodeid: str, result: Result) -> None:
        assert self._writer is not None
        self._writer.append(result)
        self._waiting.remove(nodeid)
        self.tally.add(nodeid, result)


def _unanswered(result: Result, report: pytest.TestReport) -> Result:
    if report.skipped:
        return dataclasses.replace(result, outcome="skipped", reason="skipped by pytest")
    last_line = (report.longreprtext.strip().splitlines() or ["no reason was given"])[-1]
    finding = Finding("harness", "error", f"was not checked: {last_line}", "unanswered")
    return dataclasses.replace(result, outcome="failed", findings=(finding,))
