"""The ordinary case: one call, held to the reference, and then to itself."""

from opharness.checks import block_dim_agreement
from opharness.checks.calling.examination import Examination
from opharness.checks.memory import poisoned_calls

_LARGE_BYTES = 1 << 20


def check(exam: Examination) -> None:
    standard = block_dim_agreement.standard_answer(exam)
    call = exam.call()
    if call.nbytes > _LARGE_BYTES:
        call = call.off_device()
        exam.heap.breaches()  # gives the freed memory back, before the reference needs its own
    poisoned_calls.check(exam, call, exam.judge(call))
    block_dim_agreement.check(exam, call, standard)
