"""Fused ops spelled out in steps, where torch's own spelling will not do."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opharness.compare.rounding.shadows import blocks

ATTENTION = "scaled_dot_product_flash_attention_for_cpu"
_SCORES = 1 << 22  # held at once: the fused kernel never holds them all


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    *outer, length, width = query.shape
    keys, group = key.shape[-2], query.shape[1] // key.shape[1]
    key, value = (one.repeat_interleave(group, 1) if group > 1 else one for one in (key, value))
    places = torch.arange(length).expand(*outer, length)
    output = query.new_empty((*outer, length, value.shape[-1]))
    for block in blocks((*outer, length), max(_SCORES // keys, 1)):
        scores = query[block] @ key[block[:2]].mT * (width**-0.5 if scale is None else scale)
        if attn_mask is not None:
            scores = scores + attn_mask.expand(*outer, length, keys)[block]
        if is_causal:
            scores = scores.masked_fill(torch.arange(keys) > places[block][..., None], -math.inf)
        output[block] = scores.softmax(-1) @ value[block[:2]]
    return output, query.new_zeros((*outer, length))  # the public function drops the second


def _var_mean(
    self: Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    mean = self.mean(dim, keepdim=True)
    squares = (self - mean).square().sum(dim, keepdim=keepdim)
    count = self.numel() / max(squares.numel(), 1) - (1 if correction is None else correction)
    return squares / max(count, 0), mean.view(squares.shape)


def _convolution(input: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> Tensor:
    result = torch.convolution(input, weight, None, *rest)
    return result + bias.view(-1, *[1] * (result.dim() - 2))


SPELLED: dict[str, Callable[..., Any]] = {
    ATTENTION: _attention,
    "convolution": _convolution,
    "dot": lambda left, right: (left[None] @ right[:, None]).view(()),
    "mv": lambda left, right: (left @ right[:, None]).squeeze(1),
    "var_mean": _var_mean,
    "var": lambda *args, **named: _var_mean(*args, **named)[0],
    "std": lambda *args, **named: _var_mean(*args, **named)[0].sqrt(),
}
