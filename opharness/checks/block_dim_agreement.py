"""The same answer at every blockDim. With a reference, each is held to that instead.

The standard is always the suite's first, so no verdict depends on which cases ran before.
"""

import contextlib
from dataclasses import replace

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.calling.trial import Outputs
from opharness.device.faults import Refusal


def standard_answer(exam: Examination) -> Outputs | None:
    """What the first blockDim gives, where there is no reference to say what is right."""
    if not _applies(exam) or exam.trial.expected is not None or exam.suite.nondeterministic:
        return None
    return _at_first(exam)


def check(exam: Examination, call: Call, standard: Outputs | None) -> None:
    if not _applies(exam) or exam.found(Check.REPEATS):
        return
    if exam.inaccurate:
        # If the first blockDim is wrong too, one fault may be hiding another.
        with contextlib.suppress(Refusal):
            standard = _at_first(exam)
        again = exam.call()  # which also leaves this case's launches as the device's last
        if standard is None or exam.faults(again, call.outputs):
            return
        if exam.judge(replace(call, outputs=standard), quietly=True):
            return
    if standard is None:
        return
    circumstance = Circumstance(
        Check.BLOCK_DIM_AGREEMENT,
        f"between block_dim={exam.suite.block_dims[0]} and block_dim={exam.case.block_dim}",
        "depends on blockDim",
        "the work is split wrongly across cores; check the remainder, and cores that get nothing",
    )
    # Without a reference, elements that a core leaves out are the memory check's to report.
    if exam.inaccurate or not exam.left_unwritten:
        exam.holds(call, standard, circumstance)


def _applies(exam: Examination) -> bool:
    listed = exam.suite.block_dims
    is_later = bool(listed) and listed[0] != exam.case.block_dim
    return is_later and exam.suite.runs(Check.BLOCK_DIM_AGREEMENT)


def _at_first(exam: Examination) -> Outputs:
    trial, case = exam.trial, replace(exam.case, block_dim=exam.suite.block_dims[0])
    if trial.standard_answer is None:
        # What is wrong with that call is for its own case to report.
        trial.standard_answer = Examination(exam.subject, case, exam.seed, trial).call().outputs
        exam.device.take_block_dims()
        exam.device.take_findings()
    return trial.standard_answer
