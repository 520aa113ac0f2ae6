"""One timing of one run, with its repeats and its pair, as a row of numbers."""

import math
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from opharness.history.store.records import RunInfo
from opharness.history.store.standings import REMEMBERED
from opharness.metrics import COSTS, METRICS, rule
from opharness.results import Pair

# A change to these fields, or to how they are filled, needs a new digest.VERSION.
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
LARGEST = 1e30  # with its inverse, well within a float32
_CACHES = {"cold": 1, "warm": 2}  # 0 is unknown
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


def measured(
    first: dict[str, Any],
    attempts: list[dict[str, Any]],
    cards: dict[str | None, int],
) -> dict[str, Any]:
    settled, spread, sensitivity, repeats = first, 0.0, math.nan, []
    low, high = _interval(first)
    if attempts and (
        repeats := sorted(filter(is_timed, attempts), key=lambda each: each["time_us"])
    ):
        # The first time was picked for being odd, so it has no vote.
        settled = repeats[(len(repeats) - 1) // 2]
        logs = np.log([each["time_us"] for each in (first, *repeats)])
        controls = np.array([_control(each) for each in (first, *repeats)])
        spread = float(logs.std(ddof=1))
        if first["clock"] == "wall" and np.ptp(controls) > 0:  # load only ever slows a process
            settled = repeats[0]
            sensitivity = spread / float(controls.std(ddof=1))
            fastest = np.argsort(logs)[:_QUIET_PROCESSES]
            spread = float(min(each[fastest].std(ddof=1) for each in (logs, logs - controls)))
        lows, highs = zip((low, high), *map(_interval, repeats), strict=True)
        low, high = min(lows), max(highs)
    card = settled.get("card")
    return {
        "first_us": first["time_us"],
        "time_us": settled["time_us"],
        "low_us": low,
        "high_us": high,
        "spread": spread,
        "control": _control(settled) if first["clock"] == "wall" else math.nan,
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
    # The quietest process took no less host time, so one stray control excuses nothing.
    quietest = np.fmin.reduce([_control(each) for each in (first, *repeats)])
    return {"costs": costs, "host_control": quietest}


def source(info: RunInfo, record: dict[str, Any]) -> dict[str, int]:
    told, outside = record.get("uncommitted"), str(record.get("outside") or "")
    uncommitted = info.dirty if told is None else bool(told)
    # An edit may be used unseen, as by a child process. Only a pair can show that it was not.
    edit = info.id * (info.dirty and not outside)
    return {
        "code": hashed(f"{info.commit} {outside}{edit}") if info.commit and not uncommitted else 0,
        "outside": hashed(outside) >> 32 if outside else 0,
        "unfit": Unfit.UNCOMMITTED * uncommitted
        | Unfit.AGAINST * bool(info.settings.get("against")),
    }


def sound_pair(record: object) -> Pair | None:
    try:
        pair = _PAIR.validate_python(record)
    except ValidationError:
        return None
    has_times = all(_amount(side.get("time")) > 1 / LARGEST for side in (pair.old, pair.new))
    is_timed = has_times and pair.processes > 0 and 0 <= pair.error < _WIDEST - abs(pair.change)
    return pair if pair.commit and (pair.trouble or is_timed) else None


def paired(pair: Pair | None, commits: tuple[str, ...]) -> dict[str, Any]:
    if pair is None or pair.trouble:
        return _UNPAIRED | {"paired_with": commits.index(pair.commit if pair else "")}
    return {
        "paired_with": commits.index(pair.commit),
        "processes": min(pair.processes, 255),
        "change": pair.change,
        "error": pair.error,
        "paired": [[_amount(side.get(one)) for one in METRICS] for side in (pair.old, pair.new)],
    }


def _amount(value: object) -> float:
    return amount if 0 <= (amount := number(value)) < LARGEST else math.nan


def _control(record: dict[str, Any]) -> float:
    time = number(record.get("control_us"))
    return math.log(time) if 0 < time < math.inf else math.nan


def _interval(record: dict[str, Any]) -> tuple[float, float]:
    if not record.get("samples"):
        return math.nan, math.nan
    time, low, high = record["time_us"], number(record.get("low_us")), record.get("high_us")
    return min(time, max(time / _WIDEST, low)), max(time, min(time * _WIDEST, number(high)))


def is_timed(record: dict[str, Any]) -> bool:
    """A wrong result earns no timing."""
    return record["outcome"] == "passed" and 1 / LARGEST < number(record.get("time_us")) < LARGEST


def number(value: object) -> float:
    return value if isinstance(value, (float, int)) else math.nan


@lru_cache(maxsize=REMEMBERED)
def hashed(text: str) -> int:
    code = blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest()
    return int.from_bytes(code, "little", signed=True)
