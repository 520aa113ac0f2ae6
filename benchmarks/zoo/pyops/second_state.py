"""The second batch, written once the checks found all of the first: memory, state and autograd."""

import itertools

import torch

from pyops import families as f
from pyops.registry import dense, pair, raw

_calls, _leaky_calls = itertools.count(1), itertools.count(1)
_state, _kept = {}, []


def biased(x, bias):
    return x if bias is None else x + bias


@pair(f.ADD)
def every_256th_call(faulty, x, y):
    """An 8-bit launch counter wraps, and that call does nothing"""
    return x * 0 if faulty and next(_calls) % 256 == 0 else x + y


@pair(f.ADD)
def broken_by_a_refusal(faulty, x, y):
    """Refusing a view leaves a flag set, which spoils the next call"""
    spoiled = _state.pop(("refused", faulty), False)
    if not y.is_contiguous():
        _state["refused", faulty] = faulty
        raise RuntimeError("y must be contiguous")
    return x - y if spoiled else x + y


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


@pair(f.ROW_SUM)
def workspace_never_grows(faulty, x):
    """A cached workspace keeps the size of the first call, and up to 100 more rows overrun it"""
    key = ("workspace", faulty, x.device)
    if key not in _state or len(x) > len(_state[key]) + 100 * faulty:
        _state[key] = torch.empty(len(x), device=x.device)
    raw(_state[key], len(x)).zero_()
    return x.float().sum(-1).to(x.dtype)


@pair(f.ADD)
def stray_flag(faulty, x, y):
    """A completion flag is stored 2 KiB after the output, with nothing written between"""
    out = dense(x).copy_(x + y)
    if faulty and x.numel():
        raw(out, 1, x.numel() + 2048 // x.itemsize).zero_()
    return out


@pair(f.ADD)
def borrows_an_input(faulty, x, y):
    """The first argument is negated in place, used, and restored"""
    if not faulty or not x.is_contiguous():
        return x + y
    raw(x).neg_()
    out = y - x
    raw(x).neg_()
    return out


@pair(f.ROW_SUM)
def masks_by_multiplying(faulty, x):
    """What lies after the input is loaded, and masked by multiplying with zero"""
    x = x.contiguous()
    out = x.float().sum(-1).to(x.dtype)
    if faulty and (extra := -x.numel() % (32 // x.itemsize)):
        raw(out)[-1] += (raw(x, extra, x.numel()) * 0).sum()
    return out


@pair(f.ADD)
def leaks_now_and_then(faulty, x, y):
    """One call in fifty keeps its workspace"""
    workspace = dense(x)
    if faulty and next(_leaky_calls) % 50 == 0:
        _kept.append(workspace)
    return x + y


@pair(f.ADD, needs_streams=True)
def never_joins(faulty, x, y):
    """The result is stored on another stream, which the caller's never waits for"""
    total = (x + y).contiguous()
    if x.is_cpu:
        return total
    if ("stream", x.device) not in _state:
        _state["stream", x.device] = torch.npu.Stream(x.device)
    own, callers = _state["stream", x.device], torch.npu.current_stream(x.device)
    out = dense(x)
    own.wait_stream(callers)
    with torch.npu.device(x.device), torch.npu.stream(own):
        for _ in range(8):  # work ahead of the store
            _state["scratch"] = total.clone()
        out.copy_(total)
    _state["total"] = total
    if not faulty:
        callers.wait_stream(own)
    return out


def copy_of(x):
    return x.clone()


@pair(f.family("(Tensor x) -> Tensor", copy_of, 'x = "*S"'), needs_streams=True)
def shared_staging_buffer(faulty, x):
    """All streams stage through one buffer"""
    x = x.contiguous()
    stream = None if faulty or x.is_cpu else torch.npu.current_stream(x.device)
    key = (x.shape, x.dtype, x.device, stream)
    if _state.get(("staging", faulty), (None,))[0] != key:
        _state["staging", faulty] = (key, dense(x))
    staging = _state["staging", faulty][1].copy_(x)
    return dense(x).copy_(staging)


@pair(f.ADD, needs_streams=True)
def constant_on_first_card(faulty, x, y):
    """A constant is made once, on whichever card comes first"""
    key = ("zero", faulty, None if faulty else x.device)
    zero = _state.setdefault(key, torch.zeros(1, device=x.device))
    return x + y + zero.to(x.dtype).view(())


def _slightly_high(faulty, grad, x, y):
    return grad * y * (1.002 if faulty else 1), grad * x


@pair(f.MULTIPLY, backward=_slightly_high)
def gradient_slightly_high(faulty, x, y):
    """One gradient is 0.2% too large"""
    return x * y


def _dense_gradient(faulty, grad, x, y):
    if faulty and 0 in grad.stride():
        grad = torch.zeros(grad.shape, dtype=grad.dtype, device=grad.device)
    return grad * y, grad * x


@pair(f.MULTIPLY, backward=_dense_gradient)
def expanded_gradient(faulty, x, y):
    """The backward mishandles the expanded gradient that sum() sends"""
    return x * y


def _second_alone(faulty, grad, x, y):
    return grad * y, grad * (y if faulty and not x.requires_grad else x)


@pair(f.MULTIPLY, backward=_second_alone)
def frozen_input(faulty, x, y):
    """The backward is wrong when only the second input needs a gradient"""
    return x * y


def _meta_squeezes(faulty, x):
    out = x.new_empty(x.shape)
    return out.squeeze(0) if faulty else out


@pair(f.SOFTMAX, meta=_meta_squeezes)
def meta_at_batch_one(faulty, x):
    """The Meta kernel drops a batch dimension of 1"""
    return x.float().softmax(-1).to(x.dtype)
