"""Sees when torch_npu runs an op on the CPU, as it does for any op that has no NPU kernel.

Its own warning comes once for each op, and can be silenced. But the fallback always fetches its
arguments with `aten::_to_cpu`, which `Tensor.cpu()` does not use, so that op is watched.
"""

import contextlib
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from opharness.ops.dispatch_mode import DispatchMode

_SIMULATED_ATEN = "opharness_host_ops.py"
_NPU = torch._C.DispatchKeySet(torch._C.DispatchKey.PrivateUse1)
_count = 0


@cache  # the kernels last as long as their library
def watch() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl("_to_cpu", _to_cpu, key)
    return library


def count() -> int:
    """The fallbacks since `watch`."""
    return _count


def culprit(call: Callable[[], object]) -> str | None:
    """Makes a call that fell back again, slowly, to name the innermost op that does."""
    with _Naming() as naming, contextlib.suppress(Exception):
        call()
    return next(iter(naming.names), None)


def _to_cpu(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    global _count
    _count += not _is_excused(tensors)
    return [tensor.cpu() for tensor in tensors]


def _is_excused(tensors: list[torch.Tensor]) -> bool:
    if all(one.dtype == torch.bool and one.dim() == 0 for one in tensors):
        return True  # an assertion, which computes nothing
    node = torch._C._current_autograd_node()
    if node is not None and hasattr(torch._C._functions, type(node).__name__):
        return True  # torch's own derivative of an ATen op, which the user did not write
    # The simulator decomposes some ops that a card runs whole.
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(frame.f_code.co_filename.endswith(_SIMULATED_ATEN) for frame in frames)


class _Naming(DispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before, name = _count, func.name()
        try:
            # A mode is off while it handles an op, so it is entered again to look inside.
            if func.namespace == "aten" or not _on_npu(args, kwargs):
                return func(*args, **kwargs or {})
            with self:
                return func.redispatch(_NPU, *args, **kwargs or {})
        finally:
            if _count != before and name != "aten::_to_cpu":
                self.names.append(name)


def _on_npu(*arguments: Any) -> bool:
    return any(torch.is_tensor(one) and not one.is_cpu for one in tree_leaves(arguments))
