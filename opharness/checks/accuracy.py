"""The ordinary case: one call, held to the reference, and then to itself."""

from opharness.checks import block_dims, memory
from opharness.checks.examination import Examination


def check(exam: Examination) -> None:
    standard = block_dims.standard_answer(exam)
    call = exam.call().off_device()
    exam.heap.breaches()  # which gives the freed memory back, before the reference needs its own
    memory.check(exam, call, exam.judge(call))
    block_dims.check(exam, call, standard)
