"""Watches or changes what torch does inside a reference, which is left as it was written."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_COPIES = ("clone", "contiguous", "to", "float", "double", "reshape")


@contextmanager
def in_float64() -> Iterator[None]:
    """Reads float32 as float64, so that `x.float()` in a reference loses no precision."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widen():
            yield
    finally:
        torch.set_default_dtype(default)


class _Widen(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def widen(value: Any) -> Any:
            return torch.float64 if value is torch.float32 else value

        if func is torch.Tensor.view:  # reinterprets bits
            return func(*args, **(kwargs or {}))
        func = torch.Tensor.double if func is torch.Tensor.float else func
        return func(*map(widen, args), **{k: widen(v) for k, v in (kwargs or {}).items()})


class Calls(TorchFunctionMode):
    """Shows `observe` each function of torch that is about to be called, and its arguments."""

    def __init__(self, observe: Callable[[Any, list[Any]], None]) -> None:
        super().__init__()
        self._observe = observe

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self._observe(func, [*args, *(kwargs or {}).values()])
        return func(*args, **(kwargs or {}))


class Kernels(TorchFunctionMode):
    """Counts the calls that compute floats, and notes the names of all."""

    def __init__(self) -> None:
        super().__init__()
        self.count, self.names = 0, set[str]()

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        self.names.add(name := getattr(func, "__name__", "").partition(".")[0])
        first = result[0] if isinstance(result, tuple | list) and result else result
        if isinstance(first, torch.Tensor) and first.is_floating_point():
            is_view = first._base is not None and any(
                first._base is one or first._base is getattr(one, "_base", None) for one in args
            )
            self.count += not is_view and name not in _COPIES
        return result
