"""The memory that a call runs on, and the guard bands round it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

from opharness.inputs.placement import copy_to

BAND = 4096  # bytes, on each side of an allocation
KEPT_WATCHED = 16  # of the allocations that an op keeps between calls


@dataclass(frozen=True)
class Breach:
    """Bytes that were written outside an allocation."""

    address: int
    size: int
    before: int  # how far they reach from its start
    after: int  # and from its end


class Heap:
    """The stock allocator, with neither poison nor guards. Its subclasses add them."""

    poisons = False

    def upload(self, values: torch.Tensor, device: torch.device, fill: int) -> torch.Tensor:
        """A copy on the device, between bands of the byte `fill`."""
        return copy_to(values, device)

    def poisoning(self, op: str, fill: int) -> AbstractContextManager[object]:
        """While it lasts, what the op allocates starts full of the byte `fill`."""
        return nullcontext()

    def breaches(self) -> list[Breach]:
        """Those since the last look. The device must be idle."""
        return []


def band_byte(fill: int) -> int:
    """For the op's allocations. It is unlike the inputs', so a copy from band to band shows."""
    return fill ^ 1


def find_breach(address: int, size: int, byte: int, front: bytes, back: bytes) -> Breach | None:
    mark = bytes([byte])
    if front == back == mark * BAND:
        return None
    return Breach(address, size, len(front.lstrip(mark)), len(back.rstrip(mark)))
