"""What the report and the summary both say, worked out once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from opharness.block_dims import Best, best_block_dims
from opharness.history import Verdict
from opharness.history.failure_groups import FailureGroup, group_failures, group_warnings
from opharness.history.store.records import RunInfo, from_record, read_info, read_results, work_of
from opharness.report.results_table import model_costs, results_frame, timed
from opharness.wording import MODELLED


@dataclass(frozen=True)
class Contents:
    info: RunInfo
    verdict: Verdict
    results: pd.DataFrame
    timings: pd.DataFrame
    failures: list[FailureGroup]
    warnings: list[FailureGroup]
    block_dims: list[Best]

    @property
    def caveat(self) -> str:
        return caveat(self.info.device.simulated, self.info.device.clock)

    @property
    def costs(self) -> pd.DataFrame:
        return model_costs(self.timings)

    @property
    def untimed_ops(self) -> list[str]:
        """Those with recorded calls that earned no time, so that `costs` lacks some."""
        recorded = self.results[self.results["calls"].notna()]
        return sorted(set(recorded[recorded["time_us"].isna()]["op"]))

    @property
    def counts(self) -> dict[str, int]:
        """Cases by outcome. Passed and failed are always there, and first."""
        found = self.results["outcome"].value_counts().items()
        return {"passed": 0, "failed": 0} | {str(name).replace("_", " "): n for name, n in found}


def caveat(simulated: bool, clock: str) -> str:
    if clock == "model":
        return f"simulated; {MODELLED}"
    return "simulated; timed by the host's wall clock" if simulated else ""


def read_contents(run: Path, verdict: Verdict) -> Contents:
    info = read_info(run)
    # A Result is costly to build, so only the records with something to say become one.
    records, telling = [], []
    for record in filter(None, read_results(run)):
        with suppress(ValueError):  # one damaged line costs only itself
            if record["outcome"] == "failed" or record.get("findings"):
                telling.append(from_record(record))
            records.append(record)
    results = results_frame(records)
    timings = timed(results)
    rows = zip(timings.index, timings["ships"], strict=True)
    works = [work_of(records[row]) if ships else None for row, ships in rows]
    timings["work"] = pd.Series(works, timings.index, object)
    groups = group_failures(telling), group_warnings(telling)
    return Contents(info, verdict, results, timings, *groups, block_dims_of(records))


def block_dims_of(records: Iterable[dict[str, Any]]) -> list[Best]:
    telling = [
        one for one in records if one["outcome"] in ("failed", "xfailed") or one.get("time_us")
    ]
    swept = {one["op"] for one in telling if one.get("block_dim")}
    results = []
    for record in (one for one in telling if one["op"] in swept):
        with suppress(ValueError):
            results.append(from_record(record))
    return best_block_dims(results)
