"""A median, its interval, and when to stop sampling. Nothing here reads a clock."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, median

PRECISION = 0.01
_TAIL = 0.025
# Below this, even the whole range covers the median less than 95% of times.
_FEWEST_FOR_INTERVAL = 6
_FEWEST_SETTLED = 16
_FEWEST = 3
_RECENT = 5


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float
    high: float
    samples: int
    noisy: bool


def estimate(samples: Sequence[float]) -> Estimate:
    """The median with a 95% interval from order statistics, which assumes no distribution."""
    ordered = sorted(samples)
    middle, outside = median(ordered), _outside(len(ordered))
    low, high = ordered[outside], ordered[-1 - outside]
    wide = max(high - middle, middle - low) > PRECISION * middle
    return Estimate(middle, low, high, len(ordered), wide or len(ordered) < _FEWEST_FOR_INTERVAL)


@functools.cache
def _outside(count: int) -> int:
    """How many of the sorted samples lie beyond each end of the interval."""
    if count > 200:
        return int(NormalDist(count / 2, math.sqrt(count) / 2).inv_cdf(_TAIL) - 0.5)
    rank, chance = 0, 0.5**count
    while (chance := chance + math.comb(count, rank + 1) * 0.5**count) <= _TAIL:
        rank += 1
    return rank


def steady_part(samples: Sequence[float]) -> Sequence[float]:
    """What is left once the samples taken while the time was still moving are dropped."""
    while len(samples) >= _FEWEST_SETTLED and _halves_differ(samples):
        samples = samples[len(samples) // 2 :]
    return samples


def _halves_differ(samples: Sequence[float]) -> bool:
    early, late = estimate(samples[: len(samples) // 2]), estimate(samples[len(samples) // 2 :])
    apart = early.low > late.high or late.low > early.high
    return apart and abs(early.median - late.median) > PRECISION / 2 * late.median


def _still_falling(samples: Sequence[float], so_far: Estimate) -> bool:
    return max(samples[-_RECENT:]) < so_far.low * (1 - PRECISION)


class NoisyRule:
    """Stops once the time is steady and its median known to ±1%, or when the budget ends."""

    def __init__(self, budget_s: float, warm_up_s: float, least_s: float) -> None:
        self._budget_s = budget_s
        self._warm_up_s = min(warm_up_s, budget_s / 4)
        self._least_s = self._warm_up_s + least_s
        self._samples: list[float] = []
        self._next_look = _FEWEST_SETTLED

    def add(self, sample: float, elapsed_s: float) -> Estimate | None:
        """Take a sample that ended `elapsed_s` after the start. Gives the result on the last."""
        if elapsed_s >= self._warm_up_s:
            self._samples.append(sample)
        count = len(self._samples)
        if elapsed_s >= self._budget_s and count >= _FEWEST:
            return estimate(steady_part(self._samples))
        if elapsed_s < self._least_s or count < self._next_look:
            return None
        # Looking after every sample would stop on lucky runs, and cost more than sampling.
        self._next_look = count + count // 4
        steady = steady_part(self._samples)
        result = estimate(steady)
        if result.noisy or len(steady) < _FEWEST_SETTLED or _still_falling(steady, result):
            return None
        return result


class ExactRule:
    """For a modelled clock, where equal calls take equal times: stops when two in a row agree."""

    def __init__(self, budget_s: float, first: float) -> None:
        self._budget_s = budget_s
        self._samples = [first]

    def add(self, sample: float, elapsed_s: float) -> Estimate | None:
        if sample == self._samples[-1]:
            return Estimate(sample, sample, sample, samples=2, noisy=False)
        self._samples.append(sample)
        count = len(self._samples)
        if count < _FEWEST_SETTLED and (elapsed_s < self._budget_s or count < _FEWEST):
            return None
        return estimate(self._samples)
