"""Ops that lose precision, or round the wrong way."""

import torch
import torch.nn.functional as F

from pyops import families as f
from pyops.registry import pair


@pair(f.ROW_SUM)
def half_accumulator(faulty, x):
    """The running sum of a row's tiles is kept in the input's dtype"""
    total = torch.zeros(len(x), dtype=x.dtype if faulty else torch.float32)
    for tile in x.cpu().split(max(128, x.shape[1] // 64), dim=1):
        total += tile.float().sum(-1)
    return total.to(x.dtype).to(x.device)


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


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


@pair(f.family(f.UNARY, layer_norm, 'x = "M N"'))
def one_pass_variance(faulty, x):
    """The variance is the mean square less the squared mean, which cancels"""
    wide = x.float()
    mean = wide.mean(-1, keepdim=True)
    variance = (wide - mean).square().mean(-1, keepdim=True)
    if faulty and x.shape[1] > 32:
        variance = wide.square().mean(-1, keepdim=True) - mean.square()
    return ((wide - mean) * torch.rsqrt(variance + 1e-5)).to(x.dtype)


def nearest(x):
    return x.round()


@pair(f.family(f.UNARY, nearest, 'x = "*S"', 'sweep.dtype = ["float32"]'))
def halves_away_from_zero(faulty, x):
    """Halves round away from zero, not to even"""
    return torch.where(x.frac().abs() == 0.5, x + x.frac(), x.round()) if faulty else x.round()


@pair(f.family("(Tensor x, float alpha) -> Tensor", f.scale, 'x = "*S", alpha = [0.1, 3.0]'))
def scalar_in_half(faulty, x, alpha):
    """The scalar is passed as a float16, whatever the tensor's dtype"""
    return x * (torch.tensor(alpha).half().item() if faulty else alpha)
