"""Fits levels to a series of log times. Pure numpy, and no opinion on what deserves an alert.

The noise model: each night is its level plus noise that may lean on the night before, may have
two modes, and now and then is a stray of any size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

SHORTEST = 3  # nights in a level that nobody measured again; fewer may be strays
QUIETEST = 0.001  # noise is never taken to be less
_ROUNDING = 1e-6  # of a clock without noise

# These follow from the normal distribution.
_TENTH_TO_NINETIETH = 2.563  # deviations between those percentiles
_UPPER_QUARTILE_JUMP = 1.627  # deviations that three in four night-to-night jumps stay within

# The rest are pragmatic: tuned on made-up series, and scored by benchmarks/detectors.py.
_CLIP = 2.0  # nights are pulled to within this many deviations of their level
_STRAY = 4.5  # and beyond this many they have no vote
_BRIEF = 5  # fewer nights than this cannot show their noise, nor rule out a second mode
_RARE_MODE_CHANCE = 0.002  # a brief level stands if a second mode would fake it less often
_CANDIDATE_Z = 2.6  # low, since candidates are weeded afterwards
_BRIEF_HANDICAP = 0.5  # so that a brief last level does not outbid a longer one that would stand
_STEP_Z = 2.45  # the bar for a step on its fifth night, to which these add:
_Z_FOR_PLACES = 0.55  # times the log of the places where chance could fake it
_PLACES_A_NIGHT = 4  # for a level that has ended, since both of its ends were free
_Z_FOR_SHORT_SERIES = 6  # over the nights in all, since few nights misjudge the noise
_Z_FOR_SHORT_LEVEL = 3  # over the nights of the level before
_SHORTEST_RAMP = 10  # nights; over fewer, a line and a step look alike
_STEP_PRICE = 4  # variances that each step after the first must save, to beat a line
_PRIOR_FADES = 30  # nights, by which a series speaks for its own noise
PRIOR_NIGHTS = 2  # what the prior is worth before that
_USUAL_LEAN = 0.15  # the lag-1 autocorrelation assumed until a series shows its own
_MOST_LEAN = 0.8  # nearer 1, errors grow without bound and would hide any step


@dataclass(frozen=True)
class Segment:
    start: int
    stop: int
    level: float
    strays: int = 0

    @property
    def nights(self) -> int:
        return self.stop - self.start

    @property
    def span(self) -> range:
        return range(self.start, self.stop)

    @property
    def votes(self) -> int:
        return max(self.nights - self.strays, 1)


@dataclass(frozen=True)
class Noise:
    deviation: float  # of one night
    lean: float  # lag-1 autocorrelation

    def error(self, *nights: float) -> float:
        """The standard error of a sum or difference of means over so many nights each."""
        gain = 2 * self.lean / (1 - self.lean)
        return self.deviation * math.sqrt(sum((1 + gain * (1 - 1 / n)) / n for n in nights))


@dataclass(frozen=True)
class Fit:
    segments: tuple[Segment, ...]
    noise: Noise
    tamed: Floats  # the series with its strays pulled in


@dataclass(frozen=True)
class Ramp:
    first: float
    last: float
    error: float  # of the rise


def middle(values: Floats) -> float:
    """The median, at a tenth of np.median's cost on short arrays."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def deviation(residuals: Floats) -> float:
    """From the 10th to 90th percentile, which covers a second mode but not strays."""
    ordered = np.sort(residuals)
    cut = (len(ordered) + 1) // 10
    return max(float(ordered[-1 - cut] - ordered[cut]) / _TENTH_TO_NINETIETH, QUIETEST)


def fit_exact(logs: Floats) -> Fit:
    """For a clock without noise, where every change is a step."""
    edges = [0, *(np.flatnonzero(np.abs(np.diff(logs)) > _ROUNDING) + 1).tolist(), len(logs)]
    segments = (Segment(start, stop, float(logs[start])) for start, stop in pairwise(edges))
    return Fit(tuple(segments), Noise(0.0, 0.0), logs)


def fit_steps(logs: Floats, known: Sequence[int] = (), prior: float = 0.0) -> Fit:
    """Levels that change at `known` places and wherever the evidence is strong.

    `prior` is the deviation to expect of a series too short to show its own.
    """
    count = len(logs)
    fixed = sorted({0, *known, count})
    jumps = np.sort(np.abs(np.diff(logs)))
    rough = prior
    if count >= _BRIEF:
        rough = max(float(jumps[len(jumps) * 3 // 4]) / _UPPER_QUARTILE_JUMP, QUIETEST)
    smooth = np.concatenate([_despike(logs[a:b], rough) for a, b in pairwise(fixed)])
    edges = [0]
    for start, stop in pairwise(fixed):
        edges += [*_candidates(smooth, start, stop, rough), stop]
    while True:
        fit = _fit_between(logs, edges, prior)
        margins = {
            after.start: _margin(logs, fit.noise, before, after)
            for before, after in pairwise(fit.segments)
            if after.start not in fixed
        }
        weakest = min(margins, key=margins.__getitem__, default=None)
        if weakest is None or margins[weakest] >= 0:
            return fit
        edges.remove(weakest)


def fit_ramp(fit: Fit, start: int) -> Ramp | None:
    """A straight line from `start` to the end, if it explains those nights better than steps."""
    values = fit.tamed[start:]
    segments = [segment for segment in fit.segments if segment.stop > start]
    if len(values) < _SHORTEST_RAMP:
        return None
    along = np.linspace(-0.5, 0.5, len(values))
    rise = float(along @ values / (along @ along))
    centre = float(values.mean())
    line_misfit = float(np.square(values - centre - rise * along).sum())
    steps_misfit = sum(
        float(np.square(fit.tamed[max(each.start, start) : each.stop] - each.level).sum())
        for each in segments
    )
    price_of_steps = _STEP_PRICE * (len(segments) - 2) * fit.noise.deviation**2
    if line_misfit >= steps_misfit + price_of_steps:
        return None
    # Evenly spread places have a variance of 1/12.
    return Ramp(centre - rise / 2, centre + rise / 2, fit.noise.error(len(values)) * math.sqrt(12))


def _despike(values: Floats, scale: float) -> Floats:
    """Pulls each night towards the median of the five around it, which keeps steps sharp."""
    if len(values) < 5:
        return values
    windows = np.sort([values[shift : len(values) - 4 + shift] for shift in range(5)], axis=0)
    medians = windows[2]
    around = np.concatenate([medians[:1], medians[:1], medians, medians[-1:], medians[-1:]])
    return np.asarray(np.clip(values, around - _CLIP * scale, around + _CLIP * scale))


def _candidates(values: Floats, start: int, stop: int, scale: float) -> list[int]:
    """Binary segmentation, with a low bar: fit_steps drops what does not hold up."""
    found = []
    pending = [(start, stop)]
    while pending:
        low, high = pending.pop()
        count = high - low
        if count < 2 * SHORTEST:
            continue
        sums = values[low:high].cumsum()
        left = np.arange(SHORTEST, count - SHORTEST + 1)
        contrast = np.abs(sums[SHORTEST - 1 : count - SHORTEST] - left * (sums[-1] / count))
        scores = contrast / np.sqrt(left * (count - left) / count)
        scores[SHORTEST - _BRIEF :] -= _BRIEF_HANDICAP * scale
        best = int(scores.argmax())
        if scores[best] > _CANDIDATE_Z * scale:
            split = low + SHORTEST + best
            found.append(split)
            pending += [(low, split), (split, high)]
    return sorted(found)


def _margin(logs: Floats, noise: Noise, before: Segment, after: Segment) -> float:
    """By how many standard errors a step clears its bar."""
    count = len(logs)
    z = abs(after.level - before.level) / noise.error(before.votes, after.votes)
    # Chance has few places to fake a step near the end, and many further back.
    places = after.nights if after.stop == count else _PLACES_A_NIGHT * count
    bar = _STEP_Z + _Z_FOR_PLACES * math.log(max(places / _BRIEF, 1))
    bar += _Z_FOR_SHORT_SERIES / count + _Z_FOR_SHORT_LEVEL / before.nights
    short, long = sorted((before, after), key=lambda each: each.nights)
    if short.nights < _BRIEF:
        # So few nights could be a rare second mode: ask how often the others went as far.
        side = math.copysign(1, short.level - long.level)
        beyond = side * (logs - (before.level + after.level) / 2) > 0
        share = (beyond[long.start : long.stop].sum() + 0.5) / (long.nights + 1)
        if share ** beyond[short.start : short.stop].sum() > _RARE_MODE_CHANCE:
            return min(z - bar, 0) - 0.01  # it fails, if only just
    return z - bar


def _fit_between(logs: Floats, edges: list[int], prior: float) -> Fit:
    count, starts, nights = len(logs), edges[:-1], np.diff(edges)
    medians = [middle(logs[start:stop]) for start, stop in pairwise(edges)]
    centres = np.repeat(medians, nights)
    squares = deviation(logs - centres) ** 2 * count
    weight = PRIOR_NIGHTS * max(0.0, 1 - count / _PRIOR_FADES)
    scale = math.sqrt((squares + weight * prior**2) / max(count - len(starts) + weight, 1))
    # A night back at the neighbouring level is no stray: it speaks against the step.
    lowest = np.repeat(np.minimum(medians, [medians[0], *medians[:-1]]), nights)
    stray = (logs > centres + _STRAY * scale) | (logs < lowest - _STRAY * scale)
    tamed = np.clip(logs, lowest - _CLIP * scale, centres + _CLIP * scale)
    strays = np.add.reduceat(stray, starts, dtype=np.intp)
    sums = np.add.reduceat(np.where(stray, 0, tamed), starts)
    levels = np.where(strays < nights, sums / np.maximum(nights - strays, 1), medians)
    fitted = np.repeat(levels, nights)
    tamed[stray] = fitted[stray]
    residuals = tamed - fitted
    seen = float(residuals[1:] @ residuals[:-1]) / (float(residuals @ residuals) + 1e-18)
    bias = 2 * len(starts)  # fitting a level takes about this much from the sum
    lean = (count * seen + bias + _PRIOR_FADES * _USUAL_LEAN) / (count + _PRIOR_FADES)
    segments = map(Segment, starts, edges[1:], levels.tolist(), strays.tolist())
    return Fit(tuple(segments), Noise(scale, min(max(lean, 0.0), _MOST_LEAN)), tamed)
