"""Equal to the result in float64 or in float32, rounded to the dtype."""

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import flat
from opharness.compare.scan import linear, scan
from opharness.compare.standards.protocol import Judgement


class Exact:
    name = "exact"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        nearest, nothing = expected.values.to(actual.dtype), linear(0, 0)
        found = scan(actual, nearest, nothing, sure_ulps=0)
        if found.wrong and (yardstick := expected.yardstick) is not None:
            found = scan(actual, nearest, nothing, [flat(yardstick)], sure_ulps=0)
        return Judgement(found, nothing)
