"""Ops that are wrong at some sizes or blockDims only."""

import os

import torch
import torch.nn.functional as F

from pyops import families as f
from pyops.registry import dense, pair, round_up


@pair(f.ADD)
def dropped_tail(faulty, x, y):
    """What follows the last whole 32 bytes is not written"""
    out, block = dense(x), 32 // x.itemsize
    count = x.numel() // block * block if faulty else x.numel()
    out.view(-1)[:count] = (x + y).reshape(-1)[:count]
    return out


@pair(f.ADD)
def full_last_tile(faulty, x, y):
    """A last tile that is exactly full has a remainder of 0, and is skipped"""
    out = (x + y).contiguous()
    if faulty and x.numel() > 16384 and x.numel() % 16384 == 0:
        out.view(-1)[-16384:] = 0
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


def cumulative_sum(x):
    return x.cumsum(-1)


@pair(f.family(f.UNARY, cumulative_sum, 'x = "M N"', 'sweep.dtype = ["float32"]'))
def carry_of_one_tile(faulty, x):
    """Only the last tile's sum is carried, not the running total"""
    out = x.cumsum(-1)
    if faulty and x.shape[1] > 16384:
        out[:, 16384:] -= x[:, :8192].sum(-1, keepdim=True)
    return out


def sum_and_max(x):
    return x.sum(-1), x.amax(-1)


@pair(f.family("(Tensor x) -> (Tensor, Tensor)", sum_and_max, 'x = "M N"'))
def last_column_skipped(faulty, x):
    """The second output overlooks the last element of a long row"""
    seen = x[:, :-1] if faulty and x.shape[1] > 4096 else x
    return x.float().sum(-1).to(x.dtype), seen.amax(-1)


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


@pair(f.MATMUL)
def square_taken_for_transposed(faulty, x, y):
    """Whether the weight is transposed is guessed from its shape"""
    guessed = faulty and y.shape[1] == x.shape[1] and y.shape[1] > 16
    return (x.float() @ (y.t() if guessed else y).float()).to(x.dtype)


@pair(f.ADD)
def fourth_dimension(faulty, x, y):
    """Only three dimensions are walked"""
    return x + (y[:1] if faulty and y.dim() > 3 else y)


def rotate(x, weight, is_neox):
    if is_neox:
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    else:
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    return turned if weight is None else turned * weight


ROTATE = f.family(
    "(Tensor x, Tensor? weight, bool is_neox) -> Tensor",
    rotate,
    'x = "T heads D", weight = { shape = "D", optional = true }, is_neox = [true, false]',
    'sweep = { dtype = ["float16"], heads = [1, 2], D = [16, 32] }',
)


@pair(ROTATE)
def large_batch_path(faulty, x, weight, is_neox):
    """The large-batch path for interleaved pairs, small heads and a weight takes them for halves"""
    fast = len(x) >= 10_000 and x.shape[1:] == (2, 16) and weight is not None
    return rotate(x, weight, is_neox or (faulty and fast))
