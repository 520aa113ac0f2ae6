"""A call's answer must not depend on the calls before it, as when a cache's key is short."""

import contextlib
from dataclasses import replace

import torch

from opharness.check_table import Check
from opharness.checks.calling.already_wrong import WORSE
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.calling.suspect import Suspect
from opharness.checks.calling.trial import Trial
from opharness.device.faults import Refusal
from opharness.suite import Case
from opharness.suite.description import describe

_KEY = "a cached tiling or buffer is reused where it does not fit; widen the cache's key"
_NEW_VALUES = Circumstance(
    Check.ORDER,
    "when the same tensors come again with new values",
    "keeps values from an earlier call",
    "something is cached by address or by shape, and neither says what a tensor holds",
)
_NEW_TENSORS = Circumstance(
    Check.ORDER,
    "when new tensors of the same shapes follow",
    "keeps values or addresses from an earlier call",
    "a cached plan or buffer still holds an earlier call's addresses or data",
)
_ONE_TENSOR = Circumstance(
    Check.ORDER,
    "when one tensor is passed as two arguments",
    "assumes distinct arguments",
    "arguments may share memory; use none as scratch space",
)


def check(exam: Examination) -> None:
    if (first := exam.plain_call()) is None:
        return
    for neighbour in exam.case.neighbours:
        if not _a_b_a(exam, first, neighbour):
            return
    if _same_shapes(exam, first):
        _shared_argument(exam, first)


def _a_b_a(exam: Examination, first: Call, neighbour: Case) -> bool:
    def after(case: Case, previous: Case) -> Circumstance:
        when = (
            f"on ({describe(exam.suite, case)}) after a call on ({describe(exam.suite, previous)})"
        )
        return Circumstance(Check.ORDER, when, "depends on the call before", _KEY)

    trial = Trial.of(exam.suite, neighbour, exam.seed)
    try:
        between = exam.call(trial, neighbour)
    except Refusal:
        if not neighbour.probe:
            raise
    else:
        blamed = after(neighbour, exam.case)
        if not _no_worse(exam, first, between, blamed):
            used = trial.compare(between.outputs, between.blocks).allowance_used or 0
            exam.suspect = Suspect(neighbour, blamed.cause, used / WORSE)
            return False
        # A plan that lags one call behind is right the second time, which needs no reference.
        again = exam.call(trial, neighbour)
        if not exam.holds(again, between.outputs, after(neighbour, neighbour)):
            return False
    return exam.holds(exam.call(), first.outputs, after(exam.case, neighbour)) and not exam.failed


def _no_worse(exam: Examination, first: Call, other: Call, circumstance: Circumstance) -> bool:
    """An op that is wrong on its first call is wrong on others too, whatever their order."""
    if not exam.inaccurate:
        return exam.judge(other, circumstance)
    was, now = (one.trial.compare(one.outputs, one.blocks) for one in (first, other))
    finer = max(_spacing(first) / _spacing(other), 1)  # which makes one fault look so much worse
    if (now.allowance_used or 0) <= WORSE * finer * max(was.allowance_used or 0, 1):
        return True
    exam.report(map(circumstance.explain, now.errors))
    return False


def _spacing(call: Call) -> float:
    floats = (one for one in call.outputs if one is not None and one.is_floating_point())
    return min((torch.finfo(one.dtype).eps for one in floats), default=1)


def _same_shapes(exam: Examination, first: Call) -> bool:
    other = exam.other_trial(1)
    moved = exam.call(other)  # `first` is alive, so these are new addresses
    if not exam.judge(moved, _NEW_TENSORS):
        return False
    if not exam.holds(exam.call(), first.outputs, _NEW_TENSORS):
        return False
    home = exam.call()
    if not home.arguments.matches(moved.arguments) or home.arguments.moved:
        return True
    refilled = home.arguments.refill(moved.arguments)
    return exam.holds(exam.call(other, arguments=refilled), moved.outputs, _NEW_VALUES)


def _shared_argument(exam: Examination, first: Call) -> None:
    """op(x, x), where the suite describes two read-only arguments alike."""
    specs = dict(exam.case.arguments)
    read = [
        one.name for one in exam.suite.op.parameters if one.kind == "tensor" and not one.mutated
    ]
    read = [name for name in read if specs.get(name) is not None]
    pairs = [(a, b) for at, a in enumerate(read) for b in read[:at] if specs[a] == specs[b]]
    scribbles = exam.found(Check.MEMORY)  # which this would only repeat
    if not pairs or exam.suite.inputs is not None or exam.failed or scribbles:
        return
    copy, original = pairs[0]
    trial = Trial(
        exam.suite, exam.case.dtype, first.trial.inputs | {copy: first.trial.inputs[original]}
    )
    apart, arguments = exam.call(trial), exam.place(trial)
    shared = replace(arguments, values=arguments.values | {copy: arguments.values[original]})
    with contextlib.suppress(Refusal):
        exam.holds(exam.call(trial, arguments=shared), apart.outputs, _ONE_TENSOR)
