"""Runs a one-line reference at a precision of our choosing."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from opharness.compare.formats import inexact
from opharness.compare.torch_modes import in_float64

Outputs = list[torch.Tensor | None]
# Is shown a floating-point input and its copy, which it may alter in place.
Change = Callable[[torch.Tensor, torch.Tensor], object]
Mode = AbstractContextManager[Any]


def flatten(returned: Any) -> Outputs:
    """What an op or a reference returned, as one list. A bare None is no output at all."""
    items = list(returned) if isinstance(returned, list | tuple) else [returned]  # a subclass too
    leaves = tree_leaves(items, lambda one: isinstance(one, dict))  # whose order is not known
    return [] if returned is None else list(map(_as_output, leaves))


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    return tree_map_only(torch.Tensor, change, value, lambda one: isinstance(one, torch.Size))


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [one for one in tree_leaves(value) if isinstance(one, torch.Tensor)]


def same_shapes(some: Outputs, others: Outputs) -> bool:
    shapes = [[None if one is None else one.shape for one in side] for side in (some, others)]
    return shapes[0] == shapes[1]


def _as_output(value: Any) -> torch.Tensor | None:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic | int | float | complex):
        return torch.from_numpy(np.array(value))
    raise TypeError(f"a result is a {type(value).__name__}, not a tensor or a number")


@dataclass(frozen=True)
class Reference:
    """A reference with one case's inputs, which it only ever sees copies of."""

    function: Callable[..., Any]
    inputs: dict[str, Any]
    mutated: Sequence[str] = ()
    returns_nothing: bool = False  # as the op's schema has it
    returns_mutated: bool = False
    steering: Callable[[], Mode] = nullcontext  # of the choices that it makes among ties

    @cached_property
    def floats(self) -> list[torch.Tensor]:
        return [tensor for tensor in tensors_in(self.inputs) if inexact(tensor.dtype)]

    def run(
        self, precision: torch.dtype | None, change: Change | None = None, mode: Mode | None = None
    ) -> Outputs:
        """The results, then the mutated arguments. With no precision, inputs keep their dtypes."""

        def copy(value: torch.Tensor) -> torch.Tensor:
            if precision is None or not inexact(value.dtype):
                return value.clone()
            dtype = precision.to_complex() if value.is_complex() else precision
            tensor = value.to(dtype, copy=True, memory_format=torch.contiguous_format)
            if change:
                change(value, tensor)
            return tensor

        with torch.no_grad():
            arguments = map_tensors(copy, self.inputs)
            written = tensors_in([arguments[name] for name in self.mutated])
            versions = [tensor._version for tensor in written]
            widening = in_float64() if precision == torch.float64 else nullcontext()
            with widening, mode or nullcontext(), self.steering():
                returned = self.function(**arguments)
        touched = versions != [tensor._version for tensor in written]
        return self._arrange(flatten(returned), list(written), touched)

    def attempt(
        self, precision: torch.dtype | None, change: Change | None = None, mode: Mode | None = None
    ) -> Outputs:
        """Like run, for extra evidence: a reference that cannot give it gives no outputs."""
        with suppress(Exception):
            return self.run(precision, change, mode)
        return []

    def _arrange(self, results: Outputs, written: Outputs, touched: bool) -> Outputs:
        """The reference of an in-place op may write to its arguments, or return their values."""
        if not written or not (self.returns_nothing or self.returns_mutated):
            return results + written
        if not touched and len(results) == len(written):
            written = results
        return written if self.returns_nothing else (results or written) + written
