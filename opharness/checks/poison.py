"""The bytes that memory holds before a call."""

import zlib
from dataclasses import dataclass

import torch

POISON = 0xFF  # NaN in every float dtype, and -1 in the signed integers
# NaN slips through a maximum or a comparison, so a second poison is a number: as a float of any
# width, these bytes are huge, hugely negative and ordinary.
_SECOND_POISONS = (0x7B, 0xFB, 0x3C)


@dataclass(frozen=True)
class Fills:
    around_inputs: int = POISON
    allocated: int = POISON


def second_poison(tensors: list[torch.Tensor]) -> int:
    """It goes by the shapes, so that a sweep meets all of them and a rerun the same one."""
    shapes = repr([tuple(tensor.shape) for tensor in tensors])
    return _SECOND_POISONS[zlib.crc32(shapes.encode()) % len(_SECOND_POISONS)]


def made_of(values: torch.Tensor, byte: int) -> torch.Tensor:
    """Which elements consist of this byte alone."""
    raw = values.view(torch.uint8) if values.dtype == torch.bool else values
    flat = torch.empty(raw.numel(), dtype=raw.dtype)
    flat.view(raw.shape).copy_(raw)
    return (flat.view(torch.uint8) == byte).view(*raw.shape, raw.itemsize).all(-1)
