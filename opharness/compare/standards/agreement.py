"""As close to another call's answer as a different order of summation would be."""

from dataclasses import dataclass

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import flat
from opharness.compare.scan import chunks
from opharness.compare.standards.fixed import Fixed
from opharness.compare.standards.integers import Integers
from opharness.compare.standards.protocol import Judgement

_ROUNDINGS = 8  # of the output's dtype
_FLOOR = 1e-3  # relative; a long float32 sum in another order stays well inside it
_MOST = 0.25


@dataclass(frozen=True)
class Agreement:
    inputs: tuple[torch.Tensor, ...]
    name: str = "agreement"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        if not actual.is_floating_point():
            return Integers().judge(actual, expected)
        form = torch.finfo(actual.dtype)
        relative = min(max(_ROUNDINGS * form.eps, _FLOOR), _MOST)
        # A sum that cancels is small, but its rounding goes by the size of its terms.
        terms = max(map(_total, self.inputs), default=0.0) * torch.finfo(torch.float32).eps
        floor = (relative * _total(expected.values) + terms) / actual.numel()
        return Fixed(relative, floor + form.tiny * form.eps).judge(actual, expected)


def _total(tensor: torch.Tensor) -> float:
    """Of the finite magnitudes."""
    values = flat(tensor)
    parts = chunks(values.numel()) if values.is_floating_point() else ()
    return sum(float(values[part].double().abs().nan_to_num(0, 0).sum()) for part in parts)
