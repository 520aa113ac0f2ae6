"""How each series has moved, as of the run being judged."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opharness.history.causes import State, state_of
from opharness.history.detection.policy import assess
from opharness.history.detection.timeline import Timeline
from opharness.history.past import Past
from opharness.history.slowdowns import Paired, Slowdown, summarise
from opharness.history.store.digest import SeriesKey
from opharness.history.verdict import Change, Status

# In log time: how far a new series' recovery may fall short of the slowdown that it mends.
_SHORTFALL_SHARE, _MOST_SHORTFALL = 1 / 3, 0.15


@dataclass(frozen=True)
class Movement:
    key: SeriesKey
    status: Status | None
    change: float = 0.0
    slowdown: Slowdown | None = None
    pair: Paired | None = None


def movements(timeline: Timeline, key: SeriesKey) -> Iterator[Movement]:
    """That of a case's time, and of each other metric that has got worse or may have."""
    for each in timeline.metrics_that_moved(key):
        state = state_of(timeline, each)
        status, change = _status(timeline, state)
        slowdown = state.slowdown if status != "noisy" else None
        if (each == key or slowdown) and not timeline.old_model(state.series):
            yield Movement(each, status, change, slowdown, state.paired)
    for old in _under_old_models(timeline, key):
        yield Movement(key, "slower on an old model", old.change, old)


def _under_old_models(timeline: Timeline, key: SeriesKey) -> Iterator[Slowdown]:
    """What was open when the model changed, until the new one has seen as large a gain."""
    for model in timeline.models(key):
        if timeline.old_model(timeline.series(key, model)):
            old = state_of(timeline, key, model).slowdown
            if old and old.cause != "machine" and _is_still_open(timeline, old):
                yield old


def _status(timeline: Timeline, state: State) -> tuple[Status | None, float]:
    series, found, pair = state.series, state.found, state.paired
    imported = timeline.runs[series.runs[-1]].imported_from
    if slowdown := state.slowdown:
        if slowdown.is_harmless:
            return "slow machine", slowdown.change
        # Where nobody could measure again, the history has the last word.
        unasked = found.rise and found.rise.certain and not series.points["attempts"][-1]
        if slowdown.confirmed or unasked or imported:
            return "slower together" if slowdown.cause == "shared" else "slower", slowdown.change
        return "noisy", slowdown.change
    if pair and series.points["processes"][-1]:
        if pair.reading == "unclear":
            return "noisy", pair.change
        return ("faster", math.expm1(state.gain)) if state.gain else (None, 0.0)
    if found.gain is not None:
        return "faster", math.expm1(found.gain)
    if found.doubt is not None and not imported:
        return "noisy", math.expm1(found.doubt)
    return "noisy" if series.points["noisy"][-1] else None, 0.0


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
            for found in movements(timeline, key):
                if found.slowdown and _is_still_open(timeline, found.slowdown):
                    yield found


def open_slowdowns(timeline: Timeline) -> list[Slowdown]:
    keys = (each for key in timeline.keys for each in timeline.metrics_that_moved(key))
    found = (state_of(timeline, key).slowdown for key in keys)
    present = [one for one in found if one and not one.old_model and _is_still_open(timeline, one)]
    return present + [one for key in timeline.keys for one in _under_old_models(timeline, key)]


def _is_still_open(timeline: Timeline, slowdown: Slowdown) -> bool:
    """Unless a series of the op that began after this one ended has since sped up by as much.

    A new model or an edit to a benchmark ends a series, which can then never recover by itself.
    """
    if not slowdown.untimed_after:
        return True
    key = slowdown.key
    size = key.rule.growth(slowdown.before, slowdown.after)
    ended = timeline.series(key, slowdown.old_model).runs[-1]
    for other in (one._replace(metric=key.metric) for one in timeline.keys):
        if other._replace(case=key.case) != key:
            continue
        series = timeline.series(other)
        # A new model starts every series anew, but the op's other cases are not this one's heirs.
        is_heir = other == key or (timeline.points(other)[1][:1] > ended).any()
        if is_heir and (series.runs[:1] > ended).any():
            segments = assess(series).fit.segments
            fall = segments[0].level - segments[-1].level - float(series.points["change"][0])
            if fall >= size - min(size * _SHORTFALL_SHARE, _MOST_SHORTFALL):
                return False
    return bool(slowdown.old_model) or not slowdown.is_harmless


def timing_changes(moved: Sequence[Movement]) -> Iterator[tuple[str, Change]]:
    """The ops of one event share one Change."""
    groups = defaultdict(list)
    for each in moved:
        if each.status:
            event = each.slowdown.event if each.slowdown else None
            groups[each.status, event or each.key[:1], each.key.metric].append(each)
    for (status, *_), group in groups.items():
        top = max(group, key=lambda each: abs(each.change))
        many = f"{len(group):,} cases, " * (len(group) > 1)
        if top.slowdown:
            text = summarise([each.slowdown for each in group if each.slowdown])
        elif status == "faster":
            text = f"{many}{'at best ' * bool(many)}{top.change:+.1%} in {top.key.case}"
        elif top.pair and top.change == top.pair.change:
            spread = f"{top.change:+.1%} ± {2 * top.pair.error:.1%}"
            text = f"{many}{spread} in {top.key.case}: the pair is too noisy to tell"
        elif top.change:
            text = f"{many}{top.change:+.1%} in {top.key.case}, not confirmed"
        else:
            text = f"{many}{'such as ' * bool(many)}{top.key.case}: the median did not settle"
        change = Change(status, text, tuple(each.key.case for each in group))
        yield from ((op, change) for op in dict.fromkeys(each.key.op for each in group))


def most_telling_first(moved: Sequence[Movement]) -> tuple[tuple[SeriesKey, Status | None], ...]:
    """Changed series before steady ones, and within those, ops take turns."""
    order = ["slower", "slower together", "faster", "slow machine", "noisy", None]
    turns: Counter[tuple[str, Status | None]] = Counter()
    ranked = []
    present = (each for each in moved if each.status in order)
    for each in sorted(present, key=lambda each: (-abs(each.change), each.key)):
        turns[each.key.op, each.status] += 1
        ranked.append((order.index(each.status), turns[each.key.op, each.status], each))
    ranked.sort(key=lambda row: row[:2])
    return tuple((each.key, each.status) for _, _, each in ranked)
