"""Ops that keep device memory."""

import itertools

import torch

from pyops import families as f
from pyops.registry import dense, pair

_calls = itertools.count(1)
_kept, _workspaces = [], []


@pair(f.ADD)
def keeps_its_tiling(faulty, x, y):
    """Every call's tiling buffer is kept for ever; the twin keeps the last 32"""
    _kept.append((faulty, torch.empty(256, dtype=torch.uint8, device=x.device)))
    if not faulty:
        del _kept[:-32]
    return x + y


@pair(f.ADD)
def leaks_now_and_then(faulty, x, y):
    """One call in fifty keeps its workspace"""
    workspace = dense(x)
    if faulty and next(_calls) % 50 == 0:
        _workspaces.append(workspace)
    return x + y
