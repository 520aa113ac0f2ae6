"""Checks what the user's own tests did: the sanitizer's findings, and each call again."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from opharness.capture import imports
from opharness.capture.spool import Captured, SpoolReader
from opharness.check_table import Check
from opharness.device.own_process import OwnDevice
from opharness.errors import UserError
from opharness.results import Finding, Label, Outcome, Result
from opharness.runner.captured_ops import CapturedOps
from opharness.runner.manifest import Manifest, Planned
from opharness.runner.project import Project
from opharness.runner.run import Run
from opharness.suite import Case, Suite, case_ids
from opharness.suite.description import describe
from opharness.suite.reading.calls_table import given_call
from opharness.suite.reading.document import CallTable
from opharness.suite.reading.toml import validate
from opharness.suite.sweep.given_calls import CallChecker

_Place = tuple[str, str]


@dataclass(frozen=True)
class Observed:
    """What one test did."""

    calls: list[Captured]
    findings: list[tuple[str, Finding]]  # each with its kernel
    kernels: set[str]
    device_error: str

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass
class Examined:
    results: list[Result] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # by case
    notes: list[str] = field(default_factory=list)


class Watcher:
    def __init__(self, project: Project, folder: Path) -> None:
        """Readies this process for the tests, so it comes before they import torch."""
        self.project, self._ops = project, CapturedOps(project)
        self.device = OwnDevice(project.target, folder / "findings")
        self.orders = self._ops.orders(folder, keep_values=True, testing=True)
        imports.start(self.orders)
        self._spool = SpoolReader(folder)
        self._suites: dict[str, tuple[Suite, CallChecker] | None] = {}
        self._calls: dict[str, list[Case]] = defaultdict(list)
        self._places: dict[_Place, Result] = {}  # the first case that showed each

    def observe(self) -> Observed:
        device, error = self.device, self.device.wait()
        return Observed([*self._spool.news()], device.take_findings(), device.take_kernels(), error)

    def examine(self, run: Run, observed: Observed, test: str, rerun: str) -> Examined:
        found = Examined()
        for call in observed.calls:
            try:
                self._replay(run, call, test, rerun, found)
            except UserError as error:
                found.notes.append(f"{call.op} was not checked: {error}")
        for result in found.results:
            for finding in result.findings:
                self._places.setdefault(_place(finding), result)
        found.results += self._of_the_test(observed, found.results, test, rerun)
        return found

    def manifest(self, found: Examined) -> Manifest:
        cases = {
            f"{one.op} {one.case}": Planned(
                *(one.op, one.case, one.kind, one.dtype, one.block_dim, ""),
                inferred=not (own := self._suites.get(one.op)) or not own[0].path,
            )
            for one in found.results
        }
        ops = sorted({one.op for one in found.results})
        return Manifest(self.project.info, cases, {}, ops, False, True, [], [], found.notes)

    def _replay(self, run: Run, call: Captured, test: str, rerun: str, found: Examined) -> None:
        if call.note:
            return found.notes.append(f"{call.op} {call.note}.")
        if call.op not in self._suites:
            self._suites[call.op] = None  # so that its error is told once
            suite = self._suite(call)
            self._suites[call.op] = suite, CallChecker(suite)
        if not (own := self._suites[call.op]):
            return
        (suite, checker), earlier = own, self._calls[call.op]
        table = validate(CallTable, {"args": call.args, "caller": test})
        identity = f"{call.outline} {test} {sum(one.caller == test for one in earlier)}"
        plain = given_call(table, suite.op, suite.block_dim_argument, self._spool.folder, identity)
        # The test may have prepared the op in ways that we did not see, so it may refuse.
        plain = dataclasses.replace(plain, probe=True)
        cases = checker.cases(plain, earlier)
        results = [run.case(suite, cases[0], rerun=lambda: rerun)]
        if results[0].outcome in ("passed", "failed", "xfailed"):
            for at, case in enumerate(cases[1:], start=2):
                results.append(run.case(suite, case, cases[at:], lambda: rerun))
        elif results[0].outcome != "not_simulated":
            found.notes.append(f"{call.op} could not be checked again: {results[0].reason}")
        earlier += [plain] * (results[0].outcome == "passed")
        found.results += results
        found.descriptions |= {case.id: describe(suite, case) for case in cases}

    def _suite(self, call: Captured) -> Suite:
        """The op's own gives the reference, the tolerances and the xfails."""
        op, path, _ = self._ops.find(call)
        suite = self.project.suite(path) if path else self.project.bare(op, guess=not call.random)
        return dataclasses.replace(suite, nondeterministic=suite.nondeterministic or call.random)

    def _of_the_test(
        self, observed: Observed, replayed: list[Result], test: str, rerun: str
    ) -> Iterator[Result]:
        """What the replays did not show: of a call that was not kept, or that is not an op's."""
        shown = {_place(one) for result in replayed for one in result.findings}
        by_op: dict[str, list[Finding]] = defaultdict(list)
        for kernel, finding in observed.findings:
            earlier = self._places.get(_place(finding))
            is_known = earlier and (earlier.outcome == "xfailed" or finding.severity == "warning")
            is_told = finding.check == Check.NOT_SIMULATED and _lacks(replayed)
            if not (is_known or is_told or _place(finding) in shown):
                by_op[earlier.op if earlier else kernel or "host code"].append(finding)
        if observed.device_error and not observed.findings:
            message = f"failed on the device: {observed.device_error}"
            by_op["a kernel"].append(Finding(Check.DEVICE, "error", message, "in a test"))
        for kernel in () if any(self._suites.values()) else observed.kernels:
            by_op.setdefault(kernel, [])
        for op, findings in by_op.items():
            lack = next((one.message for one in findings if one.check == Check.NOT_SIMULATED), "")
            errors = [one for one in findings if one.severity == "error"]
            outcome: Outcome = "failed" if errors else "not_simulated" if lack else "passed"
            own = ((Label.CALLER, test), (Label.RERUN, rerun))
            told = errors or [one for one in findings if not lack]
            planned = Planned(op, case_ids.safe(test, 100), "correctness", "", None, "", True)
            yield dataclasses.replace(
                planned.unrun(self.project.info, "" if errors else lack),
                outcome=outcome,
                findings=tuple(
                    dataclasses.replace(one, details=(*one.details, *own), separate=True)
                    for one in told
                ),
                values="no_reference",
            )


def _place(finding: Finding) -> _Place:
    return finding.cause, finding.message.partition(": ")[0]


def _lacks(results: list[Result]) -> bool:
    return any(one.outcome == "not_simulated" for one in results)
