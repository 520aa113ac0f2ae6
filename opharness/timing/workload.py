"""A call to time, and the bytes that it moves."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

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

    def bytes_moved(self, arguments: Mapping[str, Any], result: Any) -> int:
        """The least traffic of a call: each input read once, and each output written once."""
        written = [result, *(arguments[name] for name in self.overwritten)]
        read = [value for name, value in arguments.items() if name != "out"]
        return _distinct_bytes(read) + _distinct_bytes(written)


def tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors(item)


def duplicate(value: Any) -> Any:
    """A copy whose tensors keep their strides, which `clone` alone does not promise."""
    if type(value) in (list, tuple):
        return type(value)(duplicate(item) for item in value)
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_contiguous():
        return value.clone()
    span = 1 + sum(
        (size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True)
    )
    return value.as_strided((span,), (1,)).clone().as_strided(value.shape, value.stride())


def _distinct_bytes(value: Any) -> int:
    sizes = {
        tensor.data_ptr(): min(tensor.nbytes, tensor.untyped_storage().nbytes())
        for tensor in tensors(value)
    }
    return sum(sizes.values())
