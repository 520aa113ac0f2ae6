"""From what came of a case to its Result, and the outcome that it has."""

import dataclasses

from opharness.check_table import Check
from opharness.results import DeviceInfo, Finding, Label, Outcome, Result
from opharness.runner import xfails
from opharness.runner.attempt import Attempt
from opharness.runner.manifest import Planned
from opharness.suite import Case, Suite
from opharness.suite.description import elements, sizes_text


def unrun(suite: Suite, case: Case, device: DeviceInfo) -> Result:
    result = Planned.of(suite, case).unrun(device)
    # A suite that switches `accuracy` off has chosen to do without its reference.
    has_reference = suite.reference is not None and suite.runs(Check.ACCURACY)
    return dataclasses.replace(
        result,
        sizes=sizes_text(suite, case),
        elements=elements(case),
        values="none" if has_reference else "no_reference",
        calls=case.calls,
        similar_calls=case.similar_calls,
    )


def judged(result: Result, case: Case, attempt: Attempt, seconds: float) -> Result:
    outcome, reason, findings = _outcome(case, attempt)
    if case.caller:
        caller = (Label.CALLER, case.caller)
        findings = tuple(
            dataclasses.replace(one, details=(*one.details, caller)) for one in findings
        )
    return dataclasses.replace(
        result,
        outcome=outcome,
        reason=reason,
        findings=findings,
        block_dim_effect=attempt.block_dim_effect,
        blocks=attempt.blocks,
        allowance_used=attempt.allowance_used,
        timing=attempt.timing if outcome == "passed" else None,
        values=attempt.values or result.values,
        card=attempt.card,
        duration_s=round(seconds, 6),
    )


def _outcome(case: Case, attempt: Attempt) -> tuple[Outcome, str, tuple[Finding, ...]]:
    findings, errors = attempt.findings, attempt.errors
    if attempt.refusal and case.probe and errors == [attempt.refusal]:
        return "unsupported", attempt.refusal.message, findings
    if errors:
        if reason := xfails.excuse(case, attempt):
            return "xfailed", reason, (*findings, *filter(None, [attempt.refusal]))
        return "failed", "", xfails.with_unexcused_first(case, attempt)
    if attempt.unsupported:
        return "unsupported", attempt.skipped, findings
    if attempt.skipped:
        return "not_simulated" if attempt.not_simulated else "skipped", attempt.skipped, findings
    if vacuous := attempt.vacuous:
        return "skipped", f"{vacuous.message}: {dict(vacuous.details)[Label.HINT]}", findings
    if case.xfail:
        message = f"passes, though the suite expects it to fail ({case.xfail})"
        findings = (*findings, Finding(Check.XFAIL, "warning", message, "passes"))
    return "passed", "", findings
