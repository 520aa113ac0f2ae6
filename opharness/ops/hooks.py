"""Private hooks into torch's allocations, for the memory checks."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_Free = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_callbacks: list[object] = []  # torch_npu holds only their addresses


def replace_npu_allocator(
    allocate: Callable[[int, int], int | None], free: Callable[[int], None]
) -> bool:
    """Gives torch_npu `allocate(size, card)` and `free(address)`. False if it cannot take them."""
    native = sys.modules["torch_npu"]._C
    callbacks = (
        _Allocate(lambda size, card, stream: allocate(size, card)),
        _Free(lambda address, size, card, stream: free(address)),
    )
    try:
        addresses = (ctypes.cast(callback, ctypes.c_void_p).value for callback in callbacks)
        native._npu_changeCurrentAllocator(native._npu_customAllocator(*addresses))
    except (AttributeError, RuntimeError):  # an old torch_npu, or the allocator is in use
        return False
    _callbacks.extend(callbacks)
    return True


class InnerOps(TorchDispatchMode):
    """Shows `observe` the name and result of each ATen op that a custom op calls."""

    def __init__(self, device: torch.device, observe: Callable[[str, Any], None]) -> None:
        super().__init__()
        self._backend = torch._C._dispatch_key_for_device(device.type)
        self._observe = observe

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call imports dynamo, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace in ("aten", "prim", "prims", "profiler"):
            result = func(*args, **kwargs or {})
            self._observe(func.overloadpacket.__name__, result)
            return result
        # A mode is off while it handles an op, so it is entered again below its own dispatch key.
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, self._backend))
        with self:
            return func.redispatch(keys, *args, **kwargs or {})
