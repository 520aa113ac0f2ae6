"""--opharness-watch: ordinary tests run as they are, and fail for what is found in their calls."""

import contextlib
import dataclasses
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from opharness.errors import UserError
from opharness.history.failure_groups import group_failures
from opharness.history.store.records import to_record
from opharness.plugin.items import failure_text
from opharness.plugin.state import MANIFEST, State
from opharness.runner.watching import Examined, Observed, Watcher

WATCHER = pytest.StashKey[Watcher]()
_EXAMINED = pytest.StashKey[Examined]()
_Phase = Generator[None, None, None]


class Fault(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    """Fails a test that passed by its own lights."""


class OnImport(pytest.Item):
    """Stands for the calls that a file made as it was imported, as a script does."""

    observed: Observed

    def runtest(self) -> None:
        """Those calls have been made. The hook round this checks them."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"the import of {self.path.name}"


class Watch:
    def __init__(self, state: State, watcher: Watcher) -> None:
        self._state, self._watcher = state, watcher
        self._spoiled = False

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if not isinstance(collector, pytest.Module):
            return (yield)
        with self._in_children_too():
            report = yield
        if (observed := self._watcher.observe()) and report.passed:
            item = OnImport.from_parent(collector, name="on_import")
            item.observed = observed
            report.result.insert(0, item)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Only now, as conftest.py and the tests' imports may set what an extension needs."""
        if session.items and not session.config.option.collectonly:
            try:
                self._watcher.project.start()
            except UserError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Phase:
        return (yield from self._phase(item, " (setup)"))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> _Phase:
        return (yield from self._phase(item, ""))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> _Phase:
        return (yield from self._phase(item, " (teardown)"))

    def _phase(self, item: pytest.Item, phase: str) -> _Phase:
        try:
            with self._in_children_too():
                yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            self._examine(item, phase)
            raise
        if text := _failures(self._examine(item, phase)):
            raise Fault(text, pytrace=False)

    def _examine(self, item: pytest.Item, phase: str) -> Examined:
        watcher, state = self._watcher, self._state
        observed = item.observed if isinstance(item, OnImport) and not phase else watcher.observe()
        if self._spoiled:
            observed = dataclasses.replace(observed, device_error="")
        elif observed.device_error and watcher.device.wait():
            self._spoiled = True
            item.session.shouldfail = f"{item.nodeid} left the device unusable in this process"
        rerun = state.rerun_command(item)
        found = item.stash[_EXAMINED] = watcher.examine(
            state.run, observed, item.nodeid + phase, rerun
        )
        return found

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A report's own attributes cross from an xdist worker."""
        report = yield
        if (found := item.stash.get(_EXAMINED, None)) is None:
            return report
        del item.stash[_EXAMINED]
        is_ours = call.excinfo is not None and call.excinfo.type is Fault
        lacks = [one.reason for one in found.results if one.outcome == "not_simulated"]
        if report.skipped and (reason := getattr(report, "wasxfail", None)) is not None:
            excused: dict[str, Any] = {
                "outcome": "xfailed",
                "reason": reason or "the test is xfail",
            }
            found.results[:] = (
                dataclasses.replace(one, **excused) if one.outcome == "failed" else one
                for one in found.results
            )
        elif is_ours and (crash := getattr(report.longrepr, "reprcrash", None)):
            # Where CI is set, pytest's short summary would repeat the whole explanation.
            first = group_failures(found.results)[0]
            crash.message = f"{first.op} {first.finding.message}"
        elif text := _failures(found):
            report.sections.append(("opharness", text))
        elif lacks and (report.failed or call.when == "call"):
            report.outcome, report.longrepr = "skipped", (str(item.path), 1, lacks[0])
        if found.results or found.notes or call.when == "setup":
            report.__dict__["opharness_watched"] = {
                "manifest": MANIFEST.dump_python(self._watcher.manifest(found), mode="json"),
                "results": [to_record(one) for one in found.results],
                "is_ours": is_ours,
            }
        return report

    @contextlib.contextmanager
    def _in_children_too(self) -> Iterator[None]:
        """Not in our own: builds, device processes and xdist's workers."""
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self._watcher.orders.variables(os.getenv("PYTHONPATH")).items():
                patch.setenv(name, value)
            yield


def _failures(found: Examined) -> str:
    groups = group_failures(found.results)
    examples = {one.example.case + one.op: one.example for one in groups}.values()
    texts = (failure_text(one, found.descriptions.get(one.case, "in the test")) for one in examples)
    return "\n\n".join(texts)
