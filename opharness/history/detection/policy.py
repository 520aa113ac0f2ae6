"""Which changes in a series deserve an alert, and which need measuring again."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from opharness.history.detection.machine_load import Load
from opharness.history.detection.series import Series
from opharness.history.detection.steps import (
    PRIOR_NIGHTS,
    QUIETEST,
    SHORTEST,
    Fit,
    Segment,
    fit_exact,
    fit_ramp,
    fit_steps,
    middle,
)
from opharness.history.store.digest import SeriesKey

# All are pragmatic, tuned on made-up series. Standard errors that a change must span:
_SUSPECT_Z = 1.5  # one night, to be measured again
_CONFIRMED_Z = 4.0  # one night, once measured again
_HELD_Z = 2.0  # a confirmed rise, to stay open
_LIKELY_Z = 2.5  # a rise in the history alone, to be listed
_CERTAIN_Z = 5.0  # the same, to fail a gate once fresh processes agree

_UNSETTLED = 3.0  # times the usual noise is expected of a night whose median did not settle
_RECENT = 20  # nights that a single night is held against
_SETTLED = 8  # nights before a faster level that nobody confirmed becomes the reference
_NEWS = 5  # nights for which such a level is called faster; finding it takes three
_CHANCE_Z = 2  # standard errors by which a level may be low, or a night high, through luck
_MISS_Z = 2.5  # standard errors by which a step as large as the threshold may measure less
_LEAST_STEP, _LEAST_CREEP = 0.6, 0.8  # of the threshold, however large that error is
_CREEP_TAIL = 4  # nights before the last that an accepted creep keeps, to rest a level on
_EXACT_WIDTH = 0.01  # a modelled clock with wider intervals has noise after all
_CONFIRMING = 2  # remeasurements, since one may be a stray itself


@dataclass(frozen=True)
class _Clock:
    prior: float  # how much one process differs from the next, until a series shows it
    remeasurements: int


_EXACT = _Clock(0.0, 1)
_DEVICE = _Clock(0.015, 2)  # assumed, and not measured on a card
_WALL = _Clock(0.055, 4)  # more tries, in hope of a quiet moment


@dataclass(frozen=True)
class Rise:
    """An open slowdown. Levels are log times."""

    before: float
    after: float
    since: int  # the first slow point
    steps: tuple[int, ...]  # the points from then on at which the level rose
    normal_from: int  # where the present level begins
    creep: bool
    certain: bool  # from the history alone
    confirmed: bool  # by fresh processes, or by a clock without noise


@dataclass(frozen=True)
class Assessment:
    fit: Fit
    rise: Rise | None
    gain: float | None  # in log time, if the series has just become faster
    doubt: float | None  # in log time, if it looks slower but that is not established
    measure_again: bool
    reference: Segment  # the level that a slowdown is, or would be, measured from
    exact: bool  # the clock has no noise


def log_limit(threshold: float) -> float:
    """A hair under the threshold, so that rounding does not hide a change of just that size."""
    return math.log1p(threshold) - 1e-9


def assess(series: Series) -> Assessment:
    return _Assessor(series).assessment()


class _Assessor:
    """Keeps no state between nights: what is open follows from the record alone."""

    def __init__(self, series: Series) -> None:
        self.points, self.offsets = series.points, series.card_offsets
        self.logs = series.logs
        self.load = Load(self.points)
        self.last = len(self.logs) - 1
        self.limit = log_limit(series.threshold)
        self.clock = self._clock(series.key)
        self.least = 0.0 if series.key.metric == "time" else self.limit  # their thresholds are wide
        self.edges, self.origin = series.fresh_starts, series.origin
        self.confirmed: set[int] = set()
        if self.clock is _EXACT:
            self.fit = fit_exact(self.logs)
            return
        for night in np.flatnonzero(self.points["repeats"] >= _CONFIRMING).tolist():
            if night not in self.edges and self._jump(night, _CONFIRMED_Z):
                self.edges.add(night)
                self.confirmed.add(night)
        self.fit = fit_steps(self.logs, sorted(self.edges), self.clock.prior)

    def assessment(self) -> Assessment:
        segments = [each for each in self.fit.segments if each.stop > self.origin]
        rise, doubt = self._rise(segments), None
        if self.clock is _EXACT:
            odd = self.last > self.origin and abs(self.logs[-1] - self.logs[-2]) >= self.limit
        else:
            jump = 0.0 if self.last in self.edges else self._jump(self.last, _SUSPECT_Z)
            odd = bool(jump or self.last in self.confirmed or (rise and not rise.confirmed))
            doubt = jump if jump > 0 and not rise else None
        if rise and self.clock is _WALL and not (rise.confirmed or rise.certain):
            doubt = rise.after - rise.before  # a busy week looks just like a step
            rise = None
        again = bool(odd and self.points["attempts"][-1] < self.clock.remeasurements)
        reference, exact = self._reference(segments), self.clock is _EXACT
        return Assessment(self.fit, rise, self._gain(segments), doubt, again, reference, exact)

    def _clock(self, key: SeriesKey) -> _Clock:
        if key.metric != "time":
            return _EXACT if key.rule.exact else _WALL if key.metric == "host" else _DEVICE
        name, imported = key.clock, math.isnan(self.points["low_us"][-1])
        if name == "model":
            widths = np.log(self.points["high_us"] / self.points["low_us"])
            unrest = np.abs(np.diff(self.logs, prepend=self.logs[0])) if imported else widths
            if middle(np.nan_to_num(unrest)) < (QUIETEST if imported else _EXACT_WIDTH):
                return _EXACT
        return _WALL if name == "wall" and not imported else _DEVICE

    def _bound(self, night: int, lower: bool) -> float:
        """One end of the intervals of all that night's processes."""
        bound = self.points["low_us" if lower else "high_us"][night]
        if math.isnan(bound):
            return float(self.logs[night])
        return math.log(bound) - float(self.offsets[night])

    def _jump(self, night: int, z: float) -> float:
        """How far a night lies from those before, if all its processes agree beyond noise; or 0."""
        start = max(night - _RECENT, *(edge for edge in self.edges if edge < night))
        nights = self.load.no_busier(np.arange(start, night), night)
        recent = self.logs[nights]
        usual = middle(recent)
        jump = float(self.logs[night]) - usual
        if abs(jump) < self.limit:
            return 0.0
        slower, side = jump > 0, math.copysign(1, jump)
        clearance = self.limit / 2  # nearer to the threshold than to no change
        if len(recent) < SHORTEST:  # too few to show their noise, so their intervals must do
            ends = (side * (self._bound(each, not slower) - usual) for each in nights.tolist())
            clearance = max(clearance, min(ends))
        least = side * (self._bound(night, slower) - usual)
        if least <= clearance:
            return 0.0
        repeats = int(self.points["repeats"][night])
        squares = (
            PRIOR_NIGHTS * self.clock.prior**2
            + len(recent) * self.load.deviation(self.logs, nights) ** 2
            + repeats * float(self.points["spread"][night]) ** 2
        )
        scale = math.sqrt(squares / (1 + len(recent) + repeats))
        if repeats and self.points["noisy"][night]:
            scale = max(scale, _UNSETTLED * self.clock.prior)
        # Processes of one night share the machine's load, so they count for two at most.
        error = scale * math.sqrt(1 / min(1 + repeats, 2) + 1 / len(recent))
        # A suspect that load would explain is still measured again, in hope of a quiet moment.
        excuse = 0.0 if slower and z == _SUSPECT_Z else self.load.explains(jump, nights, [night])
        size = least if self.clock is _WALL and repeats else abs(jump)
        return jump if size - excuse >= max(z * error, self.limit) else 0.0

    def _reference(self, earlier: list[Segment]) -> Segment:
        """The lowest level that chance does not explain. It never drifts up to meet a slowdown."""
        confirmed_for = SHORTEST if self.clock is _WALL else 1
        trusted = [
            each
            for each in earlier
            if self.clock is _EXACT
            or each is earlier[0]
            or each.nights >= (confirmed_for if each.start in self.confirmed else _SETTLED)
        ]
        error = self.fit.noise.error
        return min(reversed(trusted), key=lambda each: each.level + _CHANCE_Z * error(each.votes))

    def _rise(self, segments: list[Segment]) -> Rise | None:
        *earlier, now = segments
        if not earlier or now.level <= (best := self._reference(earlier)).level:
            return None
        before, after = best.level, now.level
        error = self.fit.noise.error(best.votes, now.votes)
        normal = before + min(after - before, self.limit) / 2
        last_good = max(place for place, each in enumerate(earlier) if each.level <= normal)
        since, normal_from = segments[last_good + 1].start, now.start
        held = now.start in self.confirmed and now.level > earlier[-1].level
        creep = False
        if self.clock is _EXACT:
            smallest, z = self.limit, 0.0
            steps = np.diff([each.level for each in segments[last_good:]])
            creep = bool(steps.max() < self.limit)
            if not creep:  # name the step that did it, and not a harmless one before
                since = segments[last_good + 1 + int(np.argmax(steps >= self.limit))].start
        elif held:
            smallest, z = self.limit / 2, _HELD_Z * (now.nights > 1)
        elif ramp := fit_ramp(self.fit, best.start):
            before, after, error, creep = ramp.first, ramp.last, ramp.error, True
            smallest, z = max(self.limit - error, _LEAST_CREEP * self.limit), _LIKELY_Z
            normal_from = max(self.last - _CREEP_TAIL, now.start)
        else:
            smallest, z = max(self.limit - _MISS_Z * error, _LEAST_STEP * self.limit), _LIKELY_Z
        size = after - before
        if not held:
            size -= self.load.explains(size, best.span, now.span)
        if size < max(smallest, self.least, z * error) or self._back_to_normal(before, after):
            return None
        certain = size >= _CERTAIN_Z * error
        repeated = since + np.flatnonzero(self.points["repeats"][since:] >= _CONFIRMING)
        seen_again = any(self._bound(night, lower=True) > normal for night in repeated.tolist())
        confirmed = self.clock is _EXACT or held or (certain and seen_again)
        rising = (new.start for old, new in pairwise(segments) if new.level > old.level)
        steps_up = tuple(start for start in rising if start >= since)
        return Rise(before, after, since, steps_up, normal_from, creep, certain, confirmed)

    def _back_to_normal(self, before: float, after: float) -> bool:
        """Whether fresh processes put the last night at the old level."""
        slack = max(self.limit / 2, min((after - before) / 2, _CHANCE_Z * self.fit.noise.deviation))
        return bool(self.points["repeats"][-1] and self.logs[-1] < before + slack)

    def _gain(self, segments: list[Segment]) -> float | None:
        *earlier, now = segments
        news_for = 1 if self.clock is _EXACT or now.start in self.confirmed else _NEWS
        if not earlier or now.nights > news_for:
            return None
        gain = now.level - earlier[-1].level
        excuse = self.load.explains(gain, earlier[-1].span, now.span)
        return gain if gain + excuse <= -self.limit else None
