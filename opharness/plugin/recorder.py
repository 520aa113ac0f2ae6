"""Hands pytest's reports to the run. Under xdist it lives on the controller."""

import dataclasses

import pytest

from opharness.check_table import Check
from opharness.errors import UserError
from opharness.history.store.records import from_record
from opharness.plugin.state import MANIFEST, State
from opharness.results import Finding, Result
from opharness.runner.run import Conclusion


class Recorder:
    def __init__(self, state: State) -> None:
        self._state, self._run = state, state.run
        self.set_aside: dict[str, str] = {}
        self.conclusion = Conclusion()

    @pytest.hookimpl(tryfirst=True)  # on disk before it is on the screen
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Popped, because pytest keeps every report to the end.
        manifest = report.__dict__.pop("opharness_manifest", None)
        record = report.__dict__.pop("opharness_result", None)
        self.set_aside |= report.__dict__.pop("opharness_set_aside", {})
        run, key = self._run, report.nodeid
        try:
            if manifest is not None and run.manifest is None:
                run.begin(MANIFEST.validate_python(manifest))
            if run.manifest is None or key not in run.waiting:
                return
            if record is not None:
                run.add(key, from_record(record))
            elif not report.passed:  # its worker died, or another plugin stepped in
                run.add(key, _unanswered(run.waiting[key].unrun(run.manifest.device), report))
        except UserError as error:
            run.waiting.clear()
            self.conclusion = Conclusion(problems=(str(error),))
            pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        """A worker that ran no item sends its manifest as it ends."""
        if manifest := getattr(node, "workeroutput", {}).get("opharness_manifest"):
            self._state.manifest = manifest

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        run, unsent = self._run, self._state.manifest
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and run.terms.shard:
            session.exitstatus = pytest.ExitCode.OK  # the other shards have all the cases
        if self.conclusion.problems:  # the record cannot be written
            return
        try:
            if unsent is not None and run.manifest is None and not session.testsfailed:
                run.begin(MANIFEST.validate_python(unsent))
            self.conclusion = run.finish()
        except UserError as error:
            self.conclusion = Conclusion(pytest.ExitCode.TESTS_FAILED, problems=(str(error),))
        except KeyboardInterrupt:
            self.conclusion = Conclusion(problems=("Interrupted. Run `opharness report`.",))
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        session.exitstatus = session.exitstatus or self.conclusion.exit_status


def _unanswered(result: Result, report: pytest.TestReport) -> Result:
    if report.skipped:
        return dataclasses.replace(result, outcome="skipped", reason="skipped by pytest")
    last_line = (report.longreprtext.strip().splitlines() or ["no reason was given"])[-1]
    finding = Finding(Check.HARNESS, "error", f"was not checked: {last_line}", "unanswered")
    return dataclasses.replace(result, outcome="failed", findings=(finding,))
