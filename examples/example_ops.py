"""Ops with the signatures of real inference kernels, registered from Python for every device."""

from typing import Sequence  # noqa: UP035 - torch 2.5 infers a schema from no other spelling

import torch
from torch import Tensor
from torch.library import custom_op


@custom_op("example::scale_", mutates_args=["x"])
def scale_(x: Tensor, factor: float = 2.0) -> None:
    x.copy_(x.float() * factor)


@custom_op("example::add_rms_norm", mutates_args=[])
def add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    total = x.float() + residual.float()
    scale = torch.rsqrt(total.square().mean(-1, keepdim=True) + eps)
    return (total * scale * weight.float()).to(x.dtype), total.to(x.dtype)


@custom_op("example::linear", mutates_args=[])
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = x.float() @ weight.float().T
    return (product if bias is None else product + bias.float()).to(x.dtype)


@custom_op("example::sum_all", mutates_args=[])
def sum_all(xs: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    return torch.stack(xs).float().sum(0).to(dtype)


@custom_op("example::gather_rows", mutates_args=[])
def gather_rows(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids)


@custom_op("example::swiglu", mutates_args=[])
def swiglu(x: Tensor) -> Tensor:
    gate, up = x.float().chunk(2, -1)
    return (gate * torch.sigmoid(gate) * up).to(x.dtype)


@custom_op("example::dequantize", mutates_args=[])
def dequantize(q: Tensor, scale: Tensor) -> Tensor:
    return (q.float() * scale.unsqueeze(-1)).half()


@custom_op("example::write_kv_cache", mutates_args=["key_cache", "value_cache"])
def write_kv_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor
) -> None:
    tokens = (slots >= 0).nonzero().flatten()
    used = slots.index_select(0, tokens).long()
    page_size = key_cache.shape[1]
    for source, cache in ((key, key_cache), (value, value_cache)):
        cache[used // page_size, used % page_size] = source.index_select(0, tokens)


@custom_op("example::top_k", mutates_args=[])
def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, indices = x.sort(dim=-1, descending=True, stable=True)
    return values[..., :k].contiguous(), indices[..., :k].contiguous()


@custom_op("example::segment_sum", mutates_args=[])
def segment_sum(x: Tensor, offsets: Tensor) -> Tensor:
    rows = torch.arange(len(x), device=x.device)
    segment = torch.searchsorted(offsets[1:].contiguous(), rows, right=True)
    total = torch.zeros(len(offsets) - 1, x.shape[1], device=x.device)
    return total.index_add_(0, segment, x.float()).to(x.dtype)


@custom_op("example::softmax", mutates_args=[])
def softmax(x: Tensor, dim: int) -> Tensor:
    powers = (x.float() - x.float().amax(dim, keepdim=True)).exp()
    return (powers / powers.sum(dim, keepdim=True)).to(x.dtype)


@custom_op("example::expert_slots", mutates_args=[])
def expert_slots(experts: Tensor) -> Tensor:
    """Each token's row in its expert's buffer. Later tokens get theirs first."""
    ranked, order = experts.flip(0).sort(stable=True)
    slots = torch.arange(len(experts), device=experts.device) - torch.searchsorted(ranked, ranked)
    return torch.empty_like(slots).scatter_(0, order, slots).flip(0)
