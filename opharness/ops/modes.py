"""Private hooks for watching the ATen ops that a function calls."""

from collections.abc import Callable
from typing import Any

from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call imports dynamo, which takes seconds


def decomposition(func: Any) -> Callable[..., Any] | None:
    """Torch's own spelling of an op in simpler ones."""
    return decomposition_table.get(func) or getattr(func, "impl_aten", None)
