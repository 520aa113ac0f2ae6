"""How close is close enough, by dtype and by output."""

from dataclasses import dataclass
from typing import Literal

StandardName = Literal[
    "auto", "torch", "mere_mare", "mixed", "mixed_tight", "dual_l0", "dual_l1", "dual_l2", "exact"
]


@dataclass(frozen=True)
class Tolerance:
    standard: StandardName = "auto"
    rtol: float | None = None  # both or neither; when set, they take the standard's place
    atol: float | None = None


@dataclass(frozen=True)
class ToleranceRule:
    """A tolerance and where it holds. None stands for every dtype, or every output."""

    tolerance: Tolerance
    dtype: str | None = None
    output: str | None = None  # a name, or a position in digits
