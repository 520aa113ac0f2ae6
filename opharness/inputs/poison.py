"""The bytes that memory holds before a call."""

import zlib
from dataclasses import dataclass

import torch

POISON = 0xFF  # NaN in every float dtype, and -1 in the signed integers
# NaN slips through a maximum or a comparison, so a second poison is a number: as a float of any
# width, these bytes are huge, hugely negative and ordinary.
SECOND_POISONS = (0x7B, 0xFB, 0x3C)


@dataclass(frozen=True)
class Fills:
    around_inputs: int = POISON
    allocated: int = POISON


def second_poison(tensors: list[torch.Tensor]) -> int:
    """It goes by the shapes, so that a sweep meets all of them and a rerun the same one."""
    shapes = repr([tuple(tensor.shape) for tensor in tensors])
    return SECOND_POISONS[zlib.crc32(shapes.encode()) % len(SECOND_POISONS)]


def made_of(values: torch.Tensor, byte: int) -> torch.Tensor:
    """Which elements consist of this byte alone."""
    if values.is_complex():
        return made_of(torch.view_as_real(values), byte).all(-1)
    word = int.from_bytes(bytes([byte]) * values.itemsize, "little", signed=True)
    return values.view(getattr(torch, f"int{8 * values.itemsize}")) == word
