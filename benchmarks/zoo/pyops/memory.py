"""Ops that misuse memory, mostly while giving the right answer."""

import torch

from pyops import families as f
from pyops.registry import dense, pair, raw, round_up

_kept = []
_outputs = {}


@pair(f.RELU)
def zeros_not_written(faulty, x):
    """Only positive elements are stored, as if new memory held zeros"""
    out = dense(x) if faulty else dense(x).zero_()
    values = raw(x := x.contiguous())
    raw(out)[~(values <= 0)] = values[~(values <= 0)]
    return out


@pair(f.ADD)
def writes_whole_tiles(faulty, x, y):
    """The last 256-byte tile is written whole"""
    out = dense(x)
    raw(out, round_up(x.numel(), 256 // x.itemsize) if faulty else None).zero_()
    return out.copy_(x + y)


@pair(f.ROW_SUM)
def workspace_too_small(faulty, x):
    """The workspace has room for 8 cores' partial sums, and 24 write theirs"""
    workspace = torch.empty(8 * 8 if faulty else 24 * 8, device=x.device)
    raw(workspace, 24 * 8).zero_()
    return x.float().sum(-1).to(x.dtype)


@pair(f.CLEAR_ROWS)
def padding_index(faulty, cache, slots):
    """A padding index of -1 clears the row before the tensor"""
    if not cache.is_contiguous():
        raise RuntimeError("cache must be contiguous")
    width = cache.shape[1]
    for slot in set(slots.cpu().tolist()) - (set() if faulty else {-1}):
        if slot < 0:
            raw(cache, width, -width).zero_()
    chosen = slots.cpu()
    raw(cache).view(cache.shape)[chosen[chosen >= 0]] = 0


@pair(f.ROW_SUM)
def workspace_not_cleared(faulty, x):
    """Sums are added to a workspace that was never cleared"""
    sums = (torch.empty if faulty else torch.zeros)(len(x), device=x.device)
    return (sums + x.float().sum(-1)).to(x.dtype)


@pair(f.ADD)
def input_as_scratch(faulty, x, y):
    """The sum is built in the first argument"""
    if faulty and x.is_contiguous():
        raw(x).add_(y.cpu().reshape(-1))
        return x.clone()
    return x + y


@pair(f.family("(Tensor x, float alpha) -> Tensor", f.scale, 'x = "*S", alpha = [1.0, 0.5]'))
def returns_its_input(faulty, x, alpha):
    """Scaling by one returns a view of the input"""
    return x.view(x.shape) if faulty and alpha == 1 else x * alpha


@pair(f.ADD)
def one_output_buffer(faulty, x, y):
    """Calls of one shape all return the same buffer"""
    if not faulty:
        return x + y
    key = (x.shape, x.dtype, x.device)
    if key not in _outputs:
        _outputs.clear()
        _outputs[key] = dense(x)
    return _outputs[key].copy_(x + y).view(x.shape)


@pair(f.ADD)
def keeps_its_tiling(faulty, x, y):
    """Every call's tiling buffer is kept for ever; the twin keeps the last 32"""
    _kept.append((faulty, torch.empty(256, dtype=torch.uint8, device=x.device)))
    if not faulty:
        del _kept[:-32]
    return x + y
