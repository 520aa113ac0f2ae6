"""A call to time, and the bytes that it moves."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from opharness.compare.reference_runs import map_tensors, tensors_in
from opharness.inputs.placement import View

BareCall = Callable[[], Any]


@dataclass(frozen=True)
class Workload:
    # Gives the bare call. What the context does on entry and exit is not timed.
    bind: Callable[[dict[str, Any]], AbstractContextManager[BareCall]]
    arguments: Mapping[str, Any]
    overwritten: frozenset[str] = frozenset()

    def fresh_arguments(self) -> dict[str, Any]:
        """An in-place op would otherwise soon be timed on infinities, or on zeros."""
        return {
            name: duplicate(value) if name in self.overwritten else value
            for name, value in self.arguments.items()
        }

    def tensor_bytes(self, arguments: Mapping[str, Any], result: Any) -> tuple[int, int]:
        """The least traffic of a call: each input read once, and each output written once."""
        written = [result, *(arguments[name] for name in self.overwritten)]
        read = [value for name, value in arguments.items() if name != "out"]
        return _distinct_bytes(read), _distinct_bytes(written)


def duplicate(value: Any) -> Any:
    """A copy whose tensors keep their strides, which `clone` alone does not promise."""

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_contiguous():
            return tensor.clone()
        view = View(tuple(tensor.shape), tensor.stride())
        return view.of(tensor.as_strided((view.span,), (1,)).clone())

    return map_tensors(copy, value)


def _distinct_bytes(value: Any) -> int:
    sizes = {
        tensor.data_ptr(): min(tensor.nbytes, tensor.untyped_storage().nbytes())
        for tensor in tensors_in(value)
    }
    return sum(sizes.values())
