"""What is queued ahead of a timed call: copies that keep the device busy, and a cache flush."""

import functools
from statistics import median

import torch

from opharness.device.interface import Device

MIB = 1 << 20
_HOST_CACHE_BYTES = 8 * MIB


def cache_bytes(device: Device) -> int:
    """The simulator's work runs on the host, whose cache is not the chip's."""
    size = max(device.info.l2_bytes, MIB)
    return min(size, _HOST_CACHE_BYTES) if device.info.simulated else size


class Scratch:
    """Device memory for one measurement, allocated only if used."""

    def __init__(self, device: Device) -> None:
        self._device = device

    @functools.cached_property
    def _buffer(self) -> torch.Tensor:
        # Twice the cache, as no cache replaces its lines in strict order.
        floats = 2 * cache_bytes(self._device) // 4
        return torch.zeros(floats, dtype=torch.float32, device=self._device.torch_device)

    @functools.cached_property
    def _halves(self) -> tuple[torch.Tensor, ...]:
        return self._buffer.chunk(2)

    def copy(self) -> None:
        self._halves[0].copy_(self._halves[1], non_blocking=True)

    def flush(self) -> None:
        if self._device.info.clock == "device":
            self._buffer.sum()  # reading leaves no dirty lines for the op to write back
        else:
            self.copy()

    @functools.cached_property
    def copy_us(self) -> float:
        times = []
        for _ in range(3):
            start, end = self._device.event(), self._device.event()
            self.copy()
            start.record()
            self.copy()
            end.record()
            self._device.synchronize()
            times.append(start.elapsed_time(end) * 1e3)
        return max(median(times), 1.0)


class Lead:
    """How much work to queue first, so that the host has launched before the device is ready."""

    _LONGEST_US = 50_000.0
    _MARGIN_US = 100.0  # torch_npu's task queue launches a little after the call returns

    def __init__(self, host_us: float) -> None:
        self._longest_us = max(self._LONGEST_US, 4 * host_us)
        self._kept_up = False
        self.length_us = self._shortest_us = 2 * host_us + self._MARGIN_US

    @property
    def abandoned(self) -> bool:
        """No lead was ever long enough: the op itself waits for the device."""
        return self.length_us == 0

    def accepts(self, kept_up: bool) -> bool:
        """Whether a sample counts, given whether the device was still busy when it was queued."""
        if self.abandoned:
            return True
        if kept_up:  # one stall of the host should not slow every later sample
            self._kept_up = True
            self.length_us = max(0.9 * self.length_us, self._shortest_us)
            return True
        if self.length_us < self._longest_us:
            self.length_us *= 2
            return False
        if not self._kept_up:
            self.length_us = 0
        return self._kept_up
