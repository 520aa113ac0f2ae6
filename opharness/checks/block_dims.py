"""The same answer at every blockDim. With a reference, each is held to that instead.

The standard is always the suite's first, so no verdict depends on which cases ran before.
"""

from dataclasses import replace

from opharness.checks.call import Call
from opharness.checks.examination import Circumstance, Examination
from opharness.checks.trial import Outputs


def standard_answer(exam: Examination) -> Outputs | None:
    """What the first blockDim gives, if this case is to be compared with it."""
    listed, trial = exam.suite.block_dims, exam.trial
    if not listed or exam.case.block_dim == listed[0] or trial.expected is not None:
        return None
    if not exam.suite.runs("block_dim_agreement") or exam.suite.nondeterministic:
        return None
    if trial.standard_answer is None:
        # What is wrong with that call is for its own case to report.
        apart = Examination(exam.subject, replace(exam.case, block_dim=listed[0]), exam.seed, trial)
        trial.standard_answer = apart.call().outputs
        exam.device.take_block_dims()
        exam.device.take_findings()
    return trial.standard_answer


def check(exam: Examination, call: Call, standard: Outputs | None) -> None:
    if standard is None or exam.failed:
        return
    circumstance = Circumstance(
        "block_dim_agreement",
        f"between block_dim={exam.suite.block_dims[0]} and block_dim={exam.case.block_dim}",
        "depends on blockDim",
        "the work is split wrongly across cores; check the remainder, and cores that get nothing",
    )
    exam.holds(call, standard, circumstance)
