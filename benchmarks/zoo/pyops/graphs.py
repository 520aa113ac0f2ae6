"""Ops that are right when they are called, and wrong when a graph replays them."""

import torch

from pyops import families as f
from pyops.registry import dense, pair

_state = {}


def row_mean(x):
    return x.sum(-1) / x.shape[-1]


ROW_MEAN = f.family(f.UNARY, row_mean, 'x = "M N"', f"{f.FLOATS}\nsweep.N = {{ min = 1 }}")


def _tiling(x):
    return torch.full((1,), x.shape[-1], dtype=torch.float32)


def _mean(x, tiling):
    return (x.float().sum(-1) / tiling).to(x.dtype)


@pair(ROW_MEAN, needs_streams=True)
def one_tiling_buffer(faulty, x):
    """One buffer on the device holds the tiling of the latest shape"""
    width = x.shape[-1]
    key = ("buffer", x.device, None if faulty else width)
    if key not in _state:
        _state[key] = [width, _tiling(x).to(x.device)]
    if _state[key][0] != width:
        _state[key][0] = width
        _state[key][1].fill_(width)
    return _mean(x, _state[key][1])


@pair(ROW_MEAN, needs_streams=True)
def one_pinned_tiling(faulty, x):
    """Every call's tiling goes through one pinned buffer, which a replay reads again"""
    if x.is_cpu:
        return _mean(x, _tiling(x))
    key = ("pinned", None if faulty else x.shape[-1])
    if key not in _state:
        _state[key] = _tiling(x).pin_memory()
    if _state[key][0] != x.shape[-1]:
        torch.npu.synchronize(x.device)  # for the copies that still read it
        _state[key].copy_(_tiling(x))
    return _mean(x, _state[key].to(x.device, non_blocking=True))


@pair(ROW_MEAN, needs_streams=True)
def evicted_tiling(faulty, x):
    """The tiling cache has room for one shape, and frees the last one's"""
    cache = _state.setdefault(("cache", faulty, x.device), {})
    if x.shape[-1] not in cache:
        tiling = _tiling(x).to(x.device)
        if faulty:
            cache.clear()
        cache[x.shape[-1]] = tiling
    return _mean(x, cache[x.shape[-1]])


@pair(f.ADD, needs_streams=True)
def workspace_replaced(faulty, x, y):
    """The workspace is freed whenever the shape changes, though a graph still writes to it"""
    if not faulty:
        return dense(x).copy_(x) + y
    key = (x.shape, x.dtype, x.device)
    if _state.get("workspace", (None,))[0] != key:
        _state["workspace"] = (key, dense(x))
    return _state["workspace"][1].copy_(x) + y
