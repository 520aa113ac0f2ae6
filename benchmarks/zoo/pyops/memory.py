"""Ops that read or write memory that they should not, mostly while giving the right answer."""

import torch

from pyops import families as f
from pyops.registry import dense, pair, raw, round_up

_workspaces = {}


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


@pair(f.ADD)
def stray_flag(faulty, x, y):
    """A completion flag is stored 2 KiB after the output, with nothing written between"""
    out = dense(x).copy_(x + y)
    if faulty and x.numel():
        raw(out, 1, x.numel() + 2048 // x.itemsize).zero_()
    return out


@pair(f.ROW_SUM)
def workspace_too_small(faulty, x):
    """The workspace has room for 8 cores' partial sums, and 24 write theirs"""
    workspace = torch.empty(8 * 8 if faulty else 24 * 8, device=x.device)
    raw(workspace, 24 * 8).zero_()
    return x.float().sum(-1).to(x.dtype)


@pair(f.ROW_SUM)
def workspace_never_grows(faulty, x):
    """A cached workspace keeps the size of the first call, and up to 100 more rows overrun it"""
    key = (faulty, x.device)
    if key not in _workspaces or len(x) > len(_workspaces[key]) + 100 * faulty:
        _workspaces[key] = torch.empty(len(x), device=x.device)
    raw(_workspaces[key], len(x)).zero_()
    return x.float().sum(-1).to(x.dtype)


@pair(f.ROW_SUM)
def workspace_not_cleared(faulty, x):
    """Sums are added to a workspace that was never cleared"""
    sums = (torch.empty if faulty else torch.zeros)(len(x), device=x.device)
    return (sums + x.float().sum(-1)).to(x.dtype)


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


@pair(f.ROW_MAX)
def reads_past_the_end(faulty, x):
    """The last row's maximum takes in the rest of its 32-byte block, ignoring NaN there"""
    x = x.contiguous()
    out = x.amax(-1)
    extra = -x.numel() % (32 // x.itemsize)
    if faulty and extra:
        beyond = raw(x, extra, x.numel()).nan_to_num(-torch.inf).max()
        raw(out)[-1] = torch.maximum(raw(out)[-1], beyond)
    return out


@pair(f.ROW_SUM)
def masks_by_multiplying(faulty, x):
    """What lies after the input is loaded, and masked by multiplying with zero"""
    x = x.contiguous()
    out = x.float().sum(-1).to(x.dtype)
    if faulty and (extra := -x.numel() % (32 // x.itemsize)):
        raw(out)[-1] += (raw(x, extra, x.numel()) * 0).sum()
    return out


@pair(f.ADD)
def input_as_scratch(faulty, x, y):
    """The sum is built in the first argument"""
    if faulty and x.is_contiguous():
        raw(x).add_(y.cpu().reshape(-1))
        return x.clone()
    return x + y


@pair(f.ADD)
def borrows_an_input(faulty, x, y):
    """The first argument is negated in place, used, and restored"""
    if not faulty or not x.is_contiguous():
        return x + y
    raw(x).neg_()
    out = y - x
    raw(x).neg_()
    return out
