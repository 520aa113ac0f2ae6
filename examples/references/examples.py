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


def expert_slots(experts):
    chosen = experts[:, None] == experts.unique()
    return chosen.cumsum(0)[chosen] - 1


def same_slots(actual, expected, inputs):
    """An expert's tokens may take its rows in any order, so long as each row is taken once."""
    for expert in inputs["experts"].unique():
        its = inputs["experts"] == expert
        assert torch.equal(actual[its].sort().values, expected[its]), "a row is shared or skipped"


def segment_sum(x, offsets):
    return torch.stack([x[start:end].sum(0) for start, end in pairwise(offsets.tolist())])


def segment_offsets(T, B, generator):
    """Where each of B segments starts among T rows, and where the last one ends."""
    cuts = torch.randint(T + 1, (B - 1,), generator=generator).sort().values
    return {"offsets": torch.cat([torch.tensor([0]), cuts, torch.tensor([T])])}
