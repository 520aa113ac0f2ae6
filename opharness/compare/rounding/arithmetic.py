"""What a sound kernel may round, and by how much. docs/tolerances.md gives the reasons."""

from dataclasses import dataclass

import torch

DEVIATIONS = 6.0  # of an element's spread: what it is allowed
JUMP = 3.0  # deviations that a flipped decision counts for, as flips are not rare where in doubt
ROUNDING = 0.21  # of a format's epsilon: the root mean square error of rounding to nearest
APPROXIMATE = 8.0  # of the working epsilon, at each step, as a cheap exp or rsqrt makes
UNKNOWN_LENGTH = 4096  # of a sum, where the reference does not show it
MASK = -1e4  # the least negative number that is in use as an attention mask


@dataclass(frozen=True)
class Arithmetic:
    working: torch.dtype = torch.float32  # of sums, and of what no 16-bit input has entered
    rounds_steps: bool = True  # false if every output is wide: then only a matmul's operands do
    atomic: torch.dtype | None = None  # in which sums may be added up, if the op has atomics

    @property
    def step(self) -> float:
        """The relative spread that one step adds at the working precision."""
        return APPROXIMATE * torch.finfo(self.working).eps


@dataclass(frozen=True)
class Spread:
    """Of one output."""

    deviation: torch.Tensor  # of each element, flat. Infinite where any answer will do
    sharing: float = 1.0  # elements that one rounding may move together
    # The output if masked-out terms are skipped, and 0/0 is not NaN. None if that changes nothing.
    skipping: torch.Tensor | None = None
    divides_zeros: bool = False  # whether the reference meets 0/0
    loose_infinities: bool = False  # whether the order of steps decides between NaN and infinity


def coarsest(*dtypes: torch.dtype | None) -> torch.dtype | None:
    """Of the 16-bit floats among them."""
    return next((one for one in (torch.bfloat16, torch.float16) if one in dtypes), None)


def rounding_of(dtype: torch.dtype | None) -> float:
    return ROUNDING * torch.finfo(dtype).eps if dtype else 0.0
