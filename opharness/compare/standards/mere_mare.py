"""CANN's limits on the mean and the largest relative error."""

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import BF16, F16, F32
from opharness.compare.scan import finite_errors, linear, scan
from opharness.compare.standards.protocol import NEAR_ZERO, Judgement, Statistic, row

_THRESHOLD = {F16: 2**-10, BF16: 2**-7, F32: 2**-13}


class MereMare:
    name = "mere_mare"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        threshold = row(_THRESHOLD, self.name, actual.dtype)
        total, count = 0.0, 0
        for errors, sizes in finite_errors(actual, expected.values):
            total, count = total + float((errors / (sizes + NEAR_ZERO)).sum()), count + errors.size
        mean = Statistic("mean relative error", total / max(count, 1), threshold)
        allowance = linear(10 * threshold, 10 * threshold * NEAR_ZERO)
        return Judgement(scan(actual, expected.values, allowance), allowance, (mean,))
