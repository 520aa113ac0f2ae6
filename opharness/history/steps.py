"""Fits levels to a series of log times. Pure numpy, and no opinion on what deserves an alert.

The noise model: each night is its level plus noise that may lean on the night before, may have
two modes, and now and then is a stray of any size. docs/nightly.md explains the constants.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from opharness.history.cards import Floats

SHORTEST = 3  # nights in a level that nobody measured again; fewer may be strays
QUIETEST = 0.001  # noise is never taken to be less
_CLIP = 2.0  # strays are pulled to within this many deviations of their level
_CANDIDATE_Z = 2.6
_USUAL_LEAN = 0.15  # the lag-1 autocorrelation assumed until a series shows its own


@dataclass(frozen=True)
class Segment:
    start: int
    stop: int
    level: float

    @property
    def nights(self) -> int:
        return self.stop - self.start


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
    return max(float(ordered[-1 - cut] - ordered[cut]) / 2.563, QUIETEST)


def needed_z(before: int, after: int, total: int, at_end: bool) -> float:
    """The bar for a step. Chance has few places to fake one near the end, and many further back."""
    places = after if at_end else 4 * total
    return 2.6 + 0.4 * math.log(max(places / 6, 1)) + 6 / total + 3 / before


def fit_exact(logs: Floats) -> Fit:
    """For a clock without noise, where every change is a step."""
    edges = [0, *(np.flatnonzero(np.abs(np.diff(logs)) > 1e-6) + 1).tolist(), len(logs)]
    segments = (Segment(start, stop, float(logs[start])) for start, stop in pairwise(edges))
    return Fit(tuple(segments), Noise(0.0, 0.0), logs)


def fit_steps(logs: Floats, known: Sequence[int] = (), prior: float = 0.0) -> Fit:
    """Levels that change at `known` places and wherever the evidence is strong.

    `prior` is the deviation to expect of a series too short to show its own.
    """
    count = len(logs)
    fixed = sorted({0, *known, count})
    jumps = np.sort(np.abs(np.diff(logs)))
    rough = max(float(jumps[len(jumps) * 3 // 4]) / 1.627, QUIETEST) if count > 4 else prior
    smooth = np.concatenate([_despike(logs[a:b], rough) for a, b in pairwise(fixed)])
    edges = [0]
    for start, stop in pairwise(fixed):
        edges += [*_candidates(smooth, start, stop, rough), stop]
    while True:
        fit = _fit_between(logs, edges, prior)
        margins = {
            after.start: abs(after.level - before.level)
            / fit.noise.error(before.nights, after.nights)
            - needed_z(before.nights, after.nights, count, after.stop == count)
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
    if len(values) < 10:
        return None
    along = np.linspace(-0.5, 0.5, len(values))
    rise = float(along @ values / (along @ along))
    centre = float(values.mean())
    line_misfit = float(np.square(values - centre - rise * along).sum())
    steps_misfit = sum(
        float(np.square(fit.tamed[max(each.start, start) : each.stop] - each.level).sum())
        for each in segments
    )
    price_of_steps = 4 * (len(segments) - 2) * fit.noise.deviation**2
    if line_misfit >= steps_misfit + price_of_steps:
        return None
    return Ramp(centre - rise / 2, centre + rise / 2, fit.noise.error(len(values)) * math.sqrt(12))


def _despike(values: Floats, scale: float) -> Floats:
    """Pulls each night towards the median of the five around it, which keeps steps sharp."""
    if len(values) < 5:
        return values
    windows = np.sort([values[shift : len(values) - 4 + shift] for shift in range(5)], axis=0)
    medians = windows[2]
    around = np.concatenate([medians[:1], medians[:1], medians, medians[-1:], medians[-1:]])
    return np.minimum(np.maximum(values, around - _CLIP * scale), around + _CLIP * scale)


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
        best = int(scores.argmax())
        if scores[best] > _CANDIDATE_Z * scale:
            split = low + SHORTEST + best
            found.append(split)
            pending += [(low, split), (split, high)]
    return sorted(found)


def _fit_between(logs: Floats, edges: list[int], prior: float) -> Fit:
    count, starts, nights = len(logs), edges[:-1], np.diff(edges)
    centres = np.repeat([middle(logs[a:b]) for a, b in pairwise(edges)], nights)
    freedom = count - len(starts)
    own = deviation(logs - centres) ** 2 * count  # a sum of squares over `freedom`
    weight = 2 * max(0.0, 1 - count / 30)
    scale = math.sqrt((own + weight * prior**2) / max(freedom + weight, 1))
    tamed = np.minimum(np.maximum(logs, centres - _CLIP * scale), centres + _CLIP * scale)
    levels = np.add.reduceat(tamed, starts) / nights
    residuals = tamed - np.repeat(levels, nights)
    seen = float(residuals[1:] @ residuals[:-1]) / (float(residuals @ residuals) + 1e-18)
    lean = (count * (seen + 2 * len(starts) / count) + 30 * _USUAL_LEAN) / (count + 30)
    segments = map(Segment, starts, edges[1:], levels.tolist())
    return Fit(tuple(segments), Noise(scale, min(max(lean, 0.0), 0.8)), tamed)
