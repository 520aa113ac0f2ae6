"""LLM kernels that round as production ones do, under each spelling of their reference.

SOUND ones may raise no alarm. FAULTY ones are the same kernels with one thing wrong.
"""

import math
from functools import partial

import numpy as np
import torch
from honest_kernels import Kernel
from torch.nn import functional as F


def widened(reference):
    """The same reference with `.float()` on its 16-bit inputs, and a cast back."""

    def run(*inputs):
        results = reference(*(x.float() if x.is_floating_point() else x for x in inputs))
        results = results if isinstance(results, tuple) else (results,)
        return tuple(y.to(inputs[0].dtype) if y.is_floating_point() else y for y in results)

    return run


def future(q, k):
    return torch.arange(k.shape[-2]) > torch.arange(q.shape[-2])[:, None]


def attention(q, k, v, causal=False):
    scores = q @ k.mT * q.shape[-1] ** -0.5
    return (scores.masked_fill(future(q, k), -math.inf) if causal else scores).softmax(-1) @ v


def attention_by_hand(q, k, v):
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    powers = (scores - scores.max(-1, keepdim=True).values).exp()
    return powers / powers.sum(-1, keepdim=True) @ v


def attention_in_numpy(q, k, v):
    scores = q.double().numpy() @ k.double().numpy().swapaxes(-1, -2) * q.shape[-1] ** -0.5
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    result = powers / powers.sum(-1, keepdims=True) @ v.double().numpy()
    return torch.from_numpy(result).to(q.dtype)


def sdpa(q, k, v, causal=False):
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]


def flash(q, k, v, causal=False, scale=1.0, drop=False, scales_first=False, adds_mask=False):
    """Weights, and each split's output, are rounded to the dtype. Masked splits are skipped."""
    scale, dtype = scale * q.shape[-1] ** -0.5, q.dtype
    left = (q.float() * scale).to(dtype).float() if scales_first else q.float()
    scores = left @ k.float().mT * (1 if scales_first else scale)
    if causal:
        mask = torch.where(future(q, k), -math.inf, 0)
        scores = scores + mask if adds_mask else scores.masked_fill(future(q, k), -math.inf)
    if drop:
        scores[0, -1, scores[0, -1].argsort()[scores.shape[-1] // 2]] = -math.inf
    peak = scores.amax(-1, keepdim=True)
    total, weights = 0, (scores - peak).exp()
    shares = weights.sum(-1, keepdim=True)
    step = max(64, k.shape[-2] // 4)
    for start in range(0, min(k.shape[-2], q.shape[-2] if causal else 1 << 62), step):
        part = weights[..., start : start + step]
        top = part.amax(-1, keepdim=True).clamp_min(1e-30)
        share = (part / top).sum(-1, keepdim=True).clamp_min(1e-30)
        output = (part / top).to(dtype).float() @ v[..., start : start + step, :].float() / share
        total = total + output.to(dtype).float() * (share * top / shares)
    return total.to(dtype)


def short_sums(x, y, tile=16):
    """A matmul whose accumulator has the inputs' dtype."""
    total = 0
    for left, right in zip(x.split(tile, -1), y.split(tile, -2), strict=True):
        total = total + (left.float() @ right.float()).to(x.dtype)
    return total


def rope(x, y, cos, sin):
    return torch.cat([x * cos - y * sin, y * cos + x * sin], -1)


def rope_at(x, y, positions, angles=torch.float32):
    steps = 10000 ** -(torch.arange(x.shape[-1]) / x.shape[-1])
    turn = (positions[:, None] * steps).to(angles)
    return rope(x, y, turn.cos().to(x.dtype), turn.sin().to(x.dtype))


def swiglu(gate, up):
    return F.silu(gate) * up


def add_norm(x, residual, weight):
    total = x + residual
    return total * (total.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight, total


def add_norm_fused(x, residual, weight):
    return F.rms_norm(x + residual, weight.shape, weight, 1e-6), x + residual


def add_norm_kernel(x, residual, weight, scale=1.0):
    total = x + residual
    inverse = (total.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()
    return (total.float() * inverse * scale).to(x.dtype) * weight, total


def w8a16(x, weight, scale):
    return x @ (weight.to(x.dtype) * scale)


def w8a16_scaled_after(x, weight, scale):
    return x @ weight.to(x.dtype) * scale


def w8a16_kernel(x, weight, scale):
    return (x.float() @ (weight.to(x.dtype) * scale).float()).to(x.dtype)


def add_rows(x, rows):
    return x.new_zeros(8, x.shape[1]).index_add(0, rows, x)


def atomic_rows(x, rows):
    total = x.new_zeros(8, x.shape[1])
    for row, values in zip(rows.flip(0), x.flip(0), strict=True):
        total[row] += values
    return total


def to_int8(x, rounding=torch.round):
    return rounding(x).clamp(-128, 127).to(torch.int8)


def half_away(x):
    return (x + 0.5 * x.sign()).trunc()


def quantise(x):
    scale = x.float().abs().amax(-1, keepdim=True) / 127
    return to_int8(x / scale), scale


def quantise_multiplying(x):
    peak = x.float().abs().amax(-1, keepdim=True)
    return to_int8(x.float() * 127 / peak), peak / 127


def quantise_kernel(x, rounding=torch.round, scale=1.0):
    peak = x.float().abs().amax(-1, keepdim=True)
    return to_int8(x.float() * (127 / peak.clamp_min(1e-30)), rounding), peak / 127 * scale


def quantise_fp8(x):
    scale = x.float().abs().amax(-1, keepdim=True) / 448
    return (x.float() / scale).to(torch.float8_e4m3fn), scale


def quantise_fp8_kernel(x):
    peak = x.float().abs().amax(-1, keepdim=True)
    return (x.float() * (448 / peak.clamp_min(1e-30))).to(torch.float8_e4m3fn), peak / 448


def last_first(x, k=None):
    """A top-k that takes the last of equal values first."""
    values, places = x.flip(-1).sort(dim=-1, descending=True, stable=True)
    return values[..., :k], x.shape[-1] - 1 - places[..., :k]


def route(logits, pick=torch.topk):
    weights, experts = pick(logits.softmax(-1), 4)
    return weights / weights.sum(-1, keepdim=True), experts


def route_kernel(logits, spoil=lambda weights, experts: (weights, experts)):
    experts = last_first(logits, 4)[1]
    weights = logits.float().softmax(-1).gather(-1, experts)
    return spoil((weights / weights.sum(-1, keepdim=True)).to(logits.dtype), experts)


def route_groups(logits, bias, pick=torch.topk):
    scores = logits.float().sigmoid()
    biased = scores + bias.float()
    groups = pick(pick(biased.unflatten(-1, (8, 8)), 2)[0].sum(-1), 3)[1]
    kept = torch.zeros(len(logits), 8, dtype=torch.bool).scatter(1, groups, True)
    experts = pick(biased.masked_fill(~kept.repeat_interleave(8, 1), -math.inf), 4)[1]
    weights = scores.gather(1, experts)
    return weights / (weights.sum(-1, keepdim=True) + 1e-20), experts.int()


def delta_rule(keys, values):
    """A recurrence, in which errors that were taken for independent would explode."""
    keys = F.normalize(keys.float(), dim=-1, eps=1e-6)
    state, outputs = keys.new_zeros(keys.shape[1], values.shape[1]), []
    for key, value in zip(keys[:96], values.float(), strict=False):
        state = 0.98 * state + 0.5 * key[:, None] * (value - key @ state)
        outputs.append(key @ state)
    return torch.stack(outputs).to(values.dtype)


def in_place_of_last(weights, experts, other):
    return weights, torch.cat([experts[:, :-1], other(experts)], 1)


def each(name, arguments, run, atomic=False, **references):
    return {
        f"{name}, {spelling}": Kernel(arguments, run, reference, atomic)
        for spelling, reference in references.items()
    }


def spelled(plain, **others):
    return {"plain": plain, "float": widened(plain), **others}


QKV, ROPE, NORM = "BMD BKD BKD", "MK MK MK:-1,1 MK:-1,1", "MK MK K"
W8, TURNED = "MK KN:int8 N:0.001,0.01", "KD KD K:int64:0,4095"
ATTENTION = spelled(attention, fused=sdpa, by_hand=widened(attention_by_hand))
CAUSAL = spelled(partial(attention, causal=True), fused=partial(sdpa, causal=True))
ADD_NORM = spelled(add_norm, fused=add_norm_fused)
W8A16 = spelled(w8a16, scaled_after=widened(w8a16_scaled_after))
QUANTISE = {"dividing": quantise, "multiplying": quantise_multiplying}
NORM_QUANTISE = {"float": lambda x, r, w: quantise(add_norm(x.float(), r.float(), w.float())[0])}
STATIC = {"float": lambda x, scale: to_int8(x.float() / scale.float())}
ROUTE = spelled(route)

SOUND = {
    **each("flash attention", QKV, flash, **ATTENTION, numpy=attention_in_numpy),
    **each(
        "flash attention on scaled queries", QKV, partial(flash, scales_first=True), **ATTENTION
    ),
    **each("torch's attention", QKV, sdpa, **ATTENTION),
    **each("causal attention", QKV, partial(flash, causal=True), **CAUSAL),
    **each("added mask", QKV, partial(flash, causal=True, adds_mask=True), **CAUSAL),
    **each("torch's causal attention", QKV, partial(sdpa, causal=True), **CAUSAL),
    **each("rope", ROPE, rope, **spelled(rope)),
    **each("rope at positions", TURNED, rope_at, **spelled(rope_at)),
    **each("swiglu", "MK MK", swiglu, **spelled(swiglu)),
    **each("add and norm", NORM, add_norm_kernel, **ADD_NORM),
    **each("w8a16", W8, w8a16_kernel, **W8A16),
    **each("w8a16 scaled after", W8, widened(w8a16_scaled_after), **W8A16),
    **each("atomic rows", "KM K:int64:0,7", atomic_rows, True, **spelled(add_rows)),
    **each("atomic split-k", "MK KN", partial(short_sums, tile=128), True, **spelled(torch.mm)),
    **each("quantise", "MK", quantise_kernel, **QUANTISE),
    **each("quantise to float8", "MK", quantise_fp8_kernel, dividing=quantise_fp8),
    **each(
        "norm and quantise",
        NORM,
        lambda *x: quantise_kernel(add_norm_kernel(*x)[0]),
        **NORM_QUANTISE,
    ),
    **each("static quantise", "MK K:0.01,2", lambda x, s: to_int8(x * (1 / s.float())), **STATIC),
    **each("top-k", "KD", partial(last_first, k=4), fused=lambda x: x.topk(4)),
    **each("argsort", "MK", lambda x: last_first(x)[1], fused=lambda x: x.argsort(descending=True)),
    **each(
        "argmax of logits",
        "MD KD",
        lambda x, w: (
            (x.float() @ w.float().T).bfloat16().argmax(-1)
            if x.dtype == torch.bfloat16
            else (x.float() @ w.float().T).argmax(-1)
        ),
        **spelled(lambda x, w: (x @ w.T).argmax(-1)),
    ),
    **each("routing", "KD", route_kernel, **ROUTE),
    **each("grouped routing", "KD D", partial(route_groups, pick=last_first), float=route_groups),
    **each("delta rule", "KD KD", delta_rule, float=delta_rule),
}

FAULTY = {
    **each("a key left out", QKV, partial(flash, drop=True), **ATTENTION),
    **each(
        "scores 2% high", QKV, partial(flash, scale=1.02), **ATTENTION, numpy=attention_in_numpy
    ),
    **each("attention 2% high", QKV, lambda *x: flash(*x) * 1.02, **ATTENTION),
    **each(
        "short sums of values",
        QKV,
        lambda q, k, v: short_sums((q.float() @ k.float().mT / 8).softmax(-1).to(q.dtype), v),
        **ATTENTION,
    ),
    **each("short sums", "MK KN", partial(short_sums, tile=128), **spelled(torch.mm)),
    **each(
        "short sums in w8a16", W8, lambda x, w, s: short_sums(x, w.to(x.dtype) * s, 64), **W8A16
    ),
    **each(
        "angles in bfloat16", TURNED, partial(rope_at, angles=torch.bfloat16), **spelled(rope_at)
    ),
    **each("norm 2% high", NORM, partial(add_norm_kernel, scale=1.02), **ADD_NORM),
    **each(
        "scale 2% high",
        NORM,
        lambda *x: quantise_kernel(add_norm_kernel(*x)[0], scale=1.02),
        **NORM_QUANTISE,
    ),
    **each("floor", "MK", partial(quantise_kernel, rounding=torch.floor), **QUANTISE),
    **each(
        "floor after a norm",
        NORM,
        lambda *x: quantise_kernel(add_norm_kernel(*x)[0], torch.floor),
        **NORM_QUANTISE,
    ),
    **each(
        "the second best",
        "KD",
        lambda x: tuple(one[:, [0, 1, 2, 4]] for one in last_first(x)),
        fused=lambda x: x.topk(4),
    ),
    **each(
        "an expert twice",
        "KD",
        partial(route_kernel, spoil=partial(in_place_of_last, other=lambda e: e[:, 2:3])),
        **ROUTE,
    ),
    **each(
        "weights of other experts",
        "KD",
        partial(route_kernel, spoil=lambda w, e: (w.flip(1), e)),
        **ROUTE,
    ),
    **each(
        "groups ignored",
        "KD D",
        lambda x, b: route_groups(x, b, lambda s, k: last_first(s, 8 if k == 3 else k)),
        float=route_groups,
    ),
    **each("delta rule 5% high", "KD KD", lambda *x: delta_rule(*x) * 1.05, float=delta_rule),
}
