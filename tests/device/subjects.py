"""Ops and suite functions for the tests of this folder. Only a device process imports it."""

import contextlib
import ctypes
import os
import re
import sys
import threading
import time
from pathlib import Path

import torch

_library = torch.library.Library("odd", "DEF")
_ops = torch.ops.odd


def op(key):
    def register(function):
        _library.define(f"{function.__name__}(Tensor x) -> Tensor")
        _library.impl(function.__name__, function, key)
        return function

    return register


@op("PrivateUse1")
def sound(x):
    return -x


@op("CPU")
def cpu_only(x):
    if x.dtype != torch.float32:
        raise TypeError("float32 only")
    return -x


@torch.library.custom_op("odd::declared_for_cpu", mutates_args=(), device_types="cpu")
def declared_for_cpu(x: torch.Tensor) -> torch.Tensor:
    return -x


@op("CompositeImplicitAutograd")
def composite(x):
    return _ops.cpu_only(x)


@op("PrivateUse1")
def wrapper(x):
    return _ops.composite(x.contiguous())


@op("CompositeExplicitAutograd")
def through_aten(x):
    return -torch.nextafter(x, x)


@op("PrivateUse1")
def cpu_backward(x):
    return -x


torch.library.register_autograd(
    "odd::cpu_backward", lambda _, grad: _ops.cpu_only(grad), lib=_library
)


@op("PrivateUse1")
def reads_on_the_host(x):
    torch._assert_async((x == x).all())
    return -x + x.cpu().count_nonzero().item() * 0


@op("PrivateUse1")
def inverts(x):
    """torch_npu has a kernel for `inverse`, but none for the ops that ATen spells it with."""
    return -x * torch.ones(1, 1, device=x.device).inverse()[0]


@op("CompositeImplicitAutograd")
def sound_composite(x):
    return _ops.sound(x)


@op("PrivateUse1")
def skips(x):
    skip(x)


@op("PrivateUse1")
def needs_the_op_library(x):
    return sys.modules["torch_npu"].npu_transpose(x, (0,))


@op("PrivateUse1")
def remembers_its_fallback(x, tried=[]):  # noqa: B006
    if not tried:
        tried.append(True)
        with contextlib.suppress(RuntimeError):
            return needs_the_op_library(x)
    return -x


@op("PrivateUse1")
def groups_captured_tasks(x):
    torch.npu.graph_task_group_begin(torch.npu.Stream())


@op("PrivateUse1")
def ignores_a_status(x):
    ctypes.CDLL("libascendcl.so").aclmdlUnload(1)
    return -x


@op("PrivateUse1")
def lacks_where_nothing_catches(x):
    thread = threading.Thread(target=ctypes.CDLL("libascendcl.so").aclmdlCreateDesc)
    thread.start()
    thread.join()


def queued(name):
    """An op of queued.asc, which launches through torch_npu's task queue."""

    def function(x):
        x, y = x.contiguous(), torch.empty(x.shape, device=x.device)
        stream = sys.modules["torch_npu"]._C._npu_getCurrentRawStream(x.get_device())
        pointers = map(ctypes.c_void_p, (stream, x.data_ptr(), y.data_ptr()))
        library = ctypes.CDLL(str(Path(__file__).with_name("queued.so")))
        getattr(library, name)(*pointers)
        library.error.restype = ctypes.c_char_p
        if error := library.error():
            raise RuntimeError(error.decode())
        return y

    function.__name__ = name
    return op("PrivateUse1")(function)


for _name in re.findall(r"^OP\((\w+)\)", Path(__file__).with_name("queued.asc").read_text(), re.M):
    queued(_name)


@op("PrivateUse1")
def waits(x):
    torch.npu.current_stream(x.device).synchronize()
    return -x


@op("PrivateUse1")
def slow_and_out_of_turn(x):
    """Outlasts a short backlog, and then reads its input without waiting for the stream."""
    time.sleep(0.06)
    memory = (ctypes.c_char * x.nbytes).from_address(x.data_ptr())
    return (-torch.frombuffer(memory, dtype=x.dtype)).to(x.device)


@op("PrivateUse1")
def greedy(x):
    return x.new_empty(1 << 36)


_hoard = []


@op("PrivateUse1")
def crowded_out(x):
    _hoard.append(torch.empty(16 << 30, dtype=torch.uint8, device=x.device))
    return x.new_empty(1 << 36)


def skip(*_):
    import pytest

    pytest.skip("needs scipy")


def abort(*_):
    os.abort()


def leave(*_):
    sys.exit("no more")


def hang(*_):
    time.sleep(1000)
