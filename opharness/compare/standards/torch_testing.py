"""The default tolerances of torch.testing.assert_close."""

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import BF16, F16, F32, F64
from opharness.compare.standards.fixed import Fixed
from opharness.compare.standards.protocol import Judgement, row

_RTOL_ATOL = {F16: (1e-3, 1e-5), BF16: (1.6e-2, 1e-5), F32: (1.3e-6, 1e-5), F64: (1e-7, 1e-7)}


class TorchTesting:
    name = "torch"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        return Fixed(*row(_RTOL_ATOL, self.name, actual.dtype)).judge(actual, expected)
