"""Ops whose answer depends on the calls before."""

import torch

from pyops import families as f
from pyops.registry import pair

_tables, _plans, _weights, _state = {}, {}, {}, {}


@pair(f.ADD)
def first_call(faulty, x, y):
    """A constant is made on first use, and that call reads it too early"""
    key = (faulty, x.device)
    ready = key in _tables
    one = _tables.setdefault(key, torch.ones((), device=x.device))
    return (x + y) * (one if ready or not faulty else 0 * one).to(x.dtype)


@pair(f.SCALE)
def plan_lacks_scalar(faulty, x, alpha):
    """The last plan is reused if the shape and dtype match, whatever the scalar"""
    key = (x.shape, x.dtype, None if faulty else alpha)
    if _plans.get(faulty, (None,))[0] != key:
        _plans[faulty] = (key, alpha)
    return x * _plans[faulty][1]


@pair(f.SCALE_COLUMNS)
def weight_cached_by_tensor(faulty, x, y):
    """The widened weight is kept for as long as the same tensor comes"""
    if not faulty or _weights.get("of") is not y:
        _weights.update(of=y if faulty else None, wide=y.float().clone())
    return (x.float() * _weights["wide"]).to(x.dtype)


@pair(f.ADD)
def broken_by_a_refusal(faulty, x, y):
    """Refusing a view leaves a flag set, which spoils the next call"""
    spoiled = _state.pop(("refused", faulty), False)
    if not y.is_contiguous():
        _state["refused", faulty] = faulty
        raise RuntimeError("y must be contiguous")
    return x - y if spoiled else x + y


def biased(x, bias):
    return x if bias is None else x + bias


@pair(
    f.family(
        "(Tensor x, Tensor? bias) -> Tensor",
        biased,
        'x = "M N", bias = { shape = "N", optional = true }',
    )
)
def absent_bias_is_stale(faulty, x, bias):
    """With no bias, the one from the call before is used if it fits"""
    last = _state.get("bias") if faulty else None
    _state["bias"] = bias if faulty else None
    if bias is None and last is not None and (last.shape, last.dtype) == (x.shape[1:], x.dtype):
        bias = last if last.device == x.device else None
    return x.clone() if bias is None else x + bias
