"""Runs a case in the right device process, and judges what came of it."""

import contextlib
import dataclasses
import time
import weakref
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opharness import suite as suites
from opharness.checks.plan import needs_guards
from opharness.checks.suspect import Suspect
from opharness.device.faults import Crashed, DeviceFault, Hung, ProcessLost
from opharness.device.process import DeviceProcess
from opharness.device.supervisor import WORK_LIMIT_S, NoCard
from opharness.results import DeviceInfo, Finding, Outcome, Result
from opharness.runner.attempt import Attempt
from opharness.runner.project import JOBS, Project
from opharness.suite import Case, Suite

_GUARDED = "opharness.checks.guards:install"
# An op that has hung this often and for this long is holding up the night for everyone.
_MAX_HANGS = 10
_MAX_HUNG_S = 600
_NOT_THE_OPS_FAULT = ("suite", "harness", "card")  # so no xfail excuses them


class Runner:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._selected = weakref.WeakKeyDictionary[DeviceProcess, Suite]()
        self._hangs: defaultdict[str, int] = defaultdict(int)

    def run(self, suite: Suite, case: Case) -> Result:
        started = time.perf_counter()
        supervisor = self.project.supervisor
        result = unrun(suite, case, supervisor.info)
        hangs = self._hangs[suite.op.name]
        if hangs >= _MAX_HANGS and hangs * suite.timeout >= _MAX_HUNG_S:
            return dataclasses.replace(result, reason=f"the op has already hung {hangs} times")
        try:
            attempt = self.check(suite, case)
            if case.kind == "benchmark" and not (attempt.errors or attempt.skipped):
                timed = self._attempt(suite, "time", case, self.project.options.seed, alone=True)
                attempt = dataclasses.replace(
                    timed,
                    findings=tuple(dict.fromkeys((*attempt.findings, *timed.findings))),
                    allowance_used=attempt.allowance_used,
                    block_dim_effect=attempt.block_dim_effect,
                    blocks=attempt.blocks,
                )
        except NoCard as error:
            return dataclasses.replace(result, reason=str(error))
        self._hangs[suite.op.name] += attempt.hung
        outcome, reason, findings = _judge(case, attempt)
        return dataclasses.replace(
            result,
            outcome=outcome,
            reason=reason,
            findings=findings,
            block_dim_effect=attempt.block_dim_effect,
            blocks=attempt.blocks,
            allowance_used=attempt.allowance_used,
            timing=attempt.timing if outcome == "passed" else None,
            card=attempt.card,
            duration_s=round(time.perf_counter() - started, 6),
        )

    def check(self, suite: Suite, case: Case) -> Attempt:
        """Runs a case's checks once. Nothing is ever retried into a pass."""
        supervisor = self.project.supervisor
        guarded = supervisor.target.uses_cann and needs_guards(suite, case)
        second = supervisor.second_card() if case.focus == "second_card" else None
        arguments = (case, self.project.options.seed, second and second.index)
        setup = _GUARDED if guarded else None
        attempt = self._attempt(suite, "check", *arguments, setup=setup, also=second)
        return self._cleared(suite, attempt, attempt.suspect) if attempt.suspect else attempt

    def save(self, suite: Suite, case: Case, folder: Path) -> Path:
        """Writes a case's inputs and a standalone script, and gives the script."""
        loads: Sequence[str] = self.project.supervisor.loads
        script: Path = self._call(suite, "save", case, self.project.options.seed, folder, loads)
        return script

    def _cleared(self, suite: Suite, attempt: Attempt, suspect: Suspect) -> Attempt:
        """Blames the call, and not the order, if it is as wrong when it comes first."""
        self.project.supervisor.replace()
        alone = self.check(suite, dataclasses.replace(suspect.case, focus="order"))
        self.project.supervisor.replace()  # later cases must not inherit its caches
        own = [one for one in alone.errors if one.check == "accuracy"]
        if not own or (alone.allowance_used or 0) < suspect.as_wrong:
            return attempt
        kept = [one for one in attempt.findings if one.cause != suspect.cause]
        known = {(one.check, one.cause) for one in kept}
        on = suites.describe(suite, suspect.case)
        added = (
            dataclasses.replace(one, message=f"{one.message} on ({on})")
            for one in own
            if (one.check, one.cause) not in known
        )
        return dataclasses.replace(attempt, findings=(*added, *kept))

    def _attempt(self, suite: Suite, job: str, *arguments: Any, **how: Any) -> Attempt:
        try:
            attempt: Attempt = self._call(suite, job, *arguments, **how)
        except (ProcessLost, DeviceFault) as error:
            attempt = Attempt((_loss(error, suite),), spoiled=True, hung=isinstance(error, Hung))
        supervisor = self.project.supervisor
        if supervisor.target.kind != "cpu":
            attempt = dataclasses.replace(attempt, card=str(supervisor.card))
        return self._recovered(attempt, how.get("setup")) if attempt.spoiled else attempt

    def _call(self, suite: Suite, job: str, *arguments: Any, **how: Any) -> Any:
        supervisor, setup = self.project.supervisor, how.get("setup")
        process = supervisor.ready(setup)
        if self._selected.get(process) is not suite:
            supervisor.call(f"{JOBS}:select", suite, setup=setup)
            self._selected[process] = suite
        limit_s = max(WORK_LIMIT_S, 10 * suite.timeout)
        return supervisor.call(f"{JOBS}:{job}", *arguments, limit_s=limit_s, **how)

    def _recovered(self, attempt: Attempt, setup: str | None) -> Attempt:
        """Starts a fresh process, which checks that the card still answers."""
        supervisor = self.project.supervisor
        card = supervisor.card
        supervisor.replace(setup)
        with contextlib.suppress(NoCard):  # the next case says so
            supervisor.ready(setup)
        if card not in supervisor.set_aside:
            return attempt
        # The case is not moved to another card: if it is the cause, it would take them all.
        message = f"was running when card {card.physical} stopped answering; the card is set aside"
        lost = Finding("card", "error", message, "lost")
        return dataclasses.replace(attempt, findings=(lost, *attempt.findings), hung=True)


def unrun(suite: Suite, case: Case, device: DeviceInfo) -> Result:
    return Result(
        op=suite.op.name,
        case=case.id,
        kind=case.kind,
        outcome="not_run",
        dtype=case.dtype,
        block_dim=case.block_dim,
        device=device.name,
        simulated=device.simulated,
        clock=device.clock,
        sizes=suites.sizes_text(suite, case),
        elements=suites.elements(case),
    )


def _judge(case: Case, attempt: Attempt) -> tuple[Outcome, str, tuple[Finding, ...]]:
    findings = attempt.findings
    wrong = any(finding.severity == "error" for finding in findings)
    if attempt.refusal and case.probe and not wrong:
        return "unsupported", attempt.refusal.message, findings
    if attempt.refusal:
        findings, wrong = (*findings, attempt.refusal), True
    if wrong:
        ours = any(finding.check in _NOT_THE_OPS_FAULT for finding in findings)
        known = case.xfail if not ours else None
        return ("xfailed", known, findings) if known else ("failed", "", findings)
    if attempt.skipped:
        return "skipped", attempt.skipped, findings
    if case.xfail:
        message = f"passes, though the suite expects it to fail ({case.xfail})"
        findings = (*findings, Finding("xfail", "warning", message, "passes"))
    return "passed", "", findings


def _loss(error: ProcessLost | DeviceFault, suite: Suite) -> Finding:
    if isinstance(error, DeviceFault):
        return Finding("device", "error", f"failed on the device: {error}", str(error.code))
    printed = "\n".join(error.output.strip().splitlines()[-8:])
    details = (("printed", printed),) if printed else ()
    if isinstance(error, Crashed):
        return Finding("crash", "error", str(error), str(error), details)
    if isinstance(error, Hung):
        hint = "a kernel that waits for ever; if it is only slow, raise `timeout` in the suite"
        message = f"hung: a call took over {suite.timeout:g} s"
        return Finding("hang", "error", message, "timeout", (*details, ("hint", hint)))
    message = f"was not checked: its reference, its inputs or the card {error}"
    return Finding("hang", "error", message, "silent", details)
