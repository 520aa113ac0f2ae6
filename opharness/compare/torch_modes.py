"""Watches or changes what torch does inside a reference, which is left as it was written."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# A vector unit has exp and ln, and builds these from a sum such as exp(x) - 1.
BUILT_AROUND_ONE = frozenset(
    {"tanh", "sinh", "asinh", "atanh", "erf", "erfc"}
    | {"elu", "selu", "celu", "gelu", "mish", "softplus", "log_sigmoid"}
)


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


class Coarsen(TorchFunctionMode):
    """Adds what float32 loses in a sum with 1, to each function that is usually built on one."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").partition(".")[0].rstrip("_")
        if name not in BUILT_AROUND_ONE:
            return result
        return result.add_(torch.finfo(torch.float32).eps)


class Steps(TorchFunctionMode):
    """Counts the calls that compute tensors."""

    count = 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple | list) and result else result
        self.count += isinstance(first, torch.Tensor) and func is not torch.Tensor.clone
        return result
