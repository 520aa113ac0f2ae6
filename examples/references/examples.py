from itertools import pairwise

import torch
from torch.nn import functional


def scale_(x, factor):
    x.mul_(factor)


def add_rms_norm(x, residual, weight, eps):
    total = x + residual
    return total / (total.square().mean(-1, keepdim=True) + eps).sqrt() * weight, total


def sum_all(xs, dtype):
    return sum(xs).to(dtype)


def gather_rows(table, ids):
    return table[ids]


def swiglu(x):
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def dequantize(q, scale):
    return (q.to(scale.dtype) * scale[:, None]).half()


def write_kv_cache(key, value, key_cache, value_cache, slots):
    real = slots >= 0
    key_cache.flatten(0, 1)[slots[real]] = key[real]
    value_cache.flatten(0, 1)[slots[real]] = value[real]


def top_k(x, k):
    return x.topk(k)


def same_top_k(actual, expected, inputs):
    """Tied values may come in any order, so indices are judged by what they point at."""
    values, indices = actual
    assert torch.equal(values.double(), expected[0].double()), "other values were chosen"
    assert torch.equal(inputs["x"].gather(-1, indices), values), "an index misses its value"
    assert indices.sort().values.diff().ne(0).all(), "an index is repeated"


def segment_sum(x, offsets):
    return torch.stack([x[start:end].sum(0) for start, end in pairwise(offsets.tolist())])


def segment_offsets(T, B, generator):
    """Where each of B segments starts among T rows, and where the last one ends."""
    cuts = torch.randint(T + 1, (B - 1,), generator=generator).sort().values
    return {"offsets": torch.cat([torch.tensor([0]), cuts, torch.tensor([T])])}
