"""How each series has moved, as of the run being judged."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opharness.history.detection.timeline import Timeline
from opharness.history.past import Past
from opharness.history.slowdowns import Slowdown, assessed, describe, mended_in_heir, summarise
from opharness.history.store.digest import SeriesKey
from opharness.history.verdict import Change, Status


@dataclass(frozen=True)
class Movement:
    key: SeriesKey
    status: Status | None
    change: float = 0.0
    slowdown: Slowdown | None = None


def movement(timeline: Timeline, key: SeriesKey) -> Movement:
    series, found = assessed(timeline, key)
    imported = timeline.runs[series.runs[-1]].imported_from
    if found.rise:
        slowdown = describe(timeline, series, found.rise)
        # Where nobody could measure again, the history has the last word.
        unasked = found.rise.certain and not series.points["attempts"][-1]
        if slowdown.confirmed or unasked or imported:
            return Movement(key, "slower", slowdown.change, slowdown)
        return Movement(key, "noisy", slowdown.change)
    if found.gain is not None:
        return Movement(key, "faster", math.expm1(found.gain))
    if found.doubt is not None and not imported:
        return Movement(key, "noisy", math.expm1(found.doubt))
    return Movement(key, "noisy" if series.points["noisy"][-1] else None)


def untimed_slowdowns(past: Past) -> Iterator[Movement]:
    """Those left open in series that this run should have timed. No edit or xfail closes one."""
    now, timeline = past.now, past.timeline
    for key in timeline.keys:
        _, runs = timeline.points(key)
        last = timeline.runs[runs[-1]]
        planned = key.case in now.standings.get(key.op, ())
        if last is now.info or last.imported_from or not last.shares_device(now.info):
            continue
        reached = (now.info.reaches(timeline.runs[run], "benchmark") for run in runs)
        if planned or (now.covers(key.op) and any(reached)):
            found = movement(timeline, key)
            if found.slowdown and not mended_in_heir(timeline, found.slowdown):
                yield found


def timing_changes(movements: Sequence[Movement]) -> Iterator[tuple[str, Change]]:
    groups = defaultdict(list)
    for each in movements:
        if each.status:
            groups[each.key.op, each.status].append(each)
    for (op, status), group in groups.items():
        top = max(group, key=lambda each: abs(each.change))
        many = f"{len(group):,} cases, " * (len(group) > 1)
        if status == "slower":
            text = summarise([each.slowdown for each in group if each.slowdown])
        elif status == "faster":
            text = f"{many}{'at best ' * bool(many)}{top.change:+.1%} in {top.key.case}"
        elif top.change:
            text = f"{many}{top.change:+.1%} in {top.key.case}, not confirmed"
        else:
            text = f"{many}{'such as ' * bool(many)}{top.key.case}: the median did not settle"
        yield op, Change(status, text, tuple(each.key.case for each in group))


def most_telling_first(
    movements: Sequence[Movement],
) -> tuple[tuple[SeriesKey, Status | None], ...]:
    """Changed series before steady ones, and within those, ops take turns."""
    order: dict[Status | None, int] = {"slower": 0, "faster": 1, "noisy": 2, None: 3}
    turns: Counter[tuple[str, Status | None]] = Counter()
    ranked = []
    for each in sorted(movements, key=lambda each: (-abs(each.change), each.key)):
        turns[each.key.op, each.status] += 1
        ranked.append((order[each.status], turns[each.key.op, each.status], each))
    ranked.sort(key=lambda row: row[:2])
    return tuple((each.key, each.status) for _, _, each in ranked)
