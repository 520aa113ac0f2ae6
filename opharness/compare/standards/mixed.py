"""CANN's mixed tolerance: nearly every element within atol and rtol, and all within a cap."""

from dataclasses import dataclass

import numpy as np
import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import BF16, F16, F32, Floats, ulp
from opharness.compare.scan import finite_errors, scan
from opharness.compare.standards.protocol import Judgement, Statistic, row

_OUTLIERS = 0.01
_CAP_ULPS = 32  # the source does not say at what size; we take the element's own


@dataclass(frozen=True)
class Mixed:
    name: str
    rtol_atol_cap: dict[torch.dtype, tuple[float, float, float]]

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        rtol, atol, cap = row(self.rtol_atol_cap, self.name, actual.dtype)

        def allowance(golden: Floats, _: slice) -> Floats:
            allowed: Floats = np.maximum(_CAP_ULPS * ulp(golden, actual.dtype), cap)
            return allowed

        outside = count = 0
        for errors, sizes in finite_errors(actual, expected.values):
            outside += int(np.count_nonzero(errors > atol + rtol * sizes))
            count += errors.size
        name = "share of elements outside atol and rtol"
        share = Statistic(name, outside / max(count, 1), _OUTLIERS)
        return Judgement(scan(actual, expected.values, allowance), allowance, (share,))


REVISIONS = (
    Mixed(
        "mixed", {F16: (2**-9, 2**-9, 0.1), BF16: (2**-6, 2**-6, 1), F32: (2**-10, 2**-16, 0.01)}
    ),
    Mixed(
        "mixed_tight",
        {F16: (2**-10, 2**-10, 0.1), BF16: (2**-7, 2**-7, 0.1), F32: (2**-13, 2**-13, 0.01)},
    ),
)
