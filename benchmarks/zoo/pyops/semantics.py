"""Ops that broadcast or promote unlike the ATen op that they stand for."""

import torch

from pyops import families as f
from pyops.registry import pair


@pair(f.ATEN_MUL)
def broadcast_repeats(faulty, x, y):
    """Broadcasting repeats the flat data, whichever dimension is short"""
    shape = torch.broadcast_shapes(x.shape, y.shape)
    if faulty and 0 < y.numel() < shape.numel() and y.dim():
        y = y.reshape(-1).repeat(shape.numel() // y.numel()).view(shape)
    return x * y


@pair(f.ATEN_MUL)
def no_promotion(faulty, x, y):
    """The result takes the first argument's dtype"""
    return x * (y.to(x.dtype) if faulty else y)
