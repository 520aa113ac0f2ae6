import torch


def attention(q, k, v, causal):
    scores = q @ k.mT / q.shape[-1] ** 0.5
    if causal:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(future, -torch.inf)
    return scores.softmax(-1) @ v


def paged_decode(q, key_cache, value_cache, block_table, lengths):
    group = q.shape[1] // key_cache.shape[2]
    rows = []
    for query, pages, length in zip(q, block_table, lengths, strict=True):
        k, v = (
            cache[pages].flatten(0, 1)[:length].repeat_interleave(group, 1).transpose(0, 1)
            for cache in (key_cache, value_cache)
        )
        rows.append(attention(query[:, None], k, v, causal=False)[:, 0])
    return torch.stack(rows)


def rope(x, cos, sin):
    a, b = x.float().chunk(2, -1)
    cos, sin = cos.float()[:, None], sin.float()[:, None]
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def dynamic_quant(x):
    scale = x.float().abs().amax(-1) / 127
    return (x.float() / scale[:, None]).round().to(torch.int8), scale


def moe_routing(logits, k):
    weights, experts = logits.float().softmax(-1).topk(k)
    return weights / weights.sum(-1, keepdim=True), experts.int()
