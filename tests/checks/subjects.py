"""Ops for the tests, loaded in the device process. Those before FAULTY are right, if unusual."""

import ctypes
import functools
import itertools
import os

import torch
from pyops import families
from pyops.registry import dense, raw

_library = torch.library.Library("subjects", "DEF")
_state = {}
UNARY, BINARY = "(Tensor x) -> Tensor", "(Tensor x, Tensor y) -> Tensor"


def op(schema):
    def register(kernel):
        _library.define(kernel.__name__ + schema)
        for key in ("CPU", "PrivateUse1"):
            _library.impl(kernel.__name__, kernel, key)
        return kernel

    return register


def twice(x):
    return x * 2


def same(x):
    return x


def row_sum(x):
    return x.sum(-1)


def select(mask, x):
    return torch.where(mask, x, 0)


def twice_into(x, out):
    return out.copy_(x * 2)


def twice_if_finite(x):
    return torch.where(x.isfinite(), x * 2, torch.nan)


def __getattr__(name):
    """`skewed_add` is the zoo's `add` 2% low, so that an op misses it by a little in every case."""
    if not name.startswith("skewed_"):
        raise AttributeError(name)
    reference = getattr(families, name.removeprefix("skewed_"))
    return functools.wraps(reference)(lambda *args, **named: reference(*args, **named) * 0.98)


def same_signs(actual, expected):
    return actual.sign() == expected.sign()


def refuses(x):
    raise ValueError("no such input")


@op(UNARY)
def thrice_in_float32(x):
    return x * (3 if x.dtype == torch.float32 else 2)


@op(UNARY)
def atomics(x):
    order = torch.randperm(x.shape[1], generator=_state.setdefault("order", torch.Generator()))
    return x.cpu()[:, order].float().sum(-1).to(x.dtype).to(x.device)


@op(UNARY)
def cached_workspace(x):
    key = (x.device, x.dtype)
    if key not in _state or len(_state[key]) < x.numel():
        _state[key] = torch.empty(x.numel(), dtype=x.dtype, device=x.device)
    staged = _state[key][: x.numel()].view(x.shape).copy_(x)
    return staged * _state.setdefault(("two", *key), x.new_full((), 2))


@op("(Tensor(a) x) -> Tensor(a)")
def view(x):
    return x.view(x.shape) if x.is_contiguous() else x[...]


@op(UNARY)
def picky(x):
    # The refusal comes while a temporary is alive, which is then freed with the error pending.
    return (x * 2) + (0 if x.is_contiguous() and x.numel() else int("contiguous only"))


@op(UNARY)
def grows_its_output(x):
    return torch.empty(1, dtype=x.dtype, device=x.device).resize_(x.shape).copy_(x * 2)


@op(UNARY)
def holds_the_last_few(x):
    _state["held"] = [*_state.get("held", [])[-99:], x]
    return x * 2


@op(UNARY)
def leaves_cycles(x):
    cycle = [x * 2]
    cycle.append(cycle)
    return cycle[0].clone()


@op("(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
def writes_out(x, *, out):
    return out.copy_(x * 2)


@op("(Tensor mask, Tensor x) -> Tensor")
def masked(mask, x):
    return torch.where(mask, x, 0)


@op(UNARY)
def noise(x):
    return torch.rand(x.shape).to(x.dtype).to(x.device)


@op(UNARY)
def seeded_by_the_host(x):
    return x + next(_state.setdefault("seed", itertools.count()))


@op(UNARY)
def from_pageable_memory(x):
    return x * torch.full((1,), 2.0).to(x.device, non_blocking=True)


@op(UNARY)
def ignores_a_refused_copy(x):
    factor, two = torch.empty(1, device=x.device), torch.full((1,), 2.0)
    runtime = ctypes.CDLL("libascendcl.so")
    runtime.aclrtSynchronizeStream(ctypes.c_void_p(torch.npu.current_stream().npu_stream))
    runtime.aclrtMemcpy(*map(ctypes.c_size_t, (factor.data_ptr(), 4, two.data_ptr(), 4, 1)))
    return x * factor


@op(UNARY)
def of_one_width(x):
    return x * 2


_library.impl("of_one_width", lambda x: x.new_empty(x.shape[0], int(x.shape[1])), "Meta")
_library.impl("writes_out", lambda x, *, out: out, "Meta")


def _largest_backward(ctx, grad):
    (x,) = ctx.saved_tensors
    return torch.zeros_like(x).scatter(-1, x.argmax(-1, keepdim=True), grad.unsqueeze(-1))


def row_max(x):
    return x.amax(-1)


@op(UNARY)
def largest(x):
    """Its gradient goes to the first of equal maxima, where the reference's is shared out."""
    return x.amax(-1)


torch.library.register_autograd(
    "subjects::largest",
    _largest_backward,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    lib=_library,
)


def nothing(x):
    return x * 0


@op(UNARY)
def always_zeros(x):
    return torch.zeros_like(x)


def lowest(x):
    return torch.full_like(x, -torch.inf)


@op(UNARY)
def always_lowest(x):
    return lowest(x)


def faint(x):
    return x.relu() / 4096


def with_small(x):
    return x * 2, x / 4096


@op("(Tensor x) -> (Tensor large, Tensor small)")
def two_scales(x):
    return with_small(x)


def nudge(x, by):
    x.add_(by)


@op("(Tensor(a!) x, float by) -> ()")
def nudges(x, by):
    nudge(x, by)


def lifted(x):
    return x / 4096 + 8


@op(UNARY)
def lifts(x):
    return lifted(x)


torch.library.register_autograd("subjects::lifts", lambda ctx, grad: grad / 4096, lib=_library)


def anything(actual, expected):
    return True


def same_nans(actual, expected):
    return actual.isnan() == expected.isnan()


def close(actual, expected):
    return torch.allclose(actual, expected, atol=1e-3)


@op(UNARY)
def wraps_picky(x):
    return torch.ops.subjects.picky(x)


def by_the_op(x):
    return torch.ops.subjects.picky(x)


def by_a_wrapper(x):
    return torch.ops.subjects.wraps_picky(x)


# FAULTY


@op("(Tensor x, str faults) -> Tensor")
def troubled(x, faults):
    out = dense(x)
    kept = x.numel() - ("unwritten" in faults)
    out.view(-1)[:kept] = (x * (3 if "wrong" in faults else 2)).reshape(-1)[:kept]
    if "stray" in faults:
        raw(out, 64, x.numel()).zero_()
    if "refuses" in faults:
        raise ValueError("not today")
    if "crashes" in faults:
        os.abort()
    return out


@op("(Tensor x, int extra) -> Tensor")
def overruns(x, extra):
    out = dense(x).copy_(x * 2)
    raw(out.view(-1).view(torch.uint8), extra, out.nbytes).zero_()
    return out


def twice_with(x, extra):
    return x * 2


@op(UNARY)
def skips_the_last(x):
    out = dense(x)
    out.view(-1)[:-1] = (x * 2).reshape(-1)[:-1]
    return out


@op(UNARY)
def copies_past_the_end(x):
    out = dense(x)
    raw(out, x.numel() + 64).copy_(raw(x.contiguous(), x.numel() + 64))
    return out


@op(UNARY)
def takes_views_for_dense(x):
    out = dense(x)
    raw(out).copy_(raw(x))
    return out


@op("(Tensor x, int block_dim=1) -> Tensor")
def by_cores(x, block_dim=1):
    return x * 2 + (block_dim == 3)


@op("(Tensor x, int on) -> Tensor")
def wrong_once(x, on):
    return x * 2 + (next(_state.setdefault(("calls", on), itertools.count(1))) == on)


@op(UNARY)
def leans(x):
    return (x.float() * 2.012).to(x.dtype)


@op("(Tensor self, Tensor other) -> Tensor")
def multiplies_roughly(self, other):
    return self * other * 1.02


@op("(Tensor self, Tensor other) -> Tensor")
def repeats_roughly(self, other):
    if self.numel() > other.numel():
        other = other.flatten().repeat(self.numel() // other.numel()).view(self.shape)
    return self * other * 1.02


@op(UNARY)
def reshapes_its_input(x):
    return x.unsqueeze_(0)[0] * 2


@op(UNARY)
def leaks_from_the_runtime(x):
    address = ctypes.c_void_p()
    ctypes.CDLL("libascendcl.so").aclrtMalloc(ctypes.byref(address), ctypes.c_size_t(1024), 0)
    return x * 2


@op("(Tensor x, int block_dim=1) -> Tensor")
def sums_in_half(x, block_dim=1):
    order = torch.randperm(x.shape[1], generator=_state.setdefault("order", torch.Generator()))
    return torch.from_numpy(x[:, order].numpy().cumsum(-1)[:, -1].copy())


@op(UNARY)
def right_on_nan(x):
    """Takes in a word that it has not written, which only the first poison leaves harmless."""
    return x * 2 + torch.empty(1, dtype=x.dtype).nan_to_num(0)
