"""Boils a run folder down to what the verdict needs."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opharness.history.store.files import is_torn
from opharness.history.store.points import (
    LARGEST,
    POINT,
    Rows,
    Unfit,
    hashed,
    is_timed,
    measured,
    number,
    paired,
    sound_pair,
    source,
)
from opharness.history.store.records import (
    REMEASUREMENTS,
    RESULTS,
    RunInfo,
    damaged,
    read_info,
    read_records,
    read_results,
)
from opharness.history.store.standings import NAME, REMEMBERED, Standings, standing, told_apart
from opharness.metrics import Metric, Rule, rule
from opharness.results import Pair
from opharness.wording import counted

VERSION = 8  # raise it with any change to what a digest holds, so that the index is made again
CHECK = np.dtype([("case", "<i8"), ("op", "<i4"), ("allowance", "<f4"), ("failed", "?")])
_IN_ORDER = itemgetter(*POINT.names or ())
_OF_A_WORKLOAD = ("dtype", "block_dim", "sizes")


class SeriesKey(NamedTuple):
    """A benchmark case on one kind of device."""

    op: str
    case: str
    device: str
    clock: str
    simulated: bool = False
    metric: Metric = "time"

    @property
    def rule(self) -> Rule:
        return rule(self.metric, self.simulated)


@dataclass(frozen=True)
class Header:
    info: RunInfo
    ops: tuple[str, ...]  # those with a result of any outcome
    cards: tuple[str | None, ...]
    results: int
    damage: tuple[tuple[str, str], ...]  # each file's name, and what is wrong with it
    paired_with: tuple[str, ...] = ("",)  # commits
    is_experiment: bool = False  # what it tested is in no commit, or in a pull request's

    def faults(self, folder: Path) -> list[str]:
        return [damaged(folder / name, cause) for name, cause in self.damage]


@dataclass(frozen=True)
class Entry:
    """As much of a digest as the index keeps."""

    header: Header
    points: Rows
    checks: Rows | None  # read only where asked for, since sweeps can be large
    standings: Mapping[str, Standings]  # by op
    folder: Path

    @property
    def info(self) -> RunInfo:
        return self.header.info

    @property
    def whole(self) -> bool:
        return self.info.whole and not self.header.damage

    def covers(self, op: str) -> bool:
        return self.info.covers(op) and not self.header.damage


@dataclass(frozen=True)
class Digest(Entry):
    checks: Rows
    series: tuple[SeriesKey, ...]  # one for each point
    cases: tuple[str, ...]  # one for each check: those that passed or failed
    reasons: Mapping[tuple[str, str], str]  # by op and case, for one that was not run or judged
    unpaired: Mapping[tuple[str, str], Pair]  # those with a trouble


def qualified(op: str) -> str:
    return op if ":" in op else f"npu::{op}"


@lru_cache(maxsize=REMEMBERED)
def series_id(key: SeriesKey) -> int:
    """One for all of a case's metrics. A CSV's `my_add` is the same op as `npu::my_add`."""
    return hashed(json.dumps(key._replace(op=qualified(key.op), metric="time")))


def digest(folder: Path) -> Digest:
    info = read_info(folder)
    repeats = list(read_records(folder / REMEASUREMENTS))
    again, pairs, torn = defaultdict(list), {}, repeats.count(None)
    for record in filter(None, repeats):
        if record.get("pair") is None:
            again[record["op"], record["case"]].append(record)
        elif pair := sound_pair(record["pair"]):
            pairs[record["op"], record["case"]] = pair
        else:
            torn += 1
    commits = ("", *sorted({one.commit for one in pairs.values()}))
    reasons = {key: str(lines[-1].get("reason", "")) for key, lines in again.items()}
    ops: dict[str, int] = {}
    cards: dict[str | None, int] = {}
    standings: dict[str, Standings] = defaultdict(dict)
    points, checks, failing = {}, {}, set()
    count = unreadable = 0
    for line in read_results(folder):
        if line is None:
            unreadable += 1
            continue
        count += 1
        op, case, timed = line["op"], line["case"], is_timed(line)
        place = ops.setdefault(op, len(ops))
        if line["outcome"] == "failed":
            failing.add(op)
        if line.get("reason"):
            reasons[op, case] = str(line["reason"])
        if not info.imported_from:
            standings[op][case] = standing(line, timed)
        if line["outcome"] in ("passed", "failed") and not info.imported_from:
            allowance = min(number(line.get("allowance_used")), LARGEST)
            if (failed := line["outcome"] == "failed") or (op, case) not in checks:
                checks[op, case] = (hashed(f"{op}\0{case}"), place, allowance, failed)
        if timed:
            key = SeriesKey(op, case, line["device"], line["clock"], line["simulated"])
            point = measured(line, again.get((op, case), []), cards)
            point["series"] = series_id(key)
            point["workload"] = _workload(key, *(str(line.get(name)) for name in _OF_A_WORKLOAD))
            point["threshold"] = math.nan if info.imported_from else info.threshold(op, case)
            points[key] = point | source(info, line) | paired(pairs.get((op, case)), commits)
    for key, point in points.items():
        point["unfit"] |= Unfit.FAILED * (key.op in failing)
    rows = np.array(list(map(_IN_ORDER, points.values())), POINT)
    edited = (rows["unfit"] & Unfit.UNCOMMITTED).any() if len(rows) else info.dirty
    is_experiment = bool(edited or info.settings.get("against"))
    damage = (
        *_damage(info, folder / RESULTS, count, unreadable, info.planned),
        *_damage(info, folder / REMEASUREMENTS, len(repeats) - torn, torn, info.remeasured),
    )
    return Digest(
        Header(info, tuple(ops), tuple(cards), count, damage, commits, is_experiment),
        rows,
        np.array(list(checks.values()), CHECK),
        {op: told_apart(cases) for op, cases in standings.items()},
        folder,
        tuple(points),
        tuple(case for _, case in checks),
        reasons,
        {key: one for key, one in pairs.items() if one.trouble},
    )


def _damage(
    info: RunInfo, path: Path, count: int, unreadable: int, expected: int | None
) -> Iterator[tuple[str, str]]:
    """A killed run's files may end anywhere. Any other's hold all that its run.json says."""
    ended = info.status == "complete" or (info.status == "interrupted" and not info.parts)
    if unreadable:
        yield path.name, f"{counted(unreadable, 'line')} cannot be read"
    elif ended and count < (expected or 0):
        yield path.name, f"it has {count:,} of its {expected:,} results"
    elif ended and (is_torn(path) if path.exists() else expected is None):
        yield path.name, "it is cut short"


@lru_cache(maxsize=REMEMBERED)
def _workload(key: SeriesKey, dtype: str, block_dim: str, sizes: str) -> int:
    """A benchmark's id ends in a fingerprint of its arguments, which no name goes into."""
    if "bench-" not in key.case or not dtype:
        return 0
    unnamed = key._replace(case=key.case.rpartition("-")[2])
    return hashed(repr((unnamed, dtype, block_dim, sorted(NAME.sub("", sizes).split(", ")))))
