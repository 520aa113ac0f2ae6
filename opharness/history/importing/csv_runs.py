"""Turns a CSV's rows into run folders, one for each night, so that they are part of the record."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

from opharness.history.importing.csv_table import Row
from opharness.history.progress import with_progress
from opharness.history.store.digest import SeriesKey, qualified
from opharness.history.store.files import json_lines
from opharness.history.store.index import Index, read_index
from opharness.history.store.records import RESULTS, RunInfo, run_id, store_run
from opharness.results import Clock, DeviceInfo

UNNAMED_DEVICE = "imported"


def store_rows(
    reports: Path, rows: Iterable[Row], source: str, device: str | None
) -> dict[Path, int]:
    """Adds the rows that the history lacks. Returns the new folders, with their counts."""
    index = read_index(reports)
    days: dict[date, list[Row]] = defaultdict(list)
    for row in rows:
        days[row.date.date()].append(row._replace(device=device or row.device or UNNAMED_DEVICE))
    clocks = {entry.info.device.name: entry.info.device.clock for entry in index.entries}
    added = {}
    for day in with_progress(sorted(days), "Importing nights"):
        for turn, night in _nights(_unseen(days[day], index, day)):
            first = night[0]
            info = _device(first.device, first.clock or clocks.get(first.device))
            content = json_lines(_record(row, info) for row in night)
            # Runs are ordered by their start, so a day's second run must start later.
            started = first.date + timedelta(microseconds=turn)
            tag = blake2b(content + started.isoformat().encode(), digest_size=4).hexdigest()
            run = RunInfo(
                id=run_id(started, f"csv-{tag}"),
                started=started,
                device=info,
                status="complete",
                commit=first.commit or None,
                partial=True,
                imported_from=source,
            )
            added[store_run(reports, run, {RESULTS: content})] = len(night)
    return added


def _unseen(rows: list[Row], index: Index, day: date) -> Iterator[Row]:
    """One day's rows in order of time, less those already recorded. Repeats become a median."""
    repeats = defaultdict(list)
    for row in rows:
        repeats[row[:3], row[4:]].append(row)
    known: Counter[tuple[str, str, str, float]] = Counter()
    for entry in index.entries:
        if entry.info.started.date() == day:
            keys: Iterable[SeriesKey] = map(index.keys.__getitem__, entry.points["series"].tolist())
            for key, time_us in zip(keys, entry.points["first_us"].tolist(), strict=True):
                known[qualified(key.op), key.case, key.device, time_us] += 1
    for row, *more in sorted(repeats.values(), key=lambda same: same[0].date):
        if more:
            row = row._replace(time_us=statistics.median(each.time_us for each in (row, *more)))
        mark = (qualified(row.op), row.case, row.device, row.time_us)
        if known.get(mark):
            known[mark] -= 1
        else:
            yield row


def _nights(rows: Iterable[Row]) -> Iterator[tuple[int, list[Row]]]:
    """A day's rows as runs: a series' second timing goes to the second run, and so on."""
    turns: Counter[tuple[str, ...]] = Counter()
    runs = defaultdict(list)
    for row in rows:
        series = (qualified(row.op), row.case, row.device, row.clock)
        runs[turns[series], row.device, row.clock, row.commit].append(row)
        turns[series] += 1
    return ((turn, night) for (turn, *_), night in runs.items())


def _device(name: str, clock: str | None) -> DeviceInfo:
    if name.startswith("simulated") or clock == "model":
        return DeviceInfo("sim", name, cast(Clock, clock or "model"), 0, 0, 0, 0)
    if name == "cpu":
        return DeviceInfo("cpu", name, cast(Clock, clock or "wall"), 0, 0, 0, 0)
    return DeviceInfo("npu", name, cast(Clock, clock or "device"), 0, 0, 0, 0)


def _record(row: Row, device: DeviceInfo) -> dict[str, Any]:
    return {
        "op": row.op,
        "case": row.case,
        "kind": "benchmark",
        "outcome": "passed",
        "findings": [],
        "dtype": "",
        "block_dim": None,
        "block_dim_effect": "unknown",
        "device": device.name,
        "simulated": device.simulated,
        "clock": device.clock,
        "card": row.card or None,
        "time_us": row.time_us,
    }
