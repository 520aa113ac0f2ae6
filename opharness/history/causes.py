"""Whether a series is slower, and what did it. A pair's word goes before the history's."""

import math
from dataclasses import dataclass, replace

import numpy as np

from opharness.history.detection.policy import Assessment, Rise, assess, log_limit
from opharness.history.detection.series import Series
from opharness.history.detection.steps import middle
from opharness.history.detection.timeline import Timeline
from opharness.history.reference_commit import has_recovered, read_pair, reference_point
from opharness.history.slowdowns import Cause, Commits, Paired, Slowdown, version_changes
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import Unfit
from opharness.history.store.records import RunInfo
from opharness.profiling.changes import what_changed

_MOST_FOR_A_HOST = math.log(4)  # no other machine makes host code this much slower
_PART_OF_A_CREEP = 1 / 3  # of the threshold


@dataclass(frozen=True)
class State:
    series: Series
    found: Assessment
    slowdown: Slowdown | None
    paired: Paired | None  # of the last point's code
    gain: float | None  # in log time, if pairs show that it has just become faster


def state_of(timeline: Timeline, key: SeriesKey, model: str | None = None) -> State:
    series, found = assessed(timeline, key, model)
    judge = _Judge(timeline, series, found)
    return State(series, found, judge.slowdown(), judge.own_pair, judge.gain())


def assessed(
    timeline: Timeline, key: SeriesKey, model: str | None = None
) -> tuple[Series, Assessment]:
    """A slowdown keeps the threshold that it opened under, so that a looser one closes nothing."""
    series = timeline.series(key, model)
    found = assess(series)
    tighter = np.flatnonzero(series.points["threshold"] < series.threshold)
    if found.rise or not len(tighter):
        return series, found
    end = int(tighter[-1]) + 1
    strict = replace(series, threshold=float(series.points["threshold"][end - 1]))
    then, now = assess(strict.until(end)).rise, assess(strict)
    kept = then and then.confirmed and now.rise and now.rise.since < end
    return (strict, now) if kept else (series, found)


class _Judge:
    def __init__(self, timeline: Timeline, series: Series, found: Assessment) -> None:
        self.timeline, self.series, self.found = timeline, series, found
        self.points, self.last = series.points, len(series.points) - 1
        self.limit = log_limit(series.threshold)
        self.pairs: list[int] = self._pairs_in_force()
        self.own_pair = None
        if self.pairs and (self.pairs[-1] == self.last or self._same_code(self.pairs[-1], -1)):
            self.own_pair = self._paired(self.pairs[-1])

    def slowdown(self) -> Slowdown | None:
        first = self._first_slow_pair(self.pairs)
        if first is not None and (
            self.own_pair or not has_recovered(self.timeline, self.series, self.pairs[-1])
        ):
            return self._by_pair(first)
        rise, pair = self.found.rise, self.own_pair
        if rise is None:
            return None
        if pair is None or not self._reaches_before(rise):
            return self._by_history(rise, vouched=False)
        if self.points["unfit"][-1] & Unfit.AGAINST or not self.points["code"].any():
            return None  # the question was this edit, and not the history
        if pair.reading == "unclear" and pair.change >= math.expm1(self.limit / 2):
            return None  # it is called noisy
        return replace(self._by_history(rise, vouched=True), pair=pair)

    def gain(self) -> float | None:
        if self.pairs[-1:] != [self.last]:
            return None
        changes = self.points["change"]
        was_slower = self._first_slow_pair(self.pairs[:-1]) is not None
        gain = float(changes[-1] - (changes[self.pairs[-2]] if was_slower else 0))
        is_gain = read_pair(self.series, self.last) == "faster" and gain <= -self.limit
        return gain if was_slower or is_gain else None

    def _run(self, place: int) -> RunInfo:
        return self.timeline.runs[int(self.series.runs[place])]

    def _same_code(self, one: int, other: int) -> bool:
        return bool(0 != self.points["code"][one] == self.points["code"][other])

    def _pairs_in_force(self) -> list[int]:
        """The points that were paired with the latest pair's commit, since the last acceptance."""
        origin, points = self.series.origin, self.points
        timed = origin + np.flatnonzero(points["processes"][origin:])
        if not len(timed):
            return []
        commit = points["paired_with"][timed[-1]]
        timed = timed[points["paired_with"][timed] == commit]
        runs = self.timeline.run_commits[self.series.runs]
        is_outdated = commit in runs[:origin] and commit not in runs[origin:]
        if is_outdated and timed[0] != origin and not points["unfit"][-1] & Unfit.AGAINST:
            return []
        return list(timed.tolist())

    def _reaches_before(self, rise: Rise) -> bool:
        """A commit that may have had the slowdown itself cannot clear the code."""
        commit = self.points["paired_with"][self.pairs[-1]]
        places = np.flatnonzero(self.timeline.run_commits[self.series.runs] == commit).tolist()
        if not places or places[0] < rise.since or self.points["unfit"][-1] & Unfit.AGAINST:
            return True
        return any(read_pair(self.series, place) in ("same", "faster") for place in places)

    def _paired(self, place: int) -> Paired:
        point, slack = self.points[place], self.series.key.rule.slack
        old, new = (float(one) for one in point["paired"][:, 0])
        reading = read_pair(self.series, place)
        assert reading is not None
        change, error = float(point["change"]), float(point["error"])
        commit = self.timeline.commits[int(point["paired_with"])]
        count = int(point["processes"])
        return Paired(commit, old - slack, new - slack, math.expm1(change), error, count, reading)

    def _first_slow_pair(self, pairs: list[int]) -> int | None:
        """It stays open while it is over half of the threshold that it opened under."""
        first = None
        for place in pairs:
            threshold = float(self.points["threshold"][place if first is None else first])
            if self.points["change"][place] < log_limit(threshold) / 2:
                first = None
            elif (
                first is None
                and read_pair(replace(self.series, threshold=threshold), place) == "slower"
            ):
                first = place
        return first

    def _by_pair(self, first: int) -> Slowdown:
        pair, logs = self._paired(self.pairs[-1]), self.series.logs
        since_pair = math.exp(logs[-1] - logs[self.pairs[-1]]) if self.found.exact else 1
        slack = self.series.key.rule.slack
        sound = [place for place in self.pairs if place < first and self.points["code"][place]]
        creep = False
        for last in self.points[sound[-1:]]:
            was_on_its_way = last["change"] >= max(_PART_OF_A_CREEP * self.limit, 3 * last["error"])
            creep = bool(
                was_on_its_way and self.points["change"][first] - last["change"] < self.limit
            )
        good = self._run(sound[-1]).commit if sound and not creep else pair.commit
        return self._described(
            first,
            Commits.between(good, self._run(first), self._is_uncommitted(first), pair.commit),
            before=pair.old,
            after=(pair.new + slack) * since_pair - slack,
            cause="code",
            creep=creep,
            confirmed=True,
            normal_from=self.last,
            pair=pair,
        )

    def _by_history(self, rise: Rise, vouched: bool) -> Slowdown:
        """`vouched` is whether a pair has shown that the code is no slower."""
        good, bad = rise.since - 1, self.last if rise.creep else rise.since
        spans = [(good, self.last)] if rise.creep else [(step - 1, step) for step in rise.steps]
        changed = [
            one for old, new in spans for one in version_changes(*map(self._run, (old, new)))
        ]
        rule, size = self.series.key.rule, rise.after - rise.before
        exact = self.found.exact or self.series.key.metric == "memory"
        too_large = self.series.key.metric == "host" and size > _MOST_FOR_A_HOST
        since = rise.since
        cause: Cause = "unknown"
        if (changed or not (exact or too_large)) and (vouched or self._was_faster(rise)):
            cause = "machine"
        elif exact and not changed and self._other_code(good, bad):
            cause = "code"
        elif not exact and (shift := self.timeline.shift(self.series, since, size)) is not None:
            cause, since = "shared", shift
        commits = Commits.between(self._run(good).commit, self._run(bad), self._is_uncommitted(bad))
        return self._described(
            since,
            Commits() if cause == "machine" else commits,
            before=math.exp(rise.before) - rule.slack,
            after=math.exp(rise.after) - rule.slack,
            cause=cause,
            creep=rise.creep,
            confirmed=rise.confirmed,
            normal_from=rise.normal_from,
            changed=tuple(dict.fromkeys(changed)),
        )

    def _was_faster(self, rise: Rise) -> bool:
        """Whether the very code that is slow has had the old time, or is the reference."""
        codes = self.points["code"]
        suspects = [codes[-1], *[codes[rise.since]] * (len(rise.steps) == 1 and not rise.creep)]
        for code in filter(None, suspects):
            earlier = self.series.logs[: rise.since][codes[: rise.since] == code]
            if len(earlier) and middle(earlier) < (rise.before + rise.after) / 2:
                return True
        is_cleared = self.pairs and self._reaches_before(rise)
        reference = reference_point(self.timeline, self.series) if is_cleared else None
        return reference is not None and self._same_code(reference, -1)

    def _other_code(self, good: int, bad: int) -> bool:
        has_commits = self._run(good).commit and self._run(bad).commit
        return bool(has_commits) and not self._same_code(good, bad)

    def _is_uncommitted(self, place: int) -> bool:
        return bool(self.points["unfit"][place] & Unfit.UNCOMMITTED)

    def _described(
        self,
        since: int,
        commits: Commits,
        *,
        before: float,
        after: float,
        cause: Cause,
        creep: bool,
        confirmed: bool,
        normal_from: int,
        changed: tuple[tuple[str, str], ...] = (),
        pair: Paired | None = None,
    ) -> Slowdown:
        last = self._run(-1)
        untimed_after = None if last is self.timeline.last_on(last) else last.started.date()
        return Slowdown(
            self.series.key,
            self._run(since).started.date(),
            max(before, 0),
            after,
            cause,
            creep,
            confirmed,
            commits,
            changed,
            pair,
            self._run(normal_from).started,
            untimed_after,
            self.timeline.old_model(self.series),
            self._what_changed(since, pair is not None),
        )

    def _what_changed(self, since: int, by_pair: bool) -> str:
        key, runs, work = self.series.key, self.series.runs, self.timeline.work
        if (key.clock, key.metric) != ("model", "time"):
            return ""
        if by_pair:
            return work[int(runs[self.pairs[-1]])].change_in_pair(key.op, key.case)
        times = self.points["first_us"]
        old, new = (work[int(runs[at])].of(key.op, key.case, times[at]) for at in (since - 1, -1))
        return what_changed(old, new)
