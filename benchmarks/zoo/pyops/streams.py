"""Ops that run on the wrong stream or card."""

import contextlib

import torch

from pyops import families as f
from pyops.registry import dense, pair

_streams, _state = {}, {}


@pair(f.ADD, needs_streams=True)
def default_stream(faulty, x, y):
    """Runs on the default stream, whichever is current"""
    if x.is_cpu or not faulty:
        return x + y
    with torch.npu.stream(torch.npu.default_stream(x.device)):
        return x + y


@pair(f.ADD, needs_streams=True)
def own_stream(faulty, x, y):
    """Runs on a stream of its own, which does not wait for the caller's"""
    if x.is_cpu:
        return x + y
    if x.device not in _streams:
        _streams[x.device] = torch.npu.Stream(x.device)
    own, callers = _streams[x.device], torch.npu.current_stream(x.device)
    out = dense(x)
    if not faulty:
        own.wait_stream(callers)
    with torch.npu.device(x.device), torch.npu.stream(own):
        torch.add(x, y, out=out)
    callers.wait_stream(own)
    return out


@pair(f.ADD, needs_streams=True)
def never_joins(faulty, x, y):
    """The result is stored on another stream, which the caller's never waits for"""
    total = (x + y).contiguous()
    if x.is_cpu:
        return total
    if ("stream", x.device) not in _state:
        _state["stream", x.device] = torch.npu.Stream(x.device)
    own, callers = _state["stream", x.device], torch.npu.current_stream(x.device)
    out = dense(x)
    own.wait_stream(callers)
    with torch.npu.device(x.device), torch.npu.stream(own):
        for _ in range(8):  # work ahead of the store
            _state["scratch"] = total.clone()
        out.copy_(total)
    _state["total"] = total
    if not faulty:
        callers.wait_stream(own)
    return out


def copy_of(x):
    return x.clone()


@pair(f.family("(Tensor x) -> Tensor", copy_of, 'x = "*S"'), needs_streams=True)
def shared_staging_buffer(faulty, x):
    """All streams stage through one buffer"""
    x = x.contiguous()
    stream = None if faulty or x.is_cpu else torch.npu.current_stream(x.device)
    key = ("staging", x.dtype, x.device, stream)
    if key not in _state or len(_state[key]) < x.numel():
        _state[key] = x.new_empty(x.numel())
    staging = _state[key][: x.numel()].view(x.shape).copy_(x)
    return dense(x).copy_(staging)


@pair(f.ADD, needs_streams=True)
def current_card(faulty, x, y):
    """The output is allocated on the current card"""
    with contextlib.nullcontext() if faulty or x.is_cpu else torch.npu.device(x.device):
        out = torch.empty(x.shape, dtype=x.dtype, device=x.device.type)
    return out.copy_((x + y).cpu())


@pair(f.ADD, needs_streams=True)
def constant_on_first_card(faulty, x, y):
    """A constant is made once, on whichever card comes first"""
    key = ("zero", faulty, None if faulty else x.device)
    zero = _state.setdefault(key, torch.zeros(1, device=x.device))
    return x + y + zero.to(x.dtype).view(())
