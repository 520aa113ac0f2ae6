"""A run's results as one DataFrame, and as results.csv."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any, get_type_hints

import numpy as np
import pandas as pd

from opharness.results import Result, Timing

_SIZE_KEY = ["op", "device", "clock", "dtype", "size"]  # equal for cases unlike only in blockDim
_TYPES = get_type_hints(Result) | get_type_hints(Timing)  # of the fields of a record
del _TYPES["timing"], _TYPES["findings"], _TYPES["pair"], _TYPES["work"]
_COUNTS = {name for name, kind in _TYPES.items() if kind in (int, int | None)}
_FORMULA_STARTS = ("=", "+", "-", "@")  # a spreadsheet would run such a cell


def results_frame(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One row a record, in order. Absent text is "", and an absent number NaN."""
    raw = pd.DataFrame(records, columns=list(_TYPES), dtype=object)
    frame = pd.DataFrame({name: _column(raw[name], kind) for name, kind in _TYPES.items()})
    frame["findings"] = pd.Series([_messages(record) for record in records], dtype=object)
    seconds = frame["time_us"].where(frame["time_us"] > 0) / 1e6
    frame["bytes_per_s"] = frame["bytes_moved"] / seconds
    frame["flops_per_s"] = frame["flops"] / seconds
    frame["speed_up"] = frame["baseline_us"] / 1e6 / seconds
    return frame


def timed(frame: pd.DataFrame) -> pd.DataFrame:
    """The benchmarks that earned a time, with each one's standing among its size's blockDims."""
    rows = frame[
        (frame["outcome"] == "passed") & frame["time_us"].between(0, math.inf, "left")
    ].copy()
    # An imported record has no sizes, and must not be ranked against other cases.
    rows["size"] = rows["sizes"].where((rows["sizes"] != "") | rows["blocks"].notna(), rows["case"])
    rows.loc[rows["time_us"] == 0, "blocks"] = math.nan  # no kernel ran
    peers = rows.groupby(_SIZE_KEY, sort=False)
    rows["choices"] = peers["blocks"].transform("count")  # the op's own choice has no number
    by_speed = rows.sort_values(["time_us", "blocks"])  # of equals, the fewest blocks
    rows["fastest"] = ~by_speed.duplicated(_SIZE_KEY)
    own_first = by_speed.sort_values("block_dim", key=lambda given: given != "", kind="stable")
    rows["ships"] = ~own_first.duplicated(_SIZE_KEY)  # the op's own choice, or else the fastest
    return rows


def model_costs(timings: pd.DataFrame) -> pd.DataFrame:
    """For each op with recorded calls: their time in all, costliest first."""
    rows = timings[timings["calls"].notna()]
    calls = rows["calls"] + rows["similar_calls"].fillna(0)
    parts = {"calls": calls, "exact": rows["calls"], "time_us": calls * rows["time_us"]}
    costs = pd.DataFrame(parts).groupby(rows["op"]).sum().reset_index()
    costs["share"] = costs["time_us"] / costs["time_us"].sum()
    return costs.sort_values("time_us", ascending=False, kind="stable")


def as_csv(frame: pd.DataFrame, run_id: str) -> str:
    # DataFrame.to_csv takes several times as long over columns that are mostly empty.
    table = frame.assign(run=run_id)[["run", *frame.columns]]
    text = io.StringIO()
    text.write("\ufeff")  # or Excel does not read the file as UTF-8
    writer = csv.writer(text)
    writer.writerow(table.columns)
    writer.writerows(zip(*(_cells(table[name]) for name in table.columns), strict=True))
    return text.getvalue()


def _cells(column: "pd.Series[Any]") -> list[Any]:
    if column.dtype == float:
        cells = np.full(len(column), "", dtype=object)
        known = np.isfinite(column.to_numpy())
        cells[known] = column[known].astype(int if column.name in _COUNTS else float).tolist()
        return list(cells.tolist())
    values = column.tolist()
    formulas = {text for text in set(values) if as_text(str(text)) != str(text)}
    return [as_text(text) if text in formulas else text for text in values] if formulas else values


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _messages(record: dict[str, Any]) -> str:
    findings = record.get("findings")
    return "; ".join(f"{one['check']}: {one['message']}" for one in findings) if findings else ""


def _column(raw: "pd.Series[Any]", kind: object) -> "pd.Series[Any]":
    if kind in (bool, bool | None):
        return raw.eq(True)
    if kind in (int, float, int | None, float | None):  # an edited record costs only its own cell
        return pd.to_numeric(raw, errors="coerce").astype(float)
    return pd.Series(list(map(str, raw.to_numpy(na_value="").tolist())), dtype=object)
