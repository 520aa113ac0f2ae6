"""CANN's dual benchmark: the op's errors over those of the reference on the real dtypes."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import BF16, F16, F32, Floats, flat
from opharness.compare.scan import finite_errors, scan
from opharness.compare.standards.protocol import NEAR_ZERO, Judgement, Statistic, row

# Values under the first number are small. They are only counted, if off by over the second.
_SMALL = {F16: (2**-11, 2**-16), BF16: (2**-8, 2**-16), F32: (2**-14, 2**-30)}
_SMALL_RATIO = 2


@dataclass(frozen=True)
class _Errors:
    largest: float  # relative
    mean: float  # relative
    root_mean_square: float
    small: int


@dataclass(frozen=True)
class Dual:
    name: str
    largest: float  # this and the rest are ratios
    mean: float
    root_mean_square: float

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        small = row(_SMALL, self.name, actual.dtype)
        benchmark = expected.native
        benchmark = expected.yardstick if benchmark is None else benchmark
        benchmark = expected.golden if benchmark is None else benchmark
        theirs = _measure(flat(benchmark).to(actual.dtype), expected.values, *small)
        ours = _measure(actual, expected.values, *small)
        largest = self.largest * max(theirs.largest, NEAR_ZERO)

        def allowance(golden: Floats, _: slice) -> Floats:
            sizes = np.abs(golden)
            return np.where(
                sizes < small[0], np.finfo(np.float32).max, largest * (sizes + NEAR_ZERO)
            )

        statistics = (
            Statistic("mean relative error", ours.mean, self.mean * max(theirs.mean, NEAR_ZERO)),
            Statistic(
                "root mean square error",
                ours.root_mean_square,
                self.root_mean_square * max(theirs.root_mean_square, NEAR_ZERO),
            ),
            Statistic(
                "count of wrong small values", ours.small, _SMALL_RATIO * max(theirs.small, 1)
            ),
        )
        return Judgement(scan(actual, expected.values, allowance), allowance, statistics)


def _measure(values: torch.Tensor, golden: torch.Tensor, small: float, off_by: float) -> _Errors:
    largest = total = squares = 0.0
    count = wrong = 0
    for errors, sizes in finite_errors(values, golden):
        normal = sizes >= small
        wrong += int(np.count_nonzero(errors[~normal] > off_by))
        relative = errors[normal] / (sizes[normal] + NEAR_ZERO)
        largest = max(largest, float(relative.max(initial=0)))
        total += float(relative.sum())
        squares += float(np.square(errors[normal]).sum())
        count += relative.size
    return _Errors(largest, total / max(count, 1), math.sqrt(squares / max(count, 1)), wrong)


LEVELS = (Dual("dual_l0", 10, 2, 2), Dual("dual_l1", 5, 1.5, 1.5), Dual("dual_l2", 2, 1.2, 1.2))
