"""What a standard is, and the sums that the published ones share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import Floats, name_of
from opharness.compare.rounding.arithmetic import Spread
from opharness.compare.scan import Allowance, Scan, chunks
from opharness.errors import UserError

F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
NEAR_ZERO = 1e-7  # what CANN adds to a divisor

Row = TypeVar("Row")


@dataclass(frozen=True)
class Statistic:
    name: str
    value: float
    limit: float


@dataclass(frozen=True)
class Judgement:
    scan: Scan  # of each element
    allowance: Allowance  # that the elements were held to
    statistics: tuple[Statistic, ...] = ()  # of the output as a whole
    spread: Spread | None = None  # if it was needed

    @property
    def used(self) -> float:
        return max([self.scan.used, *(one.value / one.limit for one in self.statistics)])


class Standard(Protocol):
    @property
    def name(self) -> str: ...

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        """`actual` is flat. The verdict depends on these two alone."""


def row(table: dict[torch.dtype, Row], standard: str, dtype: torch.dtype) -> Row:
    if dtype not in table:
        raise UserError(
            f"the standard {standard!r} covers {', '.join(map(name_of, table))}, but an output is "
            f"{name_of(dtype)}: use 'auto' for it, or give rtol and atol"
        )
    return table[dtype]


def linear(rtol: float, atol: float) -> Allowance:
    def allowance(golden: Floats, _: slice) -> Floats:
        allowed: Floats = np.abs(golden)
        allowed *= rtol
        allowed += atol or np.finfo(golden.dtype).tiny  # an error of 0 is then a share of 0
        return allowed

    return allowance


def finite_errors(actual: torch.Tensor, golden: torch.Tensor) -> Iterator[tuple[Floats, Floats]]:
    """The errors that are numbers, and the sizes of their golden values, a chunk at a time."""
    for part in chunks(actual.numel()):
        true = golden[part].double().numpy()
        errors = np.abs(actual[part].double().numpy() - true)
        finite = np.isfinite(errors)
        yield errors[finite], np.abs(true[finite])
