"""Faults that show on some values only."""

import torch

from pyops import families as f
from pyops.registry import pair


@pair(f.ROW_SUM)
def half_accumulator(faulty, x):
    """The running sum of a row's tiles is kept in the input's dtype"""
    total = torch.zeros(len(x), dtype=x.dtype if faulty else torch.float32)
    for tile in x.cpu().split(max(128, x.shape[1] // 64), dim=1):
        total += tile.float().sum(-1)
    return total.to(x.dtype).to(x.device)


@pair(f.RMS_NORM)
def squares_in_half(faulty, x):
    """Squares are taken before widening, and overflow"""
    squares = x.square().float() if faulty else x.float().square()
    return (x.float() * torch.rsqrt(squares.mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


@pair(f.RMS_NORM)
def epsilon_outside(faulty, x):
    """Epsilon is added after the square root"""
    mean = x.float().square().mean(-1, keepdim=True)
    return (x.float() / (mean.sqrt() + 1e-6 if faulty else (mean + 1e-6).sqrt())).to(x.dtype)


@pair(f.SOFTMAX)
def no_max_subtracted(faulty, x):
    """Softmax exponentiates without subtracting the maximum"""
    wide = x.float()
    powers = (wide if faulty else wide - wide.amax(-1, keepdim=True)).exp()
    return (powers / powers.sum(-1, keepdim=True)).to(x.dtype)


@pair(f.LEAKY_RELU)
def slope_lost(faulty, x):
    """Negative inputs give zero, not a thousandth"""
    return torch.where(x < 0, x.float() * (0 if faulty else 0.001), x.float()).to(x.dtype)


@pair(f.RELU)
def nan_swallowed(faulty, x):
    """NaN comes out as zero"""
    return torch.where(x > 0, x, 0) if faulty else torch.where(x < 0, 0, x)


@pair(f.ADD_INTEGERS)
def integers_through_float(faulty, x, y):
    """int32 is added in float32"""
    return (x.float() + y.float()).long().int() if faulty else x + y


@pair(f.MULTIPLY)
def rounds_toward_zero(faulty, x, y):
    """The cast to float16 truncates"""
    product = (x.float() * y.float()).contiguous()
    if faulty and x.dtype == torch.float16:
        product = (product.view(torch.int32) & ~0x1FFF).view(torch.float32)
    return product.to(x.dtype)


@pair(f.ROW_ARGMAX)
def last_of_ties(faulty, x):
    """Of equal maxima, the last is chosen"""
    return x.shape[1] - 1 - x.flip(-1).argmax(-1) if faulty else x.argmax(-1)


@pair(f.ROW_MAX)
def maximum_from_zero(faulty, x):
    """The running maximum of a wide row starts at zero"""
    return x.amax(-1).clamp(min=0) if faulty and x.shape[1] > 16 else x.amax(-1)


def _swapped(faulty, grad, x, y):
    return (grad * x, grad * y) if faulty else (grad * y, grad * x)


@pair(f.MULTIPLY, backward=_swapped)
def gradients_swapped(faulty, x, y):
    """The backward returns its two gradients in the wrong order"""
    return x * y


def _meta_square(faulty, x, y):
    return x.new_empty(len(x), y.shape[0 if faulty else 1])


@pair(f.MATMUL, meta=_meta_square)
def meta_shape(faulty, x, y):
    """The Meta kernel takes K for N"""
    return (x.float() @ y.float()).to(x.dtype)


def _meta_float(faulty, x):
    return x.new_empty(len(x), dtype=torch.float32 if faulty else x.dtype)


@pair(f.ROW_SUM, meta=_meta_float)
def meta_dtype(faulty, x):
    """The Meta kernel always says float32"""
    return x.float().sum(-1).to(x.dtype)
