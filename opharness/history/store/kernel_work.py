"""What a run recorded of its kernels' work. Only a slowdown needs it, so the index has none."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from opharness.history.store.points import sound_pair
from opharness.history.store.records import REMEASUREMENTS, RESULTS, read_records, work_of
from opharness.results import Work


class KernelWork:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, op: str, case: str, time_us: float) -> Work | None:
        """The case may have had another name then, so its time tells too."""
        alike = [one for one in self._timings[op] if one.get("time_us") == time_us]
        found = max(alike, key=lambda one: one["case"] == case, default=None)
        return work_of(found or {})

    def change_in_pair(self, op: str, case: str) -> str:
        return self._pairs.get((op, case), "")

    @cached_property
    def _timings(self) -> dict[str, list[dict[str, Any]]]:
        by_op = defaultdict(list)
        for record in read_records(self._folder / RESULTS):
            if record and record.get("work"):
                by_op[record["op"]].append(record)
        return by_op

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], str]:
        records = filter(None, read_records(self._folder / REMEASUREMENTS))
        pairs = ((one, sound_pair(one["pair"])) for one in records if one.get("pair"))
        return {(one["op"], one["case"]): pair.what_changed for one, pair in pairs if pair}
