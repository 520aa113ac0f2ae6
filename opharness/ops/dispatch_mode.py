"""Private hooks for watching the ATen ops that a function calls."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call imports dynamo, which takes seconds


@cache
def is_composite(func: Any) -> bool:
    """Whether the op has no kernel of its own, and only calls others."""
    has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, func.name())
    return func.namespace == "aten" and has("CompositeImplicitAutograd") and not has("CPU")


def decomposition(func: Any) -> Callable[..., Any] | None:
    """Torch's own spelling of an op in simpler ones."""
    return decomposition_table.get(func) or getattr(func, "impl_aten", None)
