"""Turns a CSV's rows into run folders, one for each night, so that they are part of the record."""

from collections import Counter
from datetime import timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

import pandas as pd

from opharness.history.store.digest import qualified
from opharness.history.store.files import json_lines
from opharness.history.store.index import Index, read_index
from opharness.history.store.records import RESULTS, RunInfo, run_id, store_run
from opharness.results import Clock, DeviceInfo, DeviceKind
from opharness.wording import with_progress

UNNAMED_DEVICE = "imported"
_SERIES_DAY = ["day", "full_op", "case", "device"]


def store_rows(
    reports: Path, rows: pd.DataFrame, source: str, device: str | None
) -> dict[Path, int]:
    """Adds the rows that the history lacks. Returns the new folders, with their counts."""
    index = read_index(reports)
    clocks = {entry.info.device.name: entry.info.device.clock for entry in index.entries}
    rows = rows.assign(
        device=device or rows["device"].replace("", UNNAMED_DEVICE),
        day=[date.date() for date in rows["date"]],
        full_op=rows["op"].map(qualified),
    )
    repeats = rows.groupby([name for name in rows if name != "time_us"], sort=False)["time_us"]
    rows = _unseen(repeats.median().reset_index().sort_values("date", kind="stable"), index)
    # A series' second timing of a day goes to the day's second run, and so on.
    rows = rows.assign(turn=rows.groupby([*_SERIES_DAY, "clock"]).cumcount())
    nights = rows.groupby(["day", "turn", "device", "clock", "commit"])
    added = {}
    for _, night in with_progress(list(nights), "Importing nights"):
        first, *_ = timings = list[Any](night.itertuples())
        info = _device(first.device, first.clock or clocks.get(first.device))
        content = json_lines(_record(row, info) for row in timings)
        # Runs are ordered by their start, so a day's second run must start later.
        started = first.date + timedelta(microseconds=first.turn)
        tag = blake2b(content + started.isoformat().encode(), digest_size=4).hexdigest()
        run = RunInfo(
            run_id(started, f"csv-{tag}"),
            started,
            info,
            "complete",
            first.commit or None,
            partial=True,
            imported_from=source,
        )
        added[store_run(reports, run, {RESULTS: content})] = len(night)
    return added


def _unseen(rows: pd.DataFrame, index: Index) -> pd.DataFrame:
    """A time that the history has twice for a series and day accounts for two such rows."""
    days, known = set(rows["day"]), Counter[tuple[object, ...]]()
    for entry in index.entries:
        if (day := entry.info.started.date()) in days:
            for series, time_us in entry.points[["series", "first_us"]].tolist():
                key = index.keys[series]
                known[day, qualified(key.op), key.case, key.device, time_us] += 1
    mark = [*_SERIES_DAY, "time_us"]
    recorded = [known[each] for each in rows[mark].itertuples(index=False, name=None)]
    return rows[rows.groupby(mark).cumcount() >= recorded]


def _device(name: str, clock: str | None) -> DeviceInfo:
    simulated = name.startswith("simulated") or clock == "model"
    kind: DeviceKind = "sim" if simulated else "cpu" if name == "cpu" else "npu"
    usual = {"sim": "model", "cpu": "wall", "npu": "device"}[kind]
    return DeviceInfo(kind, name, cast(Clock, clock or usual), 0, 0, 0, 0)


def _record(row: Any, device: DeviceInfo) -> dict[str, Any]:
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
