"""One case as a pytest item."""

import functools
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from opharness.errors import UserError
from opharness.history.failure_groups import causes
from opharness.history.store.records import to_record
from opharness.plugin.state import STATE
from opharness.results import Finding, Label, Result
from opharness.suite import Case, Suite
from opharness.suite.description import describe

_MAX_OTHER_FINDINGS = 4
_NOT_COMPARED = ("opharness", "values not compared")


class CaseItem(pytest.Item):
    def __init__(self, *, suite: Suite, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.suite = suite
        self.case = case
        self.upcoming: Iterable[Case] = ()
        self.result: Result | None = None

    def runtest(self) -> None:
        state = self.config.stash[STATE]
        upcoming, self.upcoming = self.upcoming, ()
        rerun = functools.partial(state.rerun_command, self)
        try:
            result = state.run.case(self.suite, self.case, upcoming, rerun)
        except UserError as error:  # the extension no longer loads, say: no case can run
            self.session.shouldfail = "opharness cannot start a device process"
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.result = result
        if result.values == "no_reference":
            self.user_properties.append(_NOT_COMPARED)  # which --junitxml writes
        if result.outcome == "failed":
            pytest.fail(failure_text(result, describe(self.suite, self.case)), pytrace=False)
        if result.outcome == "xfailed":
            pytest.xfail(result.reason)
        if result.outcome == "not_simulated":
            pytest.skip(f"{result.op} is {result.reason}")
        if result.outcome != "passed":
            pytest.skip(f"{result.outcome.replace('_', ' ')}: {result.op} {result.reason}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.suite.op.name} {self.name}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """A report's own attributes cross from an xdist worker, once."""
    report = yield
    state = item.config.stash[STATE]
    if state.manifest is not None:  # on a set-up report, so ahead of anything that can crash
        report.__dict__["opharness_manifest"], state.manifest = state.manifest, None
    if isinstance(item, CaseItem) and item.result is not None:
        result, item.result = item.result, None
        report.__dict__["opharness_result"] = to_record(result)
        if cards := state.project.supervisor.seat.set_aside:
            report.__dict__["opharness_set_aside"] = {str(card): why for card, why in cards.items()}
        if result.outcome == "failed" and (crash := getattr(report.longrepr, "reprcrash", None)):
            # Where CI is set, pytest's short summary would repeat the whole explanation.
            crash.message = f"{result.op} {result.errors[0].message}"
        if isinstance(report.longrepr, tuple):
            report.longrepr = (str(item.path), 1, report.longrepr[2])
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    if (
        report.when == "call"
        and report.passed
        and _NOT_COMPARED in map(tuple, report.user_properties)
    ):
        return "passed", ".", f"PASSED ({_NOT_COMPARED[1]})"
    return None


def failure_text(result: Result, case: str) -> str:
    """A paragraph for each cause. The first also has the findings that are none."""
    first, *separate = own = causes(result)
    others = [finding for finding in result.findings if finding not in own]
    paragraphs = [_paragraph(result, case, first, others)]
    return "\n\n".join(paragraphs + [_paragraph(result, case, one, []) for one in separate])


def _paragraph(result: Result, case: str, first: Finding, others: list[Finding]) -> str:
    commands = [detail for detail in first.details if detail[0] in (Label.RERUN, Label.SCRIPT)]
    details = [detail for detail in first.details if detail not in commands]
    for other in others[:_MAX_OTHER_FINDINGS]:
        details.append(("also" if other.severity == "error" else "warning", _whole(other, first)))
    if len(others) > _MAX_OTHER_FINDINGS:
        details.append(("", f"and {len(others) - _MAX_OTHER_FINDINGS} more, in the report"))
    indent = "\n" + " " * 11
    lines = (f"  {label:<8} {indent.join(text.splitlines())}" for label, text in details + commands)
    return "\n".join([f"{result.op} {first.message}    {case}, {result.device}", "", *lines])


def _whole(finding: Finding, first: Finding) -> str:
    told = (detail for detail in finding.details if detail not in first.details)
    places = (text for label, text in told if label in (Label.WHERE, Label.HINT))
    return "\n".join([finding.message, *places])
