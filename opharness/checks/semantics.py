"""Broadcasting, type promotion and 0-d tensors, where the reference is an ATen op."""

import torch

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.calling.trial import Trial
from opharness.checks.memory import poisoned_calls


def check(exam: Examination) -> None:
    call = exam.call()
    right = exam.judge(call, quietly=True)
    if not right:
        _blame(exam, call)
    poisoned_calls.check(exam, call, right)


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
    variation, space, inputs = exam.case.variation, exam.suite.space, exam.trial.inputs
    assert variation is not None
    name, own = exam.case.dtype, getattr(torch, exam.case.dtype)
    if variation.kind != "cast":
        forms = next(one.forms for one in space.tensors if one.name == variation.argument)
        peers = (inputs[one.name] for one in space.tensors if one.forms == forms)
        shape = torch.broadcast_shapes(*(one.shape for one in peers if torch.is_tensor(one)))
        whole = inputs[variation.argument].expand(shape).contiguous()
        return Trial(exam.suite, name, inputs | {variation.argument: whole}), True
    promoted = str(torch.promote_types(own, getattr(torch, variation.dtype))).removeprefix("torch.")
    name = promoted if promoted in space.dtypes else name
    cast = {
        key: value.to(getattr(torch, name))
        for key, value in inputs.items()
        if torch.is_tensor(value) and (key == variation.argument or value.dtype == own)
    }
    return Trial(exam.suite, name, inputs | cast), name == promoted


def _circumstance(exam: Examination) -> Circumstance:
    kind = exam.case.variation and exam.case.variation.kind
    if kind == "cast":
        when, rule = "when its arguments differ in dtype", "type promotion"
    elif kind == "scalar":
        when, rule = "when an argument has no dimensions", "0-d tensors"
    else:
        when, rule = "when its arguments broadcast", "broadcasting"
    hint = f"follow {exam.suite.reference}'s rules for {rule}, or refuse with TORCH_CHECK"
    return Circumstance(Check.SEMANTICS, when, rule, hint)
