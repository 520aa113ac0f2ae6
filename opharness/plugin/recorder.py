"""Hands pytest's reports to the run. Under xdist it lives on the controller."""

import contextlib
import dataclasses
import importlib
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from opharness.check_table import Check
from opharness.errors import UserError
from opharness.history.store.records import from_record
from opharness.plugin import EARLY_END
from opharness.plugin.state import MANIFEST, State
from opharness.results import Finding, Result
from opharness.runner.run import Conclusion
from opharness.wording import counted


class Recorder:
    def __init__(self, state: State) -> None:
        self._state, self._run = state, state.run
        self._failed: set[str] = set()
        self.cases_of: dict[str, list[str]] = {}  # for each of the user's tests that we failed
        self.set_aside: dict[str, str] = {}
        self.conclusion: Conclusion | None = None
        self.trouble = ""  # why there is no conclusion

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._state.config.stash[EARLY_END] = ""
        with self._writing():
            self._run.start()
        if not self._state.config.pluginmanager.has_plugin("dsession"):
            importlib.import_module("opharness.report.plots")  # now, while torch is imported

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._error("\n".join(map(str, error.args)))
            raise

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            text = report.longreprtext.strip()
            if "libhccl.so" in text and not self._run.terms.watch:
                text += "\nTo run ordinary tests on the simulator, use --opharness-watch."
            self._error(text if report.nodeid in text else f"{report.nodeid}: {text}")

    @pytest.hookimpl(tryfirst=True)  # on disk before it is on the screen
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Popped, because pytest keeps every report to the end.
        manifest = report.__dict__.pop("opharness_manifest", None)
        record = report.__dict__.pop("opharness_result", None)
        self.set_aside |= report.__dict__.pop("opharness_set_aside", {})
        run, key = self._run, report.nodeid
        watched = report.__dict__.pop("opharness_watched", None)
        if report.failed and not (watched and watched["is_ours"]):
            self._failed.add(key)
        with self._writing():
            if watched:
                return self._add_watched(key, **watched)
            if manifest is not None and run.manifest is None:
                run.begin(MANIFEST.validate_python(manifest))
            if run.manifest is None or key not in run.waiting:
                return
            if record is not None:
                run.add(key, from_record(record))
            elif not report.passed:  # its worker died, or another plugin stepped in
                run.add(key, _unanswered(run.waiting[key].unrun(run.manifest.device), report))

    def _add_watched(
        self, test: str, manifest: object, results: list[dict[str, Any]], is_ours: bool
    ) -> None:
        self._run.extend(MANIFEST.validate_python(manifest))
        keys = list(self._run.waiting)
        for key, record in zip(keys, results, strict=True):
            self._run.add(key, from_record(record))
        if is_ours:
            self.cases_of[test] = self.cases_of.get(test, []) + keys

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        """A worker that ran no item sends its manifest, or its error, as it ends."""
        output = getattr(node, "workeroutput", {})
        self._state.manifest = output.get("opharness_manifest", self._state.manifest)
        if error := output.get("opharness_error"):
            self._error(error)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        run, unsent = self._run, self._state.manifest
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and run.terms.shard:
            session.exitstatus = pytest.ExitCode.OK  # the other shards have all the cases
        if self.trouble:  # the record cannot be written
            return
        try:
            if unsent is not None and run.manifest is None:
                run.begin(MANIFEST.validate_python(unsent))
            for error in self._other_errors(exitstatus):
                run.writer.add_error(error)
            self.conclusion = run.finish()
        except UserError as error:
            self.trouble = str(error)
        except KeyboardInterrupt:
            self.trouble = "Interrupted. Run `opharness report`."
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        status = self.conclusion.verdict.exit_status if self.conclusion else 1
        session.exitstatus = session.exitstatus or status

    def _other_errors(self, exitstatus: int) -> Iterator[str]:
        """Whatever else fails pytest, so that the record never looks better than the run did."""
        run = self._run
        others = sorted(self._failed - run.tally.failed.keys())
        if run.manifest and run.manifest.uncovered:  # the judge tells of those
            others = [key for key in others if not key.endswith("::uncovered")]
        if others:
            noun = "test" if run.terms.watch else "other test"
            yield f"pytest failed {counted(len(others), noun)}, such as {others[0]}."
        known = self._failed or self.cases_of or run.waiting or run.writer.info.errors
        if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and not known:
            yield f"pytest ended with status {int(exitstatus)}. See its output."

    def _error(self, text: str) -> None:
        with self._writing():
            self._run.writer.add_error(text)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self._run.waiting.clear()
            self.trouble = str(error)
            pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)


def _unanswered(result: Result, report: pytest.TestReport) -> Result:
    if report.skipped:
        return dataclasses.replace(result, outcome="skipped", reason="skipped by pytest")
    last_line = (report.longreprtext.strip().splitlines() or ["no reason was given"])[-1]
    finding = Finding(Check.HARNESS, "error", f"was not checked: {last_line}", "unanswered")
    return dataclasses.replace(result, outcome="failed", findings=(finding,))
