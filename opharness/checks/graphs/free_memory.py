"""Takes the memory that torch's allocator has free, as a server's other tensors would."""

from typing import Any

import torch

from opharness.device.interface import Device

_LARGEST_SMALL = 1 << 20  # torch serves tensors up to this size from segments of their own
_PADDING = 32  # that torch_npu adds to each tensor
_MOST_BYTES = 1 << 28
_NO_POOL = (0, 0)


class FreeMemory:
    """It is set to zeros, which as a tiling do a card the least harm."""

    def __init__(self, device: Device, streams: list[Any]) -> None:
        api, self._taken = device.api, []
        for stream in streams:  # a block is reused only on the stream that it was made on
            handle = getattr(stream, f"{device.torch_device.type}_stream")
            with api.stream(stream):
                for size in _free_sizes(api, handle):
                    self._taken.append(torch.zeros(size, dtype=torch.uint8).to(device.torch_device))

    @property
    def overwritten(self) -> bool:
        return any(bool(one.cpu().any()) for one in self._taken)


def _free_sizes(api: Any, stream: int) -> list[int]:
    """The largest first, so that each tensor fits one block exactly."""
    sizes = []
    for segment in api.memory_snapshot():
        if (
            segment["stream"] != stream
            or tuple(segment.get("segment_pool_id", _NO_POOL)) != _NO_POOL
        ):
            continue
        for size in (one["size"] for one in segment["blocks"] if one["state"] == "inactive"):
            step = _LARGEST_SMALL if segment["segment_type"] == "small" else size
            sizes += [min(step, size - start) for start in range(0, size, step)]
    kept, total = [], 0
    for size in sorted(sizes):
        if (total := total + size) <= _MOST_BYTES:
            kept.append(size - _PADDING)
    return kept[::-1]
