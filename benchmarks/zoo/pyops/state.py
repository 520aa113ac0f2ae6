"""Faults that depend on earlier calls, on chance, or on streams and cards."""

import contextlib
import random

import torch

from pyops import families as f
from pyops.registry import dense, pair, raw

_chance = random.Random(1)
_tables, _plans, _weights, _streams = {}, {}, {}, {}


@pair(f.ADD)
def first_call(faulty, x, y):
    """A constant is made on first use, and that call reads it too early"""
    key = (faulty, x.device)
    ready = key in _tables
    one = _tables.setdefault(key, torch.ones((), device=x.device))
    return (x + y) * (one if ready or not faulty else 0 * one).to(x.dtype)


@pair(f.ADD)
def rare_race(faulty, x, y):
    """In 5% of calls, one element is stored before it is computed"""
    out = (x + y).contiguous()
    if faulty and out.numel() and _chance.random() < 0.05:
        raw(out)[_chance.randrange(out.numel())] += 1
    return out


@pair(f.SCALE)
def plan_lacks_scalar(faulty, x, alpha):
    """The last plan is reused if the shape and dtype match, whatever the scalar"""
    key = (x.shape, x.dtype, None if faulty else alpha)
    if _plans.get(faulty, (None,))[0] != key:
        _plans[faulty] = (key, alpha)
    return x * _plans[faulty][1]


@pair(f.SCALE_COLUMNS)
def weight_cached_by_tensor(faulty, x, y):
    """The widened weight is kept for as long as the same tensor comes"""
    if not faulty or _weights.get("of") is not y:
        _weights.update(of=y if faulty else None, wide=y.float().clone())
    return (x.float() * _weights["wide"]).to(x.dtype)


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
def current_card(faulty, x, y):
    """The output is allocated on the current card"""
    with contextlib.nullcontext() if faulty or x.is_cpu else torch.npu.device(x.device):
        out = torch.empty(x.shape, dtype=x.dtype, device=x.device.type)
    return out.copy_((x + y).cpu())
