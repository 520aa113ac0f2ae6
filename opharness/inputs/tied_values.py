"""The few values of the `ties` pattern, chosen so that x * scale and x / scale end in one half."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

_PLAIN = np.array([-2.5, -1, -0.5, -0.0, 0, 0, 0.5, 1, 1.5, 2])
_HALVES = np.array([-2.5, -0.5, 0.5, 1.5])  # each rounding rule treats one of these its own way
_FURTHEST = 2048  # as far as the `large` pattern goes


def unit(low: float, high: float) -> float:
    """The simplest number in a range: 1, or the nearest power of two, or the shortest in binary."""
    if high < min(-low, 1):
        return -unit(-high, -low)
    if high == 0:
        return 0.0
    top = min(high, 2.0 ** math.ceil(math.log2(max(low, 1))))
    step = 2.0 ** (math.frexp(top)[1] - 1)
    while top // step * step < low:
        step /= 2
    return top // step * step


def floats(bounds: tuple[float, float] | None, units: Collection[float]) -> NDArray[np.float64]:
    """To be drawn from evenly. `units` are those of the call's ranged arguments."""
    values = np.concatenate([_PLAIN, _halves(units)])
    if bounds is None:
        return values
    own = unit(*bounds)
    values = np.concatenate([values, own * 2.0 ** np.arange(-2, 3), bounds])
    values = values[np.isfinite(values) & (bounds[0] <= values) & (values <= bounds[1])]
    return np.concatenate([values, np.full(len(values) // 4, own)])


def integers(low: int, high: int, units: Collection[float]) -> list[int]:
    return [int(one) for one in _halves(units) if one % 1 == 0 and low <= one <= high]


def _halves(units: Collection[float]) -> NDArray[np.float64]:
    """Values that give a half when divided by one of the units, or when multiplied by it."""
    factors = []
    for one in sorted({abs(one) for one in units} - {0, 1}):
        whole, power_of_two = one.as_integer_ratio()
        factors += [one, power_of_two / (whole & -whole)]
    values = np.outer(factors, _HALVES).ravel()
    return values[np.abs(values) <= _FURTHEST]
