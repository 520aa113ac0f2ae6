"""Which slowdowns are open, and describing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np

from opharness.history.detection.policy import Assessment, Rise, assess
from opharness.history.detection.timeline import Series, Timeline
from opharness.history.store.digest import SeriesKey
from opharness.history.store.records import RunInfo
from opharness.wording import duration

# In log time: how far a new series' recovery may fall short of the slowdown that it mends.
_SHORTFALL_SHARE, _MOST_SHORTFALL = 1 / 3, 0.15


@dataclass(frozen=True)
class Slowdown:
    key: SeriesKey
    since: date
    change: float  # 0.05 is 5% slower
    before_us: float
    after_us: float
    creep: bool
    confirmed: bool
    commits: str  # "a1b2c3d..e4f5a6b", as git log takes it; empty if unknown or unchanged
    also_changed: tuple[str, ...]  # "cann 8.2 → 8.3"
    normal_from: datetime
    untimed_after: date | None  # if the device's last run did not time it

    @property
    def times(self) -> str:
        return f"{duration(self.before_us)} → {duration(self.after_us)}"

    @property
    def origin(self) -> str:
        """When it began, and what changed then."""
        causes = [f"commits {self.commits}"] * bool(self.commits) + list(self.also_changed)
        causes += [f"last timed on {self.untimed_after}"] * bool(self.untimed_after)
        return ", ".join([f"{'creeping up ' * self.creep}since {self.since}", *causes])


def describe(timeline: Timeline, series: Series, rise: Rise) -> Slowdown:
    def run(point: int) -> RunInfo:
        return timeline.runs[int(series.runs[point])]

    good, first = run(rise.since - 1), run(rise.since)
    bad = run(-1) if rise.creep else first
    old, new = good.short_commit, bad.short_commit
    changed = [f"{name} {text}" for name, text in version_changes(good, bad)]
    return Slowdown(
        key=series.key,
        since=first.started.date(),
        change=math.expm1(rise.after - rise.before),
        before_us=math.exp(rise.before),
        after_us=math.exp(rise.after),
        creep=rise.creep,
        confirmed=rise.confirmed,
        commits=f"{old}..{new}" if old and new and old != new else "",
        also_changed=tuple(changed + ["uncommitted changes"] * bad.dirty),
        normal_from=run(rise.normal_from).started,
        untimed_after=None if run(-1) is timeline.last_on(run(-1)) else run(-1).started.date(),
    )


def version_changes(before: RunInfo, after: RunInfo) -> list[tuple[str, str]]:
    old = dict(before.device.versions + before.device.modes)
    return [
        (name, f"{old[name]} → {new}")
        for name, new in after.device.versions + after.device.modes
        if old.get(name, new) != new
    ]


def summarise(slowdowns: Sequence[Slowdown]) -> str:
    """One op's slowdowns in a sentence, told by the worst."""
    worst = max(slowdowns, key=lambda each: each.change)
    text = f"{worst.change:+.1%} in {worst.key.case} ({worst.times}), {worst.origin}"
    return text if len(slowdowns) == 1 else f"{len(slowdowns):,} cases, at worst {text}"


def assessed(timeline: Timeline, key: SeriesKey) -> tuple[Series, Assessment]:
    """A slowdown keeps the threshold that it opened under, so that a looser one closes nothing."""
    series = timeline.series(key)
    found = assess(series)
    tighter = np.flatnonzero(series.points["threshold"] < series.threshold)
    if found.rise or not len(tighter):
        return series, found
    end = int(tighter[-1]) + 1
    strict = replace(series, threshold=float(series.points["threshold"][end - 1]))
    then, now = assess(strict.until(end)).rise, assess(strict)
    kept = then and then.confirmed and now.rise and now.rise.since < end
    return (strict, now) if kept else (series, found)


def mended_in_heir(timeline: Timeline, slowdown: Slowdown) -> bool:
    """Whether a series of the op that began after this one ended has since sped up by as much.

    An edit to a benchmark ends its series, which can then never recover by itself.
    """
    key, size = slowdown.key, math.log1p(slowdown.change)
    ended = timeline.points(key)[1][-1]
    for other in timeline.keys if slowdown.untimed_after else ():
        if other._replace(case=key.case) == key and timeline.points(other)[1][0] > ended:
            segments = assess(timeline.series(other)).fit.segments
            fall = segments[0].level - segments[-1].level
            if fall >= size - min(size * _SHORTFALL_SHARE, _MOST_SHORTFALL):
                return True
    return False


def open_slowdowns(timeline: Timeline) -> list[Slowdown]:
    every = (assessed(timeline, key) for key in timeline.keys)
    found = (describe(timeline, series, one.rise) for series, one in every if one.rise)
    return [one for one in found if not mended_in_heir(timeline, one)]
