"""Broadcasting, type promotion and 0-d tensors, where the reference is an ATen op."""

import torch

from opharness.checks import memory
from opharness.checks.call import Call
from opharness.checks.examination import Circumstance, Examination
from opharness.checks.trial import Trial


def check(exam: Examination) -> None:
    call = exam.call()
    right = exam.judge(call, quietly=True)
    if not right:
        _blame(exam, call)
    memory.check(exam, call, right)


def _blame(exam: Examination, call: Call) -> None:
    """ATen's rules are to blame only for what goes right once the harness has applied them."""
    circumstance = _circumstance(exam)
    trial, equivalent = _spelled_out(exam)
    if (plain := exam.plain_call(trial)) is None:
        return
    if equivalent and exam.inaccurate:
        exam.holds(call, plain.outputs, circumstance)
    else:
        exam.judge(call, circumstance)


def _spelled_out(exam: Examination) -> tuple[Trial, bool]:
    """The inputs in one shape and one of the suite's dtypes, and whether the answer is the same."""
    twist, space, inputs = exam.case.twist, exam.suite.space, exam.trial.inputs
    assert twist is not None
    name, own = exam.case.dtype, getattr(torch, exam.case.dtype)
    if twist.kind != "cast":
        forms = next(one.forms for one in space.tensors if one.name == twist.argument)
        peers = (inputs[one.name] for one in space.tensors if one.forms == forms)
        shape = torch.broadcast_shapes(*(one.shape for one in peers if torch.is_tensor(one)))
        whole = inputs[twist.argument].expand(shape).contiguous()
        return Trial(exam.suite, name, inputs | {twist.argument: whole}), True
    promoted = str(torch.promote_types(own, getattr(torch, twist.dtype))).removeprefix("torch.")
    name = promoted if promoted in space.dtypes else name
    cast = {
        key: value.to(getattr(torch, name))
        for key, value in inputs.items()
        if torch.is_tensor(value) and (key == twist.argument or value.dtype == own)
    }
    return Trial(exam.suite, name, inputs | cast), name == promoted


def _circumstance(exam: Examination) -> Circumstance:
    kind = exam.case.twist and exam.case.twist.kind
    if kind == "cast":
        when, rule = "when its arguments differ in dtype", "type promotion"
    elif kind == "scalar":
        when, rule = "when an argument has no dimensions", "0-d tensors"
    else:
        when, rule = "when its arguments broadcast", "broadcasting"
    hint = f"follow {exam.suite.reference}'s rules for {rule}, or refuse with TORCH_CHECK"
    return Circumstance("semantics", when, rule, hint)
