"""What is known of each tensor in a traced run. It is kept by storage, so views share it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from opharness.compare.formats import name_of
from opharness.compare.rounding.arithmetic import Arithmetic, coarsest, rounding_of

BLOCK = 1 << 16  # elements worked on at once, so that temporaries stay in the cache
# Errors are taken to be independent. In a recurrence they are not, and the spread would explode.
MOST_DEPTH = 32

Block = tuple[int | slice, ...]


class Untraceable(Exception):
    """The reference takes a step that there is no rule for."""


@dataclass(frozen=True)
class Origin:
    grain: torch.dtype | None = None  # the coarsest 16-bit dtype that has entered it
    computed: bool = False  # and so no plain copy of an input
    depth: int = 0  # products and functions in a row
    is_peak: bool = False  # a maximum, untouched since
    additions: int = 0  # in a row, up to now
    is_whole: bool = False  # rounded to whole numbers, so it errs by whole steps

    def after_step(self, depth: int = 1) -> "Origin":
        if self.depth + depth > MOST_DEPTH:
            raise Untraceable
        return Origin(self.grain, True, self.depth + depth)


class Shadows:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.wide_sums = False  # whether the reference asks for float32, or torch would use it
        self.sharing = 1.0
        self.skipped = self.divided_by_zero = self.divides_zeros = self.loose_infinities = False
        self.has_zero_points = False
        self._origins = WeakKeyDictionary[torch.UntypedStorage, Origin]()
        self._spreads = WeakKeyDictionary[torch.UntypedStorage, Tensor]()
        self._terms = WeakKeyDictionary[torch.UntypedStorage, Tensor]()

    def origin(self, *values: Any) -> Origin:
        """Of what is made from all of these."""
        tensors = (one for one in values if isinstance(one, Tensor))
        each = [self._origins.get(one.untyped_storage(), Origin()) for one in tensors]
        return Origin(
            coarsest(*(one.grain for one in each)),
            any(one.computed for one in each),
            max((one.depth for one in each), default=0),
            bool(each) and all(one.is_peak for one in each),
            max((one.additions for one in each), default=0),
            bool(each) and all(one.is_whole for one in each),
        )

    def set_origin(self, tensor: Tensor, origin: Origin) -> None:
        self._origins[tensor.untyped_storage()] = origin

    def spread(self, value: Any) -> Tensor | None:
        """The standard deviation of each element. None if all are exact."""
        return self._view(self._spreads, value)

    def spread_or_zeros(self, tensor: Tensor) -> Tensor:
        if (spread := self.spread(tensor)) is not None:
            return spread
        return torch.zeros((), dtype=self.arithmetic.working).expand(tensor.shape)

    def terms(self, value: Any) -> Tensor | None:
        """Of a sum of exact operands: the root of each element's summed squared terms."""
        return self._view(self._terms, value)

    def writable(self, tensor: Tensor, terms: bool = False) -> Tensor:
        """Its spread or its terms, made if need be. Any terms that it had no longer hold."""
        table, storage = self._terms if terms else self._spreads, tensor.untyped_storage()
        self._terms.pop(storage, None)
        if storage not in table:
            # By numpy, which asks for huge pages, and so is several times quicker.
            length = storage.nbytes() // tensor.itemsize
            table[storage] = torch.from_numpy(np.zeros(length, name_of(self.arithmetic.working)))
        return table[storage].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def forget(self, tensor: Tensor) -> None:
        del self._spreads[tensor.untyped_storage()]

    def share(self, elements: float) -> None:
        self.sharing = max(self.sharing, elements)

    def step_grain(self, origin: Origin) -> torch.dtype | None:
        """The 16-bit dtype that a step's result may be rounded to."""
        return origin.grain if self.arithmetic.rounds_steps else None

    def rounding(self, values: Tensor, grain: torch.dtype | None) -> Tensor:
        """The spread that one step adds to its result."""
        narrow = rounding_of(grain)
        # Subnormals keep a fixed spacing, or are flushed.
        spacing = narrow * torch.finfo(grain).tiny if grain else 0.0
        least = max(torch.finfo(self.arithmetic.working).tiny, spacing)
        spread = values.abs().mul_(math.hypot(narrow, self.arithmetic.step)).clamp_min_(least)
        no_zero = spread.numel() and spread.amin() > least
        return spread if no_zero else spread.masked_fill_(values == 0, 0)

    def beyond(self, values: Tensor) -> Tensor | None:
        """Which are no numbers of the working precision, and so have no spread. None if none."""
        largest = torch.finfo(self.arithmetic.working).max
        if values.numel() == 0 or all(abs(float(end)) <= largest for end in values.aminmax()):
            return None
        return ~(values.abs() <= largest)

    @staticmethod
    def _view(table: WeakKeyDictionary[torch.UntypedStorage, Tensor], value: Any) -> Tensor | None:
        flat = table.get(value.untyped_storage()) if isinstance(value, Tensor) else None
        if flat is None:
            return None
        return flat.as_strided(value.shape, value.stride(), value.storage_offset())


def blocks(shape: Iterable[int], most: int = BLOCK) -> Iterator[Block]:
    """Indices that cut a tensor into parts of at most so many elements."""
    outer, inner = list(shape), 1
    while outer and inner * outer[-1] <= most:
        inner *= outer.pop()
    if not outer:
        yield ()
        return
    step = max(most // inner, 1)
    for *place, start in itertools.product(*map(range, outer[:-1]), range(0, outer[-1], step)):
        yield (*place, slice(start, start + step))


def store_root(variance: Tensor, spread: Tensor) -> None:
    """By numpy, which is quicker at it, and narrows in the same pass."""
    np.sqrt(variance.numpy(), out=spread.numpy(), casting="same_kind")
