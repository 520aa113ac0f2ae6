"""Which of a case's errors its [[xfail]] entries excuse. Each name excuses one kind of finding."""

import json
from collections.abc import Mapping
from dataclasses import replace

from opharness.check_table import OF_ANSWERS, SANITIZER_KINDS, STOPPING_KINDS, STRAY_ACCESS, Check
from opharness.results import Cause, Finding
from opharness.runner.attempt import Attempt
from opharness.suite import Case

_REFUSALS = (Check.CALL, Check.OUT_OF_MEMORY)
_OF_A_STOP = (Check.DEVICE, Check.HANG)
_OF_POISON = (Cause.NEVER_WRITTEN, Cause.NOT_FINITE)


def excuse(case: Case, attempt: Attempt) -> str:
    """The suite's reason for the first error, if it has one for every error."""
    reasons = [_reason(one, attempt, case.xfail, dict(case.excused)) for one in attempt.errors]
    return reasons[0] if all(reasons) else ""


def with_unexcused_first(case: Case, attempt: Attempt) -> tuple[Finding, ...]:
    """A failed case's findings. The first says why an xfail that covers the case was no help."""
    findings = (*attempt.findings, *filter(None, [attempt.refusal]))
    known = case.xfail or next((reason for _, reason in case.excused), "")
    if not known or not all(one.check.spec.faults_the_op for one in attempt.errors):
        return findings
    named = dict(case.excused)
    left = [one for one in attempt.errors if not _reason(one, attempt, case.xfail, named)]
    wanted = []
    for error in left:
        if not _reason(error, attempt, case.xfail, named):
            wanted.append(_names(error, attempt)[0])
            named[wanted[-1]] = known
    note = (
        f"the [[xfail]] for this case ({known}) does not excuse this; if it is known too, "
        f"add an [[xfail]] with check = {json.dumps(wanted if wanted[1:] else wanted[0])}"
    )
    first = replace(left[0], details=(*left[0].details, ("xfail", note)))
    rest = (replace(one, separate=False) for one in findings if one not in left)
    return (first, *left[1:], *rest)


def _reason(error: Finding, attempt: Attempt, usual: str | None, named: Mapping[str, str]) -> str:
    """`usual` is the reason for wrong answers and refusals, and `named` has those for the rest."""
    if not error.check.spec.faults_the_op:
        return ""
    if usual and (_is_wrong_answer(error, attempt) or error.check in _REFUSALS):
        return usual
    faults = (error, *(one for one in attempt.findings if _follows(error, one, attempt)))
    names = (name for fault in faults for name in _names(fault, attempt))
    return next((named[name] for name in names if name in named), "")


def _names(finding: Finding, attempt: Attempt) -> list[str]:
    """By which a suite can name it, the narrowest first."""
    if finding.check == Check.ACCURACY and finding.cause == Cause.NEVER_WRITTEN:
        return [Check.MEMORY, Check.ACCURACY]
    if finding.check != Check.SANITIZER:
        return [Check.MEMORY if finding.cause in attempt.misuses else finding.check]
    names = [finding.cause] if finding.cause in SANITIZER_KINDS else []
    if finding.severity == "error":
        # What the guard bands find on a card, the sanitizer finds as well on the simulator.
        names += [Check.MEMORY, Check.SANITIZER] if names == [STRAY_ACCESS] else [Check.SANITIZER]
    return names


def _is_wrong_answer(error: Finding, attempt: Attempt) -> bool:
    return error.check in OF_ANSWERS and error.cause not in attempt.misuses


def _follows(error: Finding, fault: Finding, attempt: Attempt) -> bool:
    """Whether the error is only another sign of the fault."""
    is_wrong = _is_wrong_answer(error, attempt)
    if fault.check == Check.SANITIZER:
        stopped = error.check in _OF_A_STOP and fault.cause in STOPPING_KINDS
        return is_wrong or stopped or (fault.cause == STRAY_ACCESS and error.check == Check.MEMORY)
    if not is_wrong or fault not in attempt.errors or not _is_wrong_answer(fault, attempt):
        return False
    first = attempt.errors[0]
    if fault is first:
        return not error.separate
    # A memory finding that is no fault of its own says why the values are wrong.
    explains = fault.check == Check.MEMORY and not fault.separate
    spoilt = [one for one in attempt.errors if one.cause in _OF_POISON]
    # Unwritten elements show as poison, so they explain no other wrong value.
    return explains and error in (spoilt or [first] * (not attempt.left_unwritten))
