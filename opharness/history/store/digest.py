"""Boils a run folder down to what the verdict needs."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from opharness.history.store.files import is_torn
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
from opharness.metrics import COSTS, METRICS, Metric, Rule, rule
from opharness.results import Pair
from opharness.wording import counted

VERSION = 6  # raise it with any change to what a digest holds, so that the index is made again
POINT = np.dtype(
    [
        ("series", "<i8"),
        ("workload", "<i8"),  # equal for one call under two names; 0 if that is unknown
        ("threshold", "<f8"),  # NaN if imported
        ("first_us", "<f8"),  # as in results.jsonl
        ("time_us", "<f8"),  # that of the remeasurement that counts, if there are any
        ("low_us", "<f4"),  # with high_us, spans the intervals of all measurements; NaN if imported
        ("high_us", "<f4"),
        ("spread", "<f4"),  # deviation of log time between processes, less what load explains
        ("control", "<f4"),  # log time of the wall clock's control work; NaN on other clocks
        ("sensitivity", "<f4"),  # the spread of the times over that of the controls
        ("card", "<i4"),  # a place in the list of cards
        ("repeats", "u1"),  # remeasurements that gave a time
        ("attempts", "u1"),
        ("cache", "u1"),
        ("noisy", "?"),
        ("code", "<i8"),  # equal for the same code; 0 if no commit says what it was
        ("outside", "<i4"),  # the same, for the part that git does not hold; 0 if there is none
        ("unfit", "u1"),  # an Unfit
        ("costs", "<f4", (len(COSTS), 3)),  # each with its least and its most; NaN if unknown
        ("host_control", "<f4"),
        ("paired_with", "<i4"),  # a place in the list of commits; 0 if no pair was tried
        ("processes", "u1"),  # of the pair; 0 if it was tried in vain
        ("change", "<f4"),
        ("error", "<f4"),
        ("paired", "<f4", (2, len(METRICS))),  # the old values, and the new
    ]
)
CHECK = np.dtype([("case", "<i8"), ("op", "<i4"), ("allowance", "<f4"), ("failed", "?")])
_CACHES = {"cold": 1, "warm": 2}  # 0 is unknown
_IN_ORDER = itemgetter(*POINT.names or ())
_OF_A_WORKLOAD = ("dtype", "block_dim", "sizes")
_LARGEST = 1e30  # with its inverse, well within a float32
_WIDEST = 100  # times the median, for an interval's end, whose log must be finite
_QUIET_PROCESSES = 3  # the fewest that show a spread; the slower ones met load
_NO_COSTS = [(math.nan,) * 3] * len(COSTS)
_UNPAIRED = dict.fromkeys(("paired_with", "processes", "change", "error", "paired"), 0)
_PAIR = TypeAdapter(Pair)

Rows = NDArray[np.void]


class Unfit:
    """Flags for why a timing may not be a reference."""

    UNCOMMITTED = 1
    FAILED = 2  # its op failed a check in that run
    AGAINST = 4  # the run was held against a commit of the user's choice, as a pull request is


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
    return _hash(json.dumps(key._replace(op=qualified(key.op), metric="time")))


def digest(folder: Path) -> Digest:
    info = read_info(folder)
    repeats = list(read_records(folder / REMEASUREMENTS))
    again, pairs = defaultdict(list), {}
    for record in filter(None, repeats):
        if record.get("pair") is None:
            again[record["op"], record["case"]].append(record)
            continue
        with suppress(ValidationError):  # the history then judges it
            pairs[record["op"], record["case"]] = _PAIR.validate_python(record["pair"])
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
        op, case, timed = line["op"], line["case"], _timed(line)
        place = ops.setdefault(op, len(ops))
        if line["outcome"] == "failed":
            failing.add(op)
        if line.get("reason"):
            reasons[op, case] = str(line["reason"])
        if not info.imported_from:
            standings[op][case] = standing(line, timed)
        if line["outcome"] in ("passed", "failed") and not info.imported_from:
            allowance = min(_number(line.get("allowance_used")), _LARGEST)
            if (failed := line["outcome"] == "failed") or (op, case) not in checks:
                checks[op, case] = (_hash(f"{op}\0{case}"), place, allowance, failed)
        if timed:
            key = SeriesKey(op, case, line["device"], line["clock"], line["simulated"])
            point = _point(key, line, again.get((op, case), []), cards)
            point["threshold"] = math.nan if info.imported_from else info.threshold(op, case)
            points[key] = point | _source(info, line) | _paired(pairs.get((op, case)), commits)
    for key, point in points.items():
        point["unfit"] |= Unfit.FAILED * (key.op in failing)
    rows = np.array(list(map(_IN_ORDER, points.values())), POINT)
    edited = (rows["unfit"] & Unfit.UNCOMMITTED).any() if len(rows) else info.dirty
    is_experiment = bool(edited or info.settings.get("against"))
    torn = repeats.count(None)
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
    return _hash(repr((unnamed, dtype, block_dim, sorted(NAME.sub("", sizes).split(", ")))))


def _point(
    key: SeriesKey,
    first: dict[str, Any],
    attempts: list[dict[str, Any]],
    cards: dict[str | None, int],
) -> dict[str, Any]:
    settled, spread, sensitivity, repeats = first, 0.0, math.nan, []
    low, high = _interval(first)
    if attempts and (repeats := sorted(filter(_timed, attempts), key=lambda each: each["time_us"])):
        # The first time was picked for being odd, so it has no vote.
        settled = repeats[(len(repeats) - 1) // 2]
        logs = np.log([each["time_us"] for each in (first, *repeats)])
        controls = np.array([_control(each) for each in (first, *repeats)])
        spread = float(logs.std(ddof=1))
        if key.clock == "wall" and np.ptp(controls) > 0:  # load only ever slows a process
            settled = repeats[0]
            sensitivity = spread / float(controls.std(ddof=1))
            fastest = np.argsort(logs)[:_QUIET_PROCESSES]
            spread = float(min(each[fastest].std(ddof=1) for each in (logs, logs - controls)))
        lows, highs = zip((low, high), *map(_interval, repeats), strict=True)
        low, high = min(lows), max(highs)
    card = settled.get("card")
    return {
        "series": series_id(key),
        "workload": _workload(key, *(str(first.get(name)) for name in _OF_A_WORKLOAD)),
        "first_us": first["time_us"],
        "time_us": settled["time_us"],
        "low_us": low,
        "high_us": high,
        "spread": spread,
        "control": _control(settled) if key.clock == "wall" else math.nan,
        "sensitivity": sensitivity,
        "card": cards.setdefault(str(card) if card else None, len(cards)),
        "repeats": min(len(repeats), 255),  # a byte each
        "attempts": min(len(attempts), 255),
        "cache": _CACHES.get(str(first.get("cache")), 0),
        "noisy": bool(settled.get("noisy")),
        **_costs(first, repeats),
    }


def _costs(first: dict[str, Any], repeats: list[dict[str, Any]]) -> dict[str, Any]:
    # Release 0.1 counted no launches, and could read the peak of memory too low.
    if "launches" not in first:
        return {"costs": _NO_COSTS, "host_control": math.nan}
    costs = []
    for metric in COSTS:
        values = [_amount(each.get(rule(metric).field)) for each in (first, *repeats)]
        votes = sorted(values[1:] or values)
        settled = min(values) if metric == "host" else votes[(len(votes) - 1) // 2]
        known = not any(map(math.isnan, values))
        costs.append((settled, min(values), max(values)) if known else _NO_COSTS[0])
    quickest = min((first, *repeats), key=lambda each: _amount(each.get("least_host_us")))
    return {"costs": costs, "host_control": _control(quickest)}


def _source(info: RunInfo, record: dict[str, Any]) -> dict[str, int]:
    told, outside = record.get("uncommitted"), str(record.get("outside") or "")
    uncommitted = info.dirty if told is None else bool(told)
    return {
        "code": _hash(f"{info.commit} {outside}") if info.commit and not uncommitted else 0,
        "outside": _hash(outside) >> 32 if outside else 0,
        "unfit": Unfit.UNCOMMITTED * uncommitted
        | Unfit.AGAINST * bool(info.settings.get("against")),
    }


def _paired(pair: Pair | None, commits: tuple[str, ...]) -> dict[str, Any]:
    if pair is None:
        return _UNPAIRED
    values = [[_amount(side.get(one)) for one in METRICS] for side in (pair.old, pair.new)]
    is_sound = (
        math.isfinite(values[0][0] + values[1][0]) and abs(pair.change) + pair.error < _WIDEST
    )
    return {
        "paired_with": commits.index(pair.commit),
        "processes": min(max(pair.processes, 0), 255) * is_sound,
        "change": pair.change if is_sound else 0,
        "error": pair.error if is_sound else 0,
        "paired": values,
    }


def _amount(value: object) -> float:
    return number if 0 <= (number := _number(value)) < _LARGEST else math.nan


def _control(record: dict[str, Any]) -> float:
    time = _number(record.get("control_us"))
    return math.log(time) if 0 < time < math.inf else math.nan


def _interval(record: dict[str, Any]) -> tuple[float, float]:
    if not record.get("samples"):
        return math.nan, math.nan
    time, low, high = record["time_us"], _number(record.get("low_us")), record.get("high_us")
    return min(time, max(time / _WIDEST, low)), max(time, min(time * _WIDEST, _number(high)))


def _timed(record: dict[str, Any]) -> bool:
    """A wrong result earns no timing."""
    return (
        record["outcome"] == "passed" and 1 / _LARGEST < _number(record.get("time_us")) < _LARGEST
    )


def _number(value: object) -> float:
    return value if isinstance(value, (float, int)) else math.nan


@lru_cache(maxsize=REMEMBERED)
def _hash(text: str) -> int:
    code = blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
    return int.from_bytes(code, "little", signed=True)
