"""The most device memory that one call holds at once, by torch's allocator."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MemoryUse:
    peak_bytes: int
    # An earlier launch drops its tensors from another thread, a little after the synchronise.
    # If anything was freed before the peak, it may have been those, and the peak reads too low.
    certain: bool


class MemoryWatch:
    def __init__(self, api: Any) -> None:
        self._api = api
        self._before = self._counters()
        api.reset_peak_memory_stats()

    def read(self) -> MemoryUse:
        after = self._counters()
        peak = max(after["peak"] - self._before["current"], 0)
        return MemoryUse(peak, peak == after["allocated"] - self._before["allocated"])

    def _counters(self) -> dict[str, int]:
        counters: dict[str, int] = self._api.memory_stats_as_nested_dict()["allocated_bytes"]["all"]
        return counters
