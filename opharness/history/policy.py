"""Which changes in a series deserve an alert, and which need measuring again."""

import math
from dataclasses import dataclass

import numpy as np

from opharness.history.cards import Floats
from opharness.history.steps import (
    SHORTEST,
    Fit,
    Segment,
    deviation,
    fit_exact,
    fit_ramp,
    fit_steps,
    middle,
)
from opharness.history.timeline import Series

# How much one process differs from the next, until a series shows it.
_PROCESS_NOISE = {"device": 0.015, "wall": 0.055}
_REMEASUREMENTS = {"model": 1, "device": 2, "wall": 4}
_SUSPECT_Z = 1.5
_CONFIRMED_Z = 4.0  # for one night, measured again
_LIKELY_Z = 2.6  # for a rise seen in the history alone
_CERTAIN_Z = 5.0
_RECENT = 20  # nights that a single night is held against
_SETTLED = 8  # nights before a faster level that nobody confirmed becomes the reference


@dataclass(frozen=True)
class Rise:
    """An open slowdown. Levels are log times."""

    before: float
    after: float
    since: int  # the first slow point
    normal_from: int  # where the present level begins
    creep: bool
    certain: bool  # beyond doubt from the history alone
    confirmed: bool  # by fresh processes, or by a clock without noise


@dataclass(frozen=True)
class Assessment:
    fit: Fit
    rise: Rise | None
    gain: float | None  # in log time, if the series has just become faster
    doubt: float | None  # in log time, if the last night looks slower but that is not established
    measure_again: bool


def assess(series: Series) -> Assessment:
    return _Assessor(series).assessment()


class _Assessor:
    def __init__(self, series: Series) -> None:
        self.points, self.clock = series.points, series.key.clock
        self.offsets = series.card_offsets
        self.logs: Floats = np.log(self.points["time_us"]) - self.offsets
        self.last = len(self.logs) - 1
        self.limit = math.log1p(series.threshold) - 1e-9
        self.prior = _PROCESS_NOISE.get(self.clock, _PROCESS_NOISE["device"])
        self.measured = not math.isnan(self.points["low_us"][-1])  # and not read from a CSV
        self.exact = self.clock == "model" and (
            not np.isnan(self.points["low_us"]).any()
            or middle(np.abs(np.diff(self.logs, prepend=0))) < 1e-3
        )
        # Nothing before an acceptance, or a switch between cold and warm cache, is a reference.
        told = np.flatnonzero(self.points["cache"])
        switches = told[1:][np.diff(self.points["cache"][told]) != 0].tolist()
        restarts = {*switches, *(first for first, _ in series.accepted)}
        self.origin: int = max(restarts, default=0)
        self.known = restarts | {0}
        self.confirmed: set[int] = set()
        if self.exact:
            self.fit = fit_exact(self.logs)
            return
        for night in np.flatnonzero(self.points["repeats"] >= 2).tolist():
            if night not in self.known and self._stands_out(night, _CONFIRMED_Z):
                self.known.add(night)
                self.confirmed.add(night)
        self.fit = fit_steps(self.logs, sorted(self.known), self.prior)

    def assessment(self) -> Assessment:
        rise = self._rise()
        odd = self.last not in self.known and self._stands_out(self.last, _SUSPECT_Z)
        jump = self._jump(self.last) if odd else 0.0
        doubt = jump if jump > 0 and not rise else None
        if rise and not (rise.confirmed or rise.certain) and self.clock == "wall" and self.measured:
            # A busy week on a shared machine looks just like a step.
            rise, doubt, odd = None, rise.after - rise.before, True
        unsettled = odd or self.last in self.confirmed or (rise and not rise.confirmed)
        if self.exact:
            unsettled = self.last > self.origin and abs(np.diff(self.logs[-2:])[0]) >= self.limit
        tries_left = self.points["attempts"][-1] < _REMEASUREMENTS.get(self.clock, 2)
        again = bool(unsettled and tries_left)
        return Assessment(self.fit, rise, self._gain(), None if self.exact else doubt, again)

    def _recent(self, night: int) -> Floats:
        start = max(edge for edge in self.known if edge < night)
        return self.logs[max(start, night - _RECENT) : night]

    def _jump(self, night: int) -> float:
        return float(self.logs[night]) - middle(self._recent(night))

    def _nearest(self, night: int, upwards: bool) -> float:
        """The end of a night's intervals that speaks least for a change in that direction."""
        bound = self.points["low_us" if upwards else "high_us"][night]
        return float(
            self.logs[night] if math.isnan(bound) else math.log(bound) - self.offsets[night]
        )

    def _stands_out(self, night: int, z: float) -> bool:
        """Whether every process of this night differs from the nights before, beyond noise."""
        recent = self._recent(night)
        usual = middle(recent)
        jump = float(self.logs[night]) - usual
        least = math.copysign(1, jump) * (self._nearest(night, jump > 0) - usual)
        if abs(jump) < self.limit or least < self.limit / 2:
            return False
        if len(recent) < SHORTEST:  # too few to show their noise: their intervals must be clear
            edge = middle(
                np.array([self._nearest(night - 1 - back, jump < 0) for back in range(len(recent))])
            )
            if least <= abs(edge - usual):
                return False
        repeats = int(self.points["repeats"][night])
        squares = (
            2 * self.prior**2
            + deviation(recent) ** 2 * len(recent)
            + float(self.points["spread"][night]) ** 2 * repeats
        )
        scale = math.sqrt(squares / (1 + len(recent) + repeats))
        # Processes of one night share the machine's mood, so they count for two at most.
        error = scale * math.sqrt(1 / min(1 + repeats, 2) + 1 / len(recent))
        return abs(jump) >= z * error

    def _segments(self) -> list[Segment]:
        return [segment for segment in self.fit.segments if segment.stop > self.origin]

    def _rise(self) -> Rise | None:
        *earlier, now = segments = self._segments()
        trusted = [
            each
            for each in earlier
            if self.exact
            or each is earlier[0]
            or each.nights >= _SETTLED
            or (each.start in self.confirmed and (self.clock != "wall" or each.nights >= SHORTEST))
        ]
        noise = self.fit.noise
        # The lowest level that chance does not explain; of equals, the latest.
        best = min(
            reversed(trusted),
            key=lambda each: each.level + 2 * noise.error(each.nights),
            default=None,
        )
        if best is None or now.level <= best.level:
            return None
        before, after, error = best.level, now.level, noise.error(best.nights, now.nights)
        halfway = before + min(after - before, self.limit) / 2
        slow = next(
            b
            for a, b in zip(segments[-2::-1], segments[::-1], strict=False)
            if a.level <= halfway or a is best
        )
        since, normal_from = slow.start, now.start
        stepped = any(night >= since for night in self.confirmed)
        # The threshold is a true size: an estimate may fall short of it by its own error.
        large = after - before >= max(self.limit - 2 * error, 0.6 * self.limit)
        creep = self.exact and slow is not now and self._gradual(segments, since)
        if not (self.exact or stepped) and (ramp := fit_ramp(self.fit, best.start)):
            before, after, error, creep = ramp.first, ramp.last, ramp.error, True
            large = after - before >= max(self.limit - error, 0.8 * self.limit)
            normal_from = max(self.last - 4, now.start)
        if not large or not (stepped or after - before >= _LIKELY_Z * error):
            return None
        if self.points["repeats"][-1] and self.logs[-1] < before + self.limit / 2:
            return None  # fresh processes say that it is back to normal
        repeated = since + np.flatnonzero(self.points["repeats"][since:] >= 2)
        seen_again = any(self._nearest(night, True) > halfway for night in repeated.tolist())
        certain = after - before >= _CERTAIN_Z * error
        confirmed = self.exact or stepped or (certain and seen_again)
        return Rise(before, after, since, normal_from, creep, certain, confirmed)

    def _gradual(self, segments: list[Segment], since: int) -> bool:
        levels = [each.level for each in segments if each.stop >= since]
        return bool(np.diff(levels).max() < self.limit)

    def _gain(self) -> float | None:
        *earlier, now = self._segments()
        fresh = 1 if self.exact or now.start in self.confirmed else SHORTEST + 2
        if earlier and now.nights <= fresh and earlier[-1].level - now.level >= self.limit:
            return now.level - earlier[-1].level
        return None
