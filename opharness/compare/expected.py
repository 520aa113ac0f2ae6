"""What one output should be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from opharness.compare.evidence import Evidence
from opharness.compare.formats import Floats, flat, spread_out
from opharness.compare.rounding.arithmetic import Spread


@dataclass(frozen=True, eq=False)
class Expected:
    """Keep it across calls with the same inputs, and the reference need not run again."""

    golden: torch.Tensor  # in float64, or exact
    dtype: torch.dtype  # that the op should return
    name: str = ""  # for messages; empty for an op's only output
    index: int = 0
    evidence: Evidence | None = None
    other_dtypes: tuple[torch.dtype, ...] = ()  # as good, where the reference can't tell
    working: torch.dtype = torch.float32  # what an honest kernel computes in
    before: torch.Tensor | None = None  # what an argument that the op writes to held

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.golden.shape)

    @property
    def yardstick(self) -> torch.Tensor | None:
        return self.evidence.yardsticks[self.index] if self.evidence else None

    @property
    def native(self) -> torch.Tensor | None:
        return self.evidence.natives[self.index] if self.evidence else None

    @property
    def spread(self) -> Spread | None:
        return self.evidence.spreads[self.index] if self.evidence else None

    def torchs_answers(self) -> list[torch.Tensor]:
        """Flat: in float32, and torch's own if the reference is a single kernel of torch's."""
        is_one_kernel = self.evidence and self.evidence.is_one_kernel
        runs = (self.yardstick, self.native if is_one_kernel else None)
        return [flat(run) for run in runs if run is not None]

    @cached_property
    def values(self) -> torch.Tensor:
        return flat(self.golden)

    @cached_property
    def sampled(self) -> slice:
        return spread_out(self.values.numel(), 256)

    @cached_property
    def sample(self) -> Floats:
        return self.values[self.sampled].double().numpy()

    @cached_property
    def typical(self) -> float:
        """The median size of an element, leaving out zeros and what is not finite."""
        sizes = np.abs(self.sample)
        sizes = sizes[(sizes > 0) & (sizes < np.inf)]
        sizes.sort()
        return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0
