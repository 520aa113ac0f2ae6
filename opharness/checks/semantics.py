"""Broadcasting, type promotion and 0-d tensors, where the reference is an ATen op."""

from opharness.checks import memory
from opharness.checks.examination import Circumstance, Examination


def check(exam: Examination) -> None:
    call = exam.call()
    tensors = [placed.tensor for placed in call.arguments.tensors]
    if len({tensor.dtype for tensor in tensors}) > 1:
        when, rule = "when its arguments differ in dtype", "type promotion"
    elif any(tensor.dim() == 0 for tensor in tensors):
        when, rule = "when an argument has no dimensions", "0-d tensors"
    else:
        when, rule = "when its arguments broadcast", "broadcasting"
    hint = f"follow {exam.suite.reference}'s rules for {rule}, or refuse with TORCH_CHECK"
    memory.check(exam, call, exam.judge(call, Circumstance("semantics", when, rule, hint)))
