"""What two commits' times, taken in turns, say of the code between them."""

import math
from collections.abc import Sequence
from statistics import median, stdev
from typing import Literal

import numpy as np

Reading = Literal["slower", "faster", "same", "unclear"]

# Processes of each commit:
FEWEST = 2
CONFIRMING = 6  # if one process in two runs slow, chance fakes a change once in 4,096 times
MOST = 24

# All are pragmatic, and scored by benchmarks/paired_nights.py.
_PRIOR = 0.02  # how much the ratio differs between pairs of processes, worth one such pair
_CHANGED_Z = 5.0
_SAME_Z = 3.0
_MISS_Z = 2.5  # standard errors by which a step as large as the threshold may measure less
_NEARLY, _LEAST = 0.9, 0.7  # of the threshold: what counts at once, and when the processes run out
_TRIMMED_FROM = 10  # processes, of which a fifth at each end may then be strays


def usual_deviation(cases: Sequence[Sequence[float]]) -> float:
    """That of the middle case's ratios. One case's few ratios may agree by chance."""
    # Wilson and Hilferty's approximation of a sample deviation's median.
    found = [stdev(one) / (1 - 2 / (9 * (len(one) - 1))) ** 1.5 for one in cases if len(one) > 1]
    return float(median(found or [0]))


def estimate(ratios: Sequence[float], usual: float) -> tuple[float, float]:
    """The mean of these log ratios, and its error. Other cases show a deviation of `usual`."""
    count, ordered = len(ratios), np.sort(ratios)
    cut = count // 5 * (count >= _TRIMMED_FROM)
    kept = ordered[cut : count - cut]
    squares = np.clip(ordered, kept[0], kept[-1]).var() * count * (count / len(kept)) ** 2
    deviation = max(math.sqrt((squares + _PRIOR**2) / count), usual)
    return float(kept.mean()), deviation / math.sqrt(count)


def reading(change: float, error: float, processes: int, limit: float) -> Reading:
    """`limit` is the log of the threshold. An exact clock has no error."""
    if processes >= CONFIRMING or not error:
        bar = _NEARLY * limit if error else limit
        if processes >= MOST:
            bar = max(min(bar, limit - _MISS_Z * error), _LEAST * limit)
        if change >= max(bar, _CHANGED_Z * error):
            return "slower"
        if -change >= max(limit / 2, _CHANGED_Z * error):
            return "faster"
    elif -change >= limit / 2:
        return "unclear"
    return "same" if change + _SAME_Z * error < limit else "unclear"
