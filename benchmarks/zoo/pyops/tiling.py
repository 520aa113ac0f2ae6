"""Faults that show at some sizes or layouts only."""

import os

import torch
import torch.nn.functional as F

from pyops import families as f
from pyops.registry import dense, pair, raw, round_up


@pair(f.ADD)
def dropped_tail(faulty, x, y):
    """What follows the last whole 32 bytes is not written"""
    out, block = dense(x), 32 // x.itemsize
    count = x.numel() // block * block if faulty else x.numel()
    out.view(-1)[:count] = (x + y).reshape(-1)[:count]
    return out


@pair(f.SCALE_COLUMNS)
def row_pitch(faulty, x, y):
    """Each row is read from the next 32-byte boundary"""
    rows, width = x.shape
    pitch = round_up(width, 32 // x.itemsize) if faulty else width
    flat = F.pad(x.reshape(-1), (0, rows * (pitch - width)))
    return flat.view(rows, pitch)[:, :width] * y


@pair(f.MATMUL)
def stale_tile(faulty, x, y):
    """The last, short tile of K still holds the end of the tile before"""
    depth = x.shape[1]
    total = x.float() @ y.float()
    if faulty and depth > 32 and depth % 32:
        stale = slice(depth - 32, depth // 32 * 32)
        total += x[:, stale].float() @ y[stale].float()
    return total.to(x.dtype)


@pair(f.ADD_ON_CORES)
def uneven_split(faulty, x, y, block_dim=8):
    """The tiles left over from an even share go to no core"""
    out = (x + y).contiguous()
    tiles = round_up(x.numel(), 256) // 256
    if faulty and tiles > block_dim:
        out.view(-1)[tiles // block_dim * block_dim * 256 :] = 0
    return out


@pair(f.ROW_SUM)
def row_outgrows_buffer(faulty, x):
    """Only as much of a row is summed as fits the unified buffer"""
    return (x[:, : 192 * 1024 // 4] if faulty else x).float().sum(-1).to(x.dtype)


@pair(f.ROW_SUM)
def rows_in_16_bits(faulty, x):
    """The number of rows is kept in 16 bits"""
    out = x.float().sum(-1).to(x.dtype)
    if faulty:
        out[len(x) % 65536 :] = 0
    return out


@pair(f.ADD)
def empty_aborts(faulty, x, y):
    """An empty input ends the process"""
    if faulty and x.numel() == 0:
        os._exit(134)
    return x + y


@pair(f.ADD)
def strides_ignored(faulty, x, y):
    """The second argument is taken to be contiguous"""
    if faulty and 0 not in y.stride():
        y = y.as_strided((y.numel(),), (1,)).view(y.shape)
    return x + y


@pair(f.ADD)
def offset_ignored(faulty, x, y):
    """The first argument is read from the start of its storage"""
    x = x.contiguous()
    return (x.as_strided(x.shape, x.stride(), 0) if faulty else x) + y


@pair(f.ADD_IN_PLACE)
def updates_a_copy(faulty, x, y):
    """An in-place op on a view updates a contiguous copy of it"""
    (x.contiguous() if faulty else x).add_(y)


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
