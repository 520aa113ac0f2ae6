"""Makes each of torch_npu's own ops that needs CANN's op library say "not simulated: NAME"."""

import ctypes
import functools
import warnings
from typing import Any

import torch

_NPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.PrivateUse1)
_library = torch.library.Library("npu", "IMPL")
_runtime = ctypes.PyDLL("libascendcl.so")


def register() -> None:
    # torch 2.5.1 cannot call a kernel that has been replaced. There, ops fail without their name.
    get_kernel = getattr(torch.library, "get_kernel", None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of each kernel that is replaced
        for name in torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1"):
            # Extensions ask for a tensor's format on every call, and that needs only the runtime.
            if get_kernel and name.startswith("npu::") and "_format" not in name:
                native = get_kernel(name, "PrivateUse1")
                kernel = functools.partial(_call, name.partition(".")[0].encode(), native)
                _library.impl(name, kernel, "PrivateUse1")


def _call(name: bytes, native: Any, /, *args: Any, **kwargs: Any) -> Any:
    _runtime.opharness_sim_set_calling_op(name)
    try:
        return native.call_boxed(_NPU_KEYS, *args, **kwargs)
    except RuntimeError as error:
        if "libopapi.so" not in str(error):
            raise
        _runtime.opharness_sim_report_lack(name)
        raise RuntimeError(f"not simulated: {name.decode()}") from None
    finally:
        _runtime.opharness_sim_set_calling_op(None)
