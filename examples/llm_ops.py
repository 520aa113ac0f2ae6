"""LLM kernels that round where production kernels do, registered from Python for every device.

Matmuls take 16-bit operands and sum in float32, as a cube unit does.
"""

import torch
from torch import Tensor
from torch.library import custom_op

TILE = 256  # queries, and keys, in one block of attention
SPLIT = 512  # keys in one share of a decode
LOWEST = torch.finfo(torch.float32).min  # a maximum of -inf would give -inf - -inf


@custom_op("example::attention", mutates_args=[])
def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """Flash attention: one block of scores at a time, under a running maximum and sum."""
    if k.shape[1] == 0:
        return q.new_zeros(q.shape)
    out = q.new_empty(q.shape)
    position = torch.arange(max(q.shape[1], k.shape[1]), device=q.device)
    for first in range(0, q.shape[1], TILE):
        queries = q[:, first : first + TILE].float()
        last = first + queries.shape[1]
        peak = queries.new_full((*queries.shape[:2], 1), LOWEST)
        total, mixed = torch.zeros_like(peak), torch.zeros_like(queries)
        visible = min(last, k.shape[1]) if causal else k.shape[1]  # masked blocks are skipped
        for start in range(0, visible, TILE):
            keys = slice(start, min(start + TILE, visible))
            scores = queries @ k[:, keys].float().mT * q.shape[2] ** -0.5
            if causal and start == first:
                scores.masked_fill_(position[keys] > position[first:last, None], -torch.inf)
            new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
            weights, decay = (scores - new_peak).exp(), (peak - new_peak).exp()
            total = total * decay + weights.sum(-1, keepdim=True)
            mixed = mixed * decay + weights.to(q.dtype).float() @ v[:, keys].float()
            peak = new_peak
        out[:, first:last] = mixed / total
    return out


@custom_op("example::paged_decode", mutates_args=[])
def paged_decode(
    q: Tensor, key_cache: Tensor, value_cache: Tensor, block_table: Tensor, lengths: Tensor
) -> Tensor:
    """One query a sequence. Each share of its keys gives a 16-bit output, and these are merged."""
    out = q.new_empty(q.shape)
    page_size, kv_heads, width = key_cache.shape[1:]
    for row, length in enumerate(lengths.tolist()):
        pages = block_table[row, : -(-length // page_size)].long()
        keys, values = (
            cache.index_select(0, pages).flatten(0, 1)[:length].transpose(0, 1).float()
            for cache in (key_cache, value_cache)
        )
        queries = q[row].unflatten(0, (kv_heads, -1)).float()  # heads that share their keys
        shares = [
            _decode_share(queries @ some_keys.mT * width**-0.5, some_values, q.dtype)
            for some_keys, some_values in zip(
                keys.split(SPLIT, 1), values.split(SPLIT, 1), strict=True
            )
        ]
        partials, peaks, totals = map(torch.stack, zip(*shares, strict=True))
        weights = totals * (peaks - peaks.amax(0)).exp()
        out[row] = ((weights * partials.float()).sum(0) / weights.sum(0)).flatten(0, 1)
    return out


def _decode_share(scores: Tensor, values: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
    peak = scores.amax(-1, keepdim=True).clamp_min(LOWEST)
    weights = (scores - peak).exp()
    total = weights.sum(-1, keepdim=True)
    # The sum is under 1 only where every score is -inf, and such a share must add nothing.
    return (weights.to(dtype).float() @ values / total.clamp_min(1)).to(dtype), peak, total


@custom_op("example::rope", mutates_args=[])
def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Every product and sum is rounded to the tensor's dtype."""
    low, high = x.chunk(2, -1)
    cos, sin = cos.unsqueeze(1), sin.unsqueeze(1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


@custom_op("example::dynamic_quant", mutates_args=[])
def dynamic_quant(x: Tensor) -> tuple[Tensor, Tensor]:
    """Multiplies by a reciprocal, so a value near a half may round the other way."""
    peak = x.abs().amax(-1, keepdim=True).float()
    inverse = (127 / peak).masked_fill_(peak == 0, 0)
    return (x * inverse).round_().to(torch.int8), peak.squeeze(-1) * (1 / 127)


@custom_op("example::moe_routing", mutates_args=[])
def moe_routing(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Of tied experts, the last comes first."""
    shares = logits.float().softmax(-1)
    ranked, from_end = shares.flip(-1).sort(dim=-1, descending=True, stable=True)
    weights, experts = ranked[:, :k], logits.shape[1] - 1 - from_end[:, :k]
    return weights / weights.sum(-1, keepdim=True), experts.int()
