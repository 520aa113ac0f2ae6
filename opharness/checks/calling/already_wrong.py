"""What a special call adds to a plain call that is wrong already."""

from dataclasses import replace

import torch

from opharness.checks.calling import same_answer
from opharness.checks.calling.call import Call
from opharness.checks.calling.trial import Outputs
from opharness.inputs.poison import POISON, made_of
from opharness.results import Finding

# An op that loses precision loses it differently in each order of summation. That is one fault, so
# a call must be this many times as far out as the plain one, or this far from it in proportion.
WORSE = 16.0
_GROSS = 0.25
_CHUNK = 1 << 20


def check(call: Call, plain: Outputs, ratio: float, poisoned: bool) -> list[Finding]:
    """`ratio` is of the allowance that the two have used, and `poisoned` says what they ran on."""
    if len(call.outputs) != len(plain) or not all(map(same_answer.alike, call.outputs, plain)):
        return same_answer.check(call, plain)
    if poisoned:
        call = replace(call, outputs=list(map(_less_unwritten, call.outputs, plain)))
    if ratio > WORSE or any(map(_far_apart, call.outputs, plain)):
        return same_answer.check(call, plain)
    return []


def _less_unwritten(actual: torch.Tensor | None, plain: torch.Tensor | None) -> torch.Tensor | None:
    """Which elements an op leaves out may well go by the layout or the blockDim."""
    if actual is None or plain is None or not (left := made_of(plain, POISON)).any():
        return actual
    return torch.where(left | made_of(actual, POISON), plain, actual)


def _far_apart(actual: torch.Tensor | None, plain: torch.Tensor | None) -> bool:
    if actual is None or plain is None:
        return False
    wide = torch.complex128 if plain.is_complex() else torch.float64
    for one, other in zip(
        *(each.reshape(-1).split(_CHUNK) for each in (actual, plain)), strict=True
    ):
        now, was = one.to(wide), other.to(wide)
        typical = float(was.abs().nan_to_num(0, 0, 0).mean().nan_to_num(0))
        if not torch.allclose(now, was, _GROSS, _GROSS * typical, equal_nan=True):
            return True
    return False
