"""What a standard is, and what the published ones share."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import name_of
from opharness.compare.rounding.arithmetic import Spread
from opharness.compare.scan import Allowance, Scan
from opharness.errors import UserError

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
