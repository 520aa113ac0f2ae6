"""Whether two answers to one question agree, where no reference can say which is right."""

from dataclasses import replace

import torch

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.trial import Outputs
from opharness.compare import Context, Expected, compare, differing
from opharness.compare.standards.agreement import Agreement
from opharness.results import Finding


def identical(some: Outputs, others: Outputs) -> bool:
    return len(some) == len(others) and all(map(_same_bits, some, others))


def alike(one: torch.Tensor | None, other: torch.Tensor | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.shape == other.shape and one.dtype == other.dtype


def check(call: Call, model: Outputs) -> list[Finding]:
    """A finding if the call differs from `model` by more than another summation order would."""
    if len(call.outputs) != len(model) or not all(map(alike, call.outputs, model)):
        return [
            Finding(Check.REPEATS, "error", "returns outputs of another shape or dtype", "shape")
        ]
    standard = Agreement(tuple(one.within(one.sent) for one in call.arguments.tensors))
    context = Context(Check.REPEATS, call.blocks, verb="changes", bias=False, standard=standard)
    for name, actual, other in zip(call.names, call.outputs, model, strict=True):
        if actual is None or other is None or _same_bits(actual, other):
            continue
        for error in compare(actual, Expected(other, other.dtype, name), None, context).errors:
            # Neither answer is known to be the right one, so no guess at the fault is given.
            return [replace(error, cause="values").with_hint("")]
    return []


def _same_bits(one: torch.Tensor | None, other: torch.Tensor | None) -> bool:
    return alike(one, other) and (one is None or other is None or differing(one, other) is None)
