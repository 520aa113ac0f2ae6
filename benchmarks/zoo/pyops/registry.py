"""Registers a function with `faulty` set and unset, and gives it a kernel's view of memory."""

import ctypes
import functools
from dataclasses import dataclass

import torch

_library = torch.library.Library("zoo", "FRAGMENT")


@dataclass(frozen=True)
class Family:
    """A schema, and the suite that its owner would write on the first day."""

    schema: str
    suite: str


@dataclass(frozen=True)
class Entry:
    op: str
    fault: str
    suite: str
    needs_streams: bool


ZOO: list[Entry] = []


def pair(family, *, meta=None, backward=None, needs_streams=False, faulty_schema=None):
    """The function's docstring says what the fault is. A backward gets the inputs after `grad`."""

    def register(kernel):
        for name, faulty in ((kernel.__name__, True), (f"{kernel.__name__}_twin", False)):
            _library.define(name + ((faulty and faulty_schema) or family.schema))
            for key in ("CPU", "PrivateUse1"):
                _library.impl(name, functools.partial(kernel, faulty), key)
            if meta:
                _library.impl(name, functools.partial(meta, faulty), "Meta")
            if backward:
                _register_backward(name, functools.partial(backward, faulty))
        ZOO.append(Entry(f"zoo::{kernel.__name__}", kernel.__doc__, family.suite, needs_streams))
        return kernel

    return register


def _register_backward(name, backward):
    torch.library.register_autograd(
        f"zoo::{name}",
        lambda ctx, grad: backward(grad, *ctx.saved_tensors),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
        lib=_library,
    )


def raw(tensor, count=None, start=0, wait=True):
    """A flat CPU tensor on the memory at the tensor's address. Nothing checks its bounds."""
    count = tensor.numel() if count is None else count
    if count == 0:
        return torch.empty(0, dtype=tensor.dtype)
    if wait and not tensor.is_cpu:
        torch.npu.current_stream(tensor.device).synchronize()
    address = tensor.data_ptr() + start * tensor.itemsize
    memory = (ctypes.c_char * (count * tensor.itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=tensor.dtype)


def dense(tensor):
    """A contiguous tensor of the same shape and dtype, not yet written."""
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)


def round_up(count, step):
    return -(-count // step) * step
