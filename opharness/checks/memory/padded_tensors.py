"""Poison and guard bands with no allocator hook: for inputs, and for the op's `empty` tensors."""

import functools
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from opharness.checks.memory.heap import BAND, KEPT_WATCHED, Breach, Heap, band_byte, find_breach
from opharness.inputs import host_memory
from opharness.ops.hooks import InnerOps

_UNINITIALISED = {
    *("empty", "empty_like", "empty_strided", "empty_permuted"),
    *("new_empty", "new_empty_strided"),
}


@dataclass(frozen=True)
class _Padded:
    buffer: torch.Tensor  # bytes: a band, the tensor, a band
    band: int
    tensor: StorageWeakRef


# What outlives its call, such as a cached workspace, stays watched in later cases.
_kept: list[_Padded] = []


class PaddedTensors(Heap):
    poisons = True

    def __init__(self, device: torch.device, bands: bool) -> None:
        self._device = device
        self._bands = bands
        self._watched: list[_Padded] = []
        self._made_by_op: list[_Padded] = []

    def upload(self, values: torch.Tensor, device: torch.device, fill: int) -> torch.Tensor:
        if not self._bands or values.numel() == 0:
            return super().upload(values, device, fill)
        tensor = torch.empty(0, dtype=values.dtype, device=device)
        tensor.set_(self._storage(values.nbytes, None, fill), 0, values.shape, values.stride())
        return tensor.copy_(values)

    def poisoning(self, op: str, fill: int) -> AbstractContextManager[object]:
        return InnerOps(self._device, functools.partial(self._poison, fill))

    def breaches(self) -> list[Breach]:
        kept = [padded for padded in _kept if not padded.tensor.expired()]
        watched = self._watched + kept
        kept += (padded for padded in self._made_by_op if not padded.tensor.expired())
        _kept[:] = kept[:KEPT_WATCHED]
        self._watched, self._made_by_op = [], []
        return [breach for padded in watched if (breach := _inspect(padded))]

    def _poison(self, fill: int, name: str, result: Any) -> None:
        if name not in _UNINITIALISED or result.device != self._device or result.numel() == 0:
            return
        size = result.untyped_storage().nbytes()
        if self._bands:
            storage = self._storage(size, fill, band_byte(fill))
            self._made_by_op.append(self._watched[-1])
            result.set_(storage, 0, result.shape, result.stride())
        else:
            result.as_strided((size // result.itemsize,), (1,)).view(torch.uint8).fill_(fill)

    def _storage(self, size: int, fill: int | None, band: int) -> torch.UntypedStorage:
        if self._device.type == "cpu":
            buffer = host_memory.empty([size + 2 * BAND], torch.uint8)
        else:
            buffer = torch.empty(size + 2 * BAND, dtype=torch.uint8, device=self._device)
        buffer[:BAND] = buffer[-BAND:] = band
        if fill is not None:
            buffer[BAND:-BAND] = fill
        storage: torch.UntypedStorage = buffer.untyped_storage()[BAND : BAND + size]
        self._watched.append(_Padded(buffer, band, StorageWeakRef(storage)))
        return storage


def _inspect(padded: _Padded) -> Breach | None:
    buffer = padded.buffer
    front, back = (band.cpu().numpy().tobytes() for band in (buffer[:BAND], buffer[-BAND:]))
    breach = find_breach(buffer.data_ptr() + BAND, len(buffer) - 2 * BAND, padded.band, front, back)
    if breach:
        buffer[:BAND] = buffer[-BAND:] = padded.band  # or the next call would be blamed too
    return breach
