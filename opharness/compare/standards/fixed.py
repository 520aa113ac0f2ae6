"""Every element within atol + rtol * |expected|."""

from dataclasses import dataclass

import torch

from opharness.compare.expected import Expected
from opharness.compare.scan import linear, scan
from opharness.compare.standards.protocol import Judgement


@dataclass(frozen=True)
class Fixed:
    rtol: float
    atol: float
    verdict_only: bool = False
    name: str = "fixed"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        form, allowance = torch.finfo(actual.dtype), linear(self.rtol, self.atol)
        # A step is at most eps times the value; past a power of two, further steps are twice that.
        steps = int(min((self.rtol / form.eps + 1) / 2, self.atol / (form.tiny * form.eps), 64))
        # No tolerance asks for more than the nearest value that the dtype has.
        nearest = [] if expected.values.dtype == actual.dtype else [expected.values]
        sure_ulps = steps if self.verdict_only else None
        return Judgement(scan(actual, expected.values, allowance, nearest, sure_ulps), allowance)
