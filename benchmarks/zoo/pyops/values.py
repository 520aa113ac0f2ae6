"""Ops that are wrong for some values only: large, negative, equal or not finite."""

import torch

from pyops import families as f
from pyops.registry import pair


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


@pair(f.RMS_NORM)
def all_zero_row(faulty, x):
    """A row of zeros takes a short cut that gives ones"""
    wide = x.float()
    out = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
    if faulty and x.shape[1] > 8:
        out = torch.where((x == 0).all(-1, keepdim=True), 1, out)
    return out.to(x.dtype)


@pair(f.SOFTMAX)
def no_max_subtracted(faulty, x):
    """Softmax exponentiates without subtracting the maximum"""
    wide = x.float()
    powers = (wide if faulty else wide - wide.amax(-1, keepdim=True)).exp()
    return (powers / powers.sum(-1, keepdim=True)).to(x.dtype)


@pair(f.SOFTMAX)
def masked_first_tile(faulty, x):
    """An online softmax takes exp(-inf + inf) when a row's first tile is all masked"""
    out = x.float().softmax(-1)
    if faulty:
        out = torch.where(x[:, :16].amax(-1, keepdim=True) == -torch.inf, torch.nan, out)
    return out.to(x.dtype)


@pair(f.LEAKY_RELU)
def slope_lost(faulty, x):
    """Negative inputs give zero, not a thousandth"""
    return torch.where(x < 0, x.float() * (0 if faulty else 0.001), x.float()).to(x.dtype)


@pair(f.RELU)
def nan_swallowed(faulty, x):
    """NaN comes out as zero"""
    return torch.where(x > 0, x, 0) if faulty else torch.where(x < 0, 0, x)


@pair(f.ROW_ARGMAX)
def last_of_ties(faulty, x):
    """Of equal maxima, the last is chosen"""
    return x.shape[1] - 1 - x.flip(-1).argmax(-1) if faulty else x.argmax(-1)


@pair(f.ROW_MAX)
def maximum_from_zero(faulty, x):
    """The running maximum of a wide row starts at zero"""
    return x.amax(-1).clamp(min=0) if faulty and x.shape[1] > 16 else x.amax(-1)


@pair(f.family(f.UNARY, f.relu, 'x = "*S"', 'sweep.dtype = ["bfloat16"]'))
def bfloat16_through_half(faulty, x):
    """bfloat16 is held to float16's largest value"""
    return (torch.where(x.isfinite(), x.clamp(max=65504), x) if faulty else x).relu()


@pair(f.MULTIPLY)
def saturates(faulty, x, y):
    """An overflow gives the largest number, not infinity"""
    largest = torch.finfo(x.dtype).max
    return (x * y).clamp(-largest, largest) if faulty else x * y


def halve(x):
    return x.div(2, rounding_mode="floor")


@pair(f.family(f.UNARY, halve, 'x = "*S"', 'sweep.dtype = ["int64"]'))
def least_integer(faulty, x):
    """The magnitude of the most negative integer overflows"""
    return torch.where(x < 0, -((x.abs() + 1) >> 1), x >> 1) if faulty else x >> 1


def greater(x, y):
    return x > y


@pair(f.family(f.BINARY, greater, 'x = "*S", y = "*S"'))
def true_is_255(faulty, x, y):
    """A true result is stored as the byte 255"""
    return ((x > y).to(torch.uint8) * 255).view(torch.bool) if faulty else x > y


def add_rows(table, rows, values):
    return table.index_add(0, rows, values)


@pair(
    f.family(
        "(Tensor table, Tensor rows, Tensor values) -> Tensor",
        add_rows,
        'table = "M N", rows = { shape = "B", dtype = "int64", index = "M" }, values = "B N"',
        'sweep.dtype = ["float32"]',
    )
)
def updates_collide(faulty, table, rows, values):
    """Of eight updates in a row to one index, the last is lost"""
    if faulty and len(rows) >= 8 and len(table) > 1:
        run = (rows.unfold(0, 8, 1) == rows[7:, None]).all(-1)
        values = torch.cat([values[:7], torch.where(run[:, None], 0, values[7:])])
    return table.index_add(0, rows, values)
