"""Private hooks into torch's allocations, for the memory checks."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from opharness.cache.own_libraries import compiled
from opharness.errors import UserError
from opharness.ops.dispatch_mode import DispatchMode

_Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_callbacks: list[object] = []  # torch_npu holds only their addresses


def replace_npu_allocator(
    allocate: Callable[[int, int], int | None],
) -> Callable[[], int | None] | None:
    """Has torch_npu call `allocate(size, card)`, or gives None if it will not.

    The function that it gives hands over the addresses that were freed, one a call, and then None.
    """
    native = sys.modules["torch_npu"]._C
    callback = _Allocate(lambda size, card, stream: allocate(size, card))
    try:
        freed = ctypes.CDLL(str(compiled(Path(__file__).with_name("freed.cpp"), "-O2", "-pthread")))
        pair = (callback, freed.opharness_note_freed)
        addresses = (ctypes.cast(function, ctypes.c_void_p).value for function in pair)
        native._npu_changeCurrentAllocator(native._npu_customAllocator(*addresses))
    except (RuntimeError, UserError, OSError):
        return None  # the allocator is already in use, or there is no compiler or no cache
    _callbacks.append(callback)
    freed.opharness_take_freed.restype = ctypes.c_void_p
    return freed.opharness_take_freed


class InnerOps(DispatchMode):
    """Shows `observe` the name and result of each ATen op that a custom op calls."""

    def __init__(self, device: torch.device, observe: Callable[[str, Any], None]) -> None:
        super().__init__()
        self._backend = torch._C._dispatch_key_for_device(device.type)
        self._observe = observe

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace in ("aten", "prim", "prims", "profiler"):
            result = func(*args, **kwargs or {})
            self._observe(func.overloadpacket.__name__, result)
            return result
        # A mode is off while it handles an op, so it is entered again below its own dispatch key.
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, self._backend))
        with self:
            return func.redispatch(keys, *args, **kwargs or {})
