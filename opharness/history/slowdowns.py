"""Open slowdowns: describing, listing and accepting them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path

from opharness.errors import UserError
from opharness.history.detection.policy import Rise, assess
from opharness.history.detection.timeline import Series, Timeline
from opharness.history.store.acceptances import Acceptance, add_acceptances, read_acceptances
from opharness.history.store.digest import SeriesKey, qualified
from opharness.history.store.index import read_index
from opharness.history.store.records import RunInfo
from opharness.spelling import suggest
from opharness.wording import duration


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

    @property
    def times(self) -> str:
        return f"{duration(self.before_us)} → {duration(self.after_us)}"

    @property
    def origin(self) -> str:
        """When it began, and what changed then."""
        causes = [f"commits {self.commits}"] * bool(self.commits) + list(self.also_changed)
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
    )


def version_changes(before: RunInfo, after: RunInfo) -> list[tuple[str, str]]:
    old = dict(before.device.versions)
    return [
        (name, f"{old[name]} → {new}")
        for name, new in after.device.versions
        if old.get(name, new) != new
    ]


def summarise(slowdowns: Sequence[Slowdown]) -> str:
    """One op's slowdowns in a sentence, told by the worst."""
    worst = max(slowdowns, key=lambda each: each.change)
    text = f"{worst.change:+.1%} in {worst.key.case} ({worst.times}), {worst.origin}"
    return text if len(slowdowns) == 1 else f"{len(slowdowns):,} cases, at worst {text}"


def read_timeline(reports: Path) -> Timeline:
    if not reports.is_dir():
        raise UserError(
            f"There is no reports folder at {reports}. Run `pytest --opharness` or "
            "`opharness import` first, or name another folder."
        )
    index = read_index(reports)
    return Timeline(index.entries, index.keys, read_acceptances(reports), index.problems)


def open_slowdowns(timeline: Timeline, keys: Sequence[SeriesKey] | None = None) -> list[Slowdown]:
    every = map(timeline.series, timeline.keys if keys is None else keys)
    return [describe(timeline, each, rise) for each in every if (rise := assess(each).rise)]


def accept(
    reports: Path, op: str, reason: str, case: str | None = None, device: str | None = None
) -> list[Slowdown]:
    """Makes the present level of an op's slow series their reference."""
    if not reason.strip():
        raise UserError("The reason is empty. Say why the slowdown is acceptable.")
    timeline = read_timeline(reports)
    keys = timeline.keys
    for noun, asked in (("op", op), ("case", case), ("device", device)):
        if asked is not None:
            spell = qualified if noun == "op" else str
            names = sorted({spell(getattr(key, noun)) for key in keys})
            keys = [key for key in keys if spell(getattr(key, noun)) == spell(asked)]
            if not keys:
                hint = suggest(spell(asked), names)
                raise UserError(f"{reports} holds no timings of the {noun} {asked!r}. {hint}")
    slowdowns = open_slowdowns(timeline, keys)
    if not slowdowns:
        what = f"{op} {case}" if case else op
        raise UserError(f"{what} has no open slowdown. `opharness regressions` lists them.")
    now = datetime.now(timezone.utc)
    add_acceptances(
        reports,
        (Acceptance(each.key, each.normal_from, each.change, reason, now) for each in slowdowns),
    )
    return slowdowns
