"""Kernels that are right, with their one-line references. None may raise an alarm."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional as F


@dataclass(frozen=True)
class Kernel:
    # Each one's dimensions as letters, and after colons any dtype and range. "+" is for positive.
    arguments: str
    run: Callable[..., object]
    reference: Callable[..., object] | None = None  # the kernel itself, if it is ATen's
    atomic: bool = False  # as a suite's `nondeterministic`


def _last(function: Callable[..., object], **options: object) -> Kernel:
    return Kernel("MK", lambda x: function(x, dim=-1, **options))


ATEN = {
    **{name: Kernel("MK MK", getattr(torch, name)) for name in ("add", "sub", "mul", "div")},
    **{name: Kernel("MK MK", getattr(torch, name)) for name in ("maximum", "atan2", "hypot")},
    **{name: Kernel("MK", getattr(torch, name)) for name in ("exp", "expm1", "tanh", "erf")},
    **{name: Kernel("MK", getattr(torch, name)) for name in ("sin", "cos", "sigmoid", "round")},
    **{name: Kernel("+MK", getattr(torch, name)) for name in ("log", "log1p", "sqrt", "rsqrt")},
    **{name: Kernel("MK", getattr(F, name)) for name in ("gelu", "silu", "mish", "softplus")},
    **{name: Kernel("MK", getattr(F, name)) for name in ("elu", "leaky_relu", "hardswish")},
    **{name: _last(getattr(torch, name)) for name in ("sum", "mean", "amax", "argmax", "cumsum")},
    **{name: _last(getattr(torch, name)) for name in ("softmax", "log_softmax", "logsumexp")},
    "add with alpha": Kernel("MK MK", lambda x, y: torch.add(x, y, alpha=0.3)),
    "addcmul": Kernel("MK MK MK", torch.addcmul),
    "lerp": Kernel("MK MK MK", torch.lerp),
    "pow": Kernel("+MK", lambda x: x**1.7),
    "reciprocal": Kernel("MK", torch.reciprocal),
    "gelu by tanh": Kernel("MK", lambda x: F.gelu(x, approximate="tanh")),
    "sum of all": Kernel("MK", torch.sum),
    "sum of columns": Kernel("KM", lambda x: x.sum(0)),
    "var": _last(torch.var, correction=0),
    "std": _last(torch.std, correction=0),
    "vector_norm": _last(torch.linalg.vector_norm),
    "dot": Kernel("K K", torch.dot),
    "mv": Kernel("MK K", torch.mv),
    "mm": Kernel("MK KN", torch.mm),
    "bmm": Kernel("BMK BKN", torch.bmm),
    "addmm": Kernel("N MK KN", torch.addmm),
    "linear": Kernel("MK NK N", F.linear),
    "conv1d": Kernel("BMK NMB", lambda x, w: F.conv1d(x, w, padding=1)),
    "layer_norm": Kernel("MK K K", lambda x, w, b: F.layer_norm(x, w.shape, w, b)),
    "rms_norm": Kernel("MK K", lambda x, w: F.rms_norm(x, w.shape, w, eps=1e-6)),
    "group_norm": Kernel("MBK", lambda x: F.group_norm(x, 1)),
    "softmax of columns": Kernel("KM", lambda x: x.softmax(0)),
}

# The rest share no reduction and no transcendental with ATen. Like a vector core, they compute in
# float32 from sums, products and bit tricks.


def tiled_sum(x: torch.Tensor, lanes: int = 64) -> torch.Tensor:
    """Tile after tile into one accumulator for each lane, then a tree over the lanes."""
    total = torch.zeros(*x.shape[:-1], lanes)
    for tile in F.pad(x, (0, -x.shape[-1] % lanes)).split(lanes, -1):
        total += tile
    while total.shape[-1] > 1:
        total = total[..., ::2] + total[..., 1::2]
    return total


def fast_exp(x: torch.Tensor) -> torch.Tensor:
    """2^(x log2 e) by a polynomial, with subnormal results flushed to zero."""
    power = (x * math.log2(math.e)).clamp(-200, 200)
    whole = power.round()
    rest, series = (power - whole) * math.log(2), torch.ones_like(x)
    for term in range(5, 0, -1):
        series = 1 + series * rest / term
    result = (series.double() * 2.0 ** whole.double()).float()
    return torch.where(result < torch.finfo(torch.float32).tiny, 0, result)


def fast_rsqrt(x: torch.Tensor) -> torch.Tensor:
    """A guess from the exponent's bits, and two Newton steps."""
    guess = (0x5F3759DF - (x.view(torch.int32) >> 1)).view(torch.float32)
    for _ in range(2):
        guess = guess * (1.5 - 0.5 * x * guess * guess)
    return torch.where(x == math.inf, 0, torch.where(x == 0, math.inf, guess))


def _softmax(x: torch.Tensor) -> torch.Tensor:
    powers = fast_exp(x - x.amax(-1, keepdim=True))
    return powers * (1 / tiled_sum(powers))


def _layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    centred = x - tiled_sum(x) * (1 / x.shape[-1])
    return centred * fast_rsqrt(tiled_sum(centred * centred) / x.shape[-1] + 1e-5) * weight + bias


def _matmul(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    total = torch.zeros(x.shape[0], y.shape[1])
    for left, right in zip(x.split(16, 1), y.split(16, 0), strict=True):
        total += tiled_sum(left[:, None] * right.T, 16)[..., 0]
    return total


def _gelu(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + fast_exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _own(arguments: str, run: Callable[..., torch.Tensor], like: Callable[..., object]) -> Kernel:
    return Kernel(arguments, lambda *xs: run(*(x.float() for x in xs)).to(xs[0].dtype), like)


INDEPENDENT = {
    "tiled sum": _own("MK", lambda x: tiled_sum(x)[..., 0], ATEN["sum"].run),
    "running mean": _own(
        "+MK",
        lambda x: torch.from_numpy(x.numpy().cumsum(-1)[:, -1]) / x.shape[-1],
        ATEN["mean"].run,
    ),
    "running dot": _own(
        "K K", lambda x, y: torch.tensor((x * y).numpy().cumsum()[-1]), ATEN["dot"].run
    ),
    "tiled matmul": _own("MK KN", _matmul, torch.mm),
    "softmax": _own("MK", _softmax, ATEN["softmax"].run),
    "layer_norm": _own("MK K K", _layer_norm, ATEN["layer_norm"].run),
    "rms_norm": _own(
        "MK K",
        lambda x, w: x * fast_rsqrt(tiled_sum(x * x) / x.shape[-1] + 1e-6) * w,
        ATEN["rms_norm"].run,
    ),
    "tanh": _own("MK", lambda x: 1 - 2 / (fast_exp(2 * x) + 1), torch.tanh),
    "elu": _own("MK", lambda x: torch.where(x > 0, x, fast_exp(x) - 1), F.elu),
    "exp": _own("MK", fast_exp, torch.exp),
    "swiglu": _own("MK MK", lambda x, y: x / (1 + fast_exp(-x)) * y, lambda x, y: F.silu(x) * y),
    "gelu": _own("MK", _gelu, ATEN["gelu by tanh"].run),
    "norm": _own("MK", lambda x: 1 / fast_rsqrt(tiled_sum(x * x)[..., 0]), ATEN["vector_norm"].run),
}
