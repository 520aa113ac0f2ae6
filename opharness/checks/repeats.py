"""The same call many times. Every call counts, the first included, and none is tried again."""

import time

from opharness.check_table import Check
from opharness.checks.calling import same_answer
from opharness.checks.calling.examination import Examination
from opharness.results import Finding

CALLS = 150  # a fault in 5% of calls escapes them once in 2,000 runs
_BUDGET_S = 30.0


def check(exam: Examination) -> None:
    deadline = time.monotonic() + _BUDGET_S
    if (first := exam.plain_call()) is None:
        return
    unsteady = 0
    for number in range(2, CALLS + 1):
        call = exam.call()
        if not same_answer.identical(call.outputs, first.outputs):
            unsteady += 1
            exam.holds(call, first.outputs, exam.on_call(number))
        if exam.failed:
            return
        if time.monotonic() > deadline and number < CALLS:
            message = f"is too slow for {CALLS} repeats in {_BUDGET_S:g} s, and had {number}"
            exam.report([Finding(Check.REPEATS, "warning", message, "cut short")])
            break
    if unsteady and not (exam.suite.nondeterministic or exam.inaccurate):
        message = (
            f"gives other bits than at first, within tolerance, in {unsteady} of {number} calls"
        )
        hint = "if that is meant, as with atomics, set nondeterministic = true in the suite"
        exam.report([Finding(Check.REPEATS, "warning", message, "unsteady bits").with_hint(hint)])
