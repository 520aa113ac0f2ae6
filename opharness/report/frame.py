"""A run's results as one DataFrame, and as results.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

_TEXT = ("op", "case", "kind", "outcome", "dtype", "sizes", "block_dim", "block_dim_effect")
_TEXT_TOO = ("device", "clock", "cache", "card", "reason")
_FLAGS = ("simulated", "noisy", "launch_bound", "escapes_stream")
_COUNTS = ("blocks", "elements", "samples", "bytes_moved", "peak_memory_bytes")
_NUMBERS = (
    *("allowance_used", "time_us", "low_us", "high_us", "host_us", "baseline_us", "flops"),
    *("peak_bytes_per_s", "peak_flops_per_s", "duration_s"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def results_frame(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One row a record, in order. Absent text is "", and an absent number NaN."""
    texts = (*_TEXT, *_TEXT_TOO)
    raw = pd.DataFrame(records, columns=[*texts, *_FLAGS, *_COUNTS, *_NUMBERS], dtype=object)
    frame = pd.concat(
        [
            raw[list(texts)].where(raw[list(texts)].notna(), ""),
            raw[list(_FLAGS)].eq(True),
            raw[[*_COUNTS, *_NUMBERS]].astype(float),
        ],
        axis=1,
    )
    frame["block_dim"] = frame["block_dim"].map(str).astype(object)
    frame["findings"] = pd.Series([_messages(record) for record in records], dtype=object)
    seconds = frame["time_us"].where(frame["time_us"] > 0) / 1e6
    frame["bytes_per_s"] = frame["bytes_moved"] / seconds
    frame["flops_per_s"] = frame["flops"] / seconds
    frame["speed_up"] = frame["baseline_us"] / 1e6 / seconds
    return frame


def timed(frame: pd.DataFrame) -> pd.DataFrame:
    """The benchmarks that earned a time, with each one's standing among its size's blockDims."""
    rows = frame[(frame["outcome"] == "passed") & np.isfinite(frame["time_us"])].copy()
    # An imported record has no sizes, and must not be ranked against other cases.
    rows["size"] = rows["sizes"].where((rows["sizes"] != "") | rows["blocks"].notna(), rows["case"])
    peers = rows.groupby(["op", "device", "clock", "dtype", "size"], sort=False)
    rows["choices"] = peers["blocks"].transform("count")
    rows["fastest"] = peers["time_us"].rank(method="first") == 1
    rows["ties_fastest"] = rows["low_us"] <= peers["high_us"].transform("min")
    rows["slowest_us"] = peers["time_us"].transform("max")
    return rows


def as_csv(frame: pd.DataFrame, run_id: str) -> str:
    table = frame.astype(dict.fromkeys(_COUNTS, "Int64"))
    table.insert(0, "run", run_id)
    for column in ("run", *_TEXT, *_TEXT_TOO, "findings"):
        risky = {text for text in set(table[column]) if str(text).startswith(_FORMULA_STARTS)}
        if risky:  # a spreadsheet would run these
            table[column] = [f"'{text}" if text in risky else text for text in table[column]]
    # With the mark at the start, Excel reads the file as UTF-8.
    return "\ufeff" + table.to_csv(index=False, lineterminator="\r\n")


def _messages(record: dict[str, Any]) -> str:
    findings = record.get("findings")
    return "; ".join(f"{one['check']}: {one['message']}" for one in findings) if findings else ""
