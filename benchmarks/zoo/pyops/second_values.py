"""The second batch, written once the checks found all of the first: faults of values and shapes."""

import torch
import torch.nn.functional as F

from pyops import families as f
from pyops.registry import pair

_UNARY, _BINARY = "(Tensor x) -> Tensor", "(Tensor x, Tensor y) -> Tensor"


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


def cumulative_sum(x):
    return x.cumsum(-1)


def nearest(x):
    return x.round()


def halve(x):
    return x.div(2, rounding_mode="floor")


def greater(x, y):
    return x > y


def add_rows(table, rows, values):
    return table.index_add(0, rows, values)


def sum_and_max(x):
    return x.sum(-1), x.amax(-1)


def double_each(tensors):
    return [tensor * 2 for tensor in tensors]


@pair(f.ADD)
def full_last_tile(faulty, x, y):
    """A last tile that is exactly full has a remainder of 0, and is skipped"""
    out = (x + y).contiguous()
    if faulty and x.numel() > 16384 and x.numel() % 16384 == 0:
        out.view(-1)[-16384:] = 0
    return out


@pair(f.MATMUL)
def square_taken_for_transposed(faulty, x, y):
    """Whether the weight is transposed is guessed from its shape"""
    guessed = faulty and y.shape[1] == x.shape[1] and y.shape[1] > 16
    return (x.float() @ (y.t() if guessed else y).float()).to(x.dtype)


@pair(f.ADD)
def fourth_dimension(faulty, x, y):
    """Only three dimensions are walked"""
    return x + (y[:1] if faulty and y.dim() > 3 else y)


@pair(f.ADD)
def both_transposed(faulty, x, y):
    """Inputs with equal, dense strides are read flat into a contiguous output"""
    if faulty and x.dim() == 2 and x.t().is_contiguous() and y.t().is_contiguous():
        return (x + y).t().reshape(x.shape)
    return x + y


@pair(f.SOFTMAX)
def masked_first_tile(faulty, x):
    """An online softmax takes exp(-inf + inf) when a row's first tile is all masked"""
    out = x.float().softmax(-1)
    if faulty:
        out = torch.where(x[:, :16].amax(-1, keepdim=True) == -torch.inf, torch.nan, out)
    return out.to(x.dtype)


@pair(f.family(_UNARY, layer_norm, 'x = "M N"'))
def one_pass_variance(faulty, x):
    """The variance is the mean square less the squared mean, which cancels"""
    wide = x.float()
    mean = wide.mean(-1, keepdim=True)
    variance = (wide - mean).square().mean(-1, keepdim=True)
    if faulty and x.shape[1] > 32:
        variance = wide.square().mean(-1, keepdim=True) - mean.square()
    return ((wide - mean) * torch.rsqrt(variance + 1e-5)).to(x.dtype)


@pair(f.family(_UNARY, f.relu, 'x = "*S"', 'sweep.dtype = ["bfloat16"]'))
def bfloat16_through_half(faulty, x):
    """bfloat16 is held to float16's largest value"""
    return (torch.where(x.isfinite(), x.clamp(max=65504), x) if faulty else x).relu()


@pair(f.MULTIPLY)
def saturates(faulty, x, y):
    """An overflow gives the largest number, not infinity"""
    largest = torch.finfo(x.dtype).max
    return (x * y).clamp(-largest, largest) if faulty else x * y


@pair(f.family(_UNARY, nearest, 'x = "*S"', 'sweep.dtype = ["float32"]'))
def halves_away_from_zero(faulty, x):
    """Halves round away from zero, not to even"""
    return torch.where(x.frac().abs() == 0.5, x + x.frac(), x.round()) if faulty else x.round()


@pair(f.family(_UNARY, halve, 'x = "*S"', 'sweep.dtype = ["int64"]'))
def least_integer(faulty, x):
    """The magnitude of the most negative integer overflows"""
    return torch.where(x < 0, -((x.abs() + 1) >> 1), x >> 1) if faulty else x >> 1


@pair(f.family(_BINARY, greater, 'x = "*S", y = "*S"'))
def true_is_255(faulty, x, y):
    """A true result is stored as the byte 255"""
    return ((x > y).to(torch.uint8) * 255).view(torch.bool) if faulty else x > y


@pair(f.family("(Tensor x, float alpha) -> Tensor", f.scale, 'x = "*S", alpha = [0.1, 3.0]'))
def scalar_in_half(faulty, x, alpha):
    """The scalar is passed as a float16, whatever the tensor's dtype"""
    return x * (torch.tensor(alpha).half().item() if faulty else alpha)


@pair(f.family(_UNARY, cumulative_sum, 'x = "M N"', 'sweep.dtype = ["float32"]'))
def carry_of_one_tile(faulty, x):
    """Only the last tile's sum is carried, not the running total"""
    out = x.cumsum(-1)
    if faulty and x.shape[1] > 16384:
        out[:, 16384:] -= x[:, :8192].sum(-1, keepdim=True)
    return out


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


@pair(f.family("(Tensor x) -> (Tensor, Tensor)", sum_and_max, 'x = "M N"'))
def last_column_skipped(faulty, x):
    """The second output overlooks the last element of a long row"""
    seen = x[:, :-1] if faulty and x.shape[1] > 4096 else x
    return x.float().sum(-1).to(x.dtype), seen.amax(-1)


@pair(f.family("(Tensor[] tensors) -> Tensor[]", double_each, 'tensors = "*S"'))
def list_shares_a_result(faulty, tensors):
    """From the third tensor on, results go to one buffer"""
    results = [tensor * 2 for tensor in tensors]
    return results[:2] + [results[-1]] * len(results[2:]) if faulty else results


@pair(f.RMS_NORM)
def all_zero_row(faulty, x):
    """A row of zeros takes a short cut that gives ones"""
    wide = x.float()
    out = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
    if faulty and x.shape[1] > 8:
        out = torch.where((x == 0).all(-1, keepdim=True), 1, out)
    return out.to(x.dtype)
