"""The values of one tensor, drawn from its spec, a pattern and a random generator."""

import functools
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from opharness.errors import UserError
from opharness.suite.case import Pattern, TensorSpec

Array = NDArray[Any]

_EXTREME = 5.5
_TINY = 2.0**-12  # squares vanish in float16, and beside the usual epsilons
_LARGE = 300.0  # squares overflow float16, and exponentials float32
_TIES = np.array([-2.5, -1, -0.5, -0.0, 0, 0, 0.5, 1, 1.5, 2], dtype=np.float32)
_SMALL_INTEGERS: dict[Pattern, int] = {"normal": 128, "nonfinite": 128, "tiny": 1, "ties": 2}
# Larger tensors repeat one draw. A prime length shows an offset that wraps at a power of two.
_PERIOD = 16_777_213


def draw(spec: TensorSpec, pattern: Pattern, rng: np.random.Generator) -> torch.Tensor:
    """A contiguous CPU tensor."""
    dtype: torch.dtype = getattr(torch, spec.dtype)
    count = math.prod(spec.shape)
    if count == 0:
        return torch.empty(spec.shape, dtype=dtype)
    if count <= _PERIOD or spec.unique:
        return _draw(spec, spec.shape, dtype, pattern, rng).view(spec.shape)
    period = _draw(spec, (_PERIOD,), dtype, pattern, rng)
    whole = torch.empty(count, dtype=dtype)
    for part in whole.split(_PERIOD):
        part.copy_(period[: len(part)])
    return whole.view(spec.shape)


def _draw(
    spec: TensorSpec,
    shape: tuple[int, ...],
    dtype: torch.dtype,
    pattern: Pattern,
    rng: np.random.Generator,
) -> torch.Tensor:
    width = shape[-1] if shape else 1
    grid = (math.prod(shape) // width, width)
    if dtype.is_complex:
        parts = [_floats(grid, pattern, rng) for _ in ("real", "imaginary")]
        return torch.view_as_complex(torch.from_numpy(np.stack(parts, axis=-1))).to(dtype)
    if not dtype.is_floating_point:
        return torch.from_numpy(_integers(spec, grid, dtype, pattern, rng)).to(dtype)
    if spec.bounds is None:
        values = _floats(grid, pattern, rng)
        if dtype == torch.bfloat16 and pattern == "large":
            values[3:4] *= 256  # past float16's range, in case the kernel passes through it
        if dtype.itemsize == 1:  # float8 has a short range, and mostly no infinity
            largest = torch.finfo(dtype).max
            values = np.clip(values * (256 if pattern == "tiny" else 1), -largest, largest)
    else:
        values = _bounded(grid, _inward(spec.bounds, dtype), pattern, rng)
    return torch.from_numpy(values).to(dtype)


def _floats(grid: tuple[int, int], pattern: Pattern, rng: np.random.Generator) -> Array:
    values: Array = rng.standard_normal(grid, dtype=np.float32)
    if grid[1] > 16:  # or a maximum would seldom notice that the end of a long row is missing
        values[0, -1], values[-1, -1] = -_EXTREME, _EXTREME
    if pattern == "normal":
        return values
    if pattern == "ties":
        values = rng.choice(_TIES, grid)
        values[3:4] = 0
    elif pattern != "nonfinite":
        values *= _TINY if pattern == "tiny" else _LARGE
    # Rows of one sign show a maximum that starts at zero, or that takes in padding.
    values[1:2] = -np.abs(values[1:2])
    values[2:3] = np.abs(values[2:3])
    if pattern == "nonfinite":
        _sprinkle(values, (np.nan, np.inf, -np.inf), rng)
        if grid[0] >= 16:  # rows as an attention mask leaves them, from either side
            values[4:6] = rng.standard_normal((2, grid[1]))
            values[4, : grid[1] * 3 // 4] = values[5, grid[1] // 4 + 1 :] = -np.inf
    return values


def _sprinkle(values: Array, specials: tuple[float, ...], rng: np.random.Generator) -> None:
    """Each special gets rows of its own where it can, so that none masks another in a reduction."""
    rows, width = values.shape
    order = rng.permutation(rows)
    for turn in range(len(specials) * max(1, min(rows // 8, 8))):
        values[order[turn % rows], rng.integers(width)] = specials[turn % len(specials)]


def _bounded(
    grid: tuple[int, int], bounds: tuple[float, float], pattern: Pattern, rng: np.random.Generator
) -> Array:
    low, high = bounds
    if math.isfinite(high - low) and pattern != "tiny":
        share = rng.integers(5, size=grid) / 4 if pattern == "ties" else rng.random(grid)
        values = low + share * (high - low)
        if pattern == "large":
            _sprinkle(values, bounds, rng)
    else:
        # The pattern grows out of the legal value nearest to zero, and is mirrored at the ends.
        offsets = _floats(grid, "normal" if pattern == "nonfinite" else pattern, rng)
        values = min(max(0.0, low), high) + offsets.astype(np.float64)
        values = np.where(values < low, 2 * low - values, values)
        values = np.where(values > high, 2 * high - values, values)
    clipped: Array = np.clip(values, low, high)
    return clipped


@functools.lru_cache(maxsize=256)
def _inward(bounds: tuple[float, float], dtype: torch.dtype) -> tuple[float, float]:
    """The bounds as values of the dtype, so that rounding cannot carry a value outside them."""
    info = torch.finfo(dtype)

    def at_least(limit: float) -> float:
        if not math.isfinite(limit):
            return limit
        limit = min(max(limit, info.min), info.max)
        spacing = max(2.0 ** (math.frexp(limit)[1] - 1) if limit else 0, info.tiny) * info.eps
        return float(math.ceil(limit / spacing) * spacing)

    low, high = at_least(bounds[0]), -at_least(-bounds[1])
    return (low, high) if low <= high else bounds


def _integers(
    spec: TensorSpec,
    grid: tuple[int, int],
    dtype: torch.dtype,
    pattern: Pattern,
    rng: np.random.Generator,
) -> Array:
    low, high = _integer_range(spec, grid[0] * grid[1], dtype, pattern)
    if spec.unique:
        values = _unique(grid, low, high, rng)
    else:
        values = rng.integers(low, high, grid, endpoint=True)
        if pattern == "ties" and high - low > 4:
            values = rng.choice(values.ravel()[:3], grid)
        elif values.size > 2:
            values.flat[rng.choice(values.size, 2, replace=False)] = low, high
    if spec.padding is not None and values.size > 1:
        values.flat[rng.choice(values.size, -(-values.size // 4), replace=False)] = spec.padding
    return values


def _integer_range(
    spec: TensorSpec, count: int, dtype: torch.dtype, pattern: Pattern
) -> tuple[int, int]:
    low, high = 0, 1
    if dtype != torch.bool:
        low, high = torch.iinfo(dtype).min, min(torch.iinfo(dtype).max, 2**63 - 1)
    first, last = spec.bounds or (-math.inf, math.inf)
    low, high = math.ceil(max(first, low)), math.floor(min(last, high))
    if low > high:
        raise UserError(f"no {spec.dtype} lies between {first} and {last}; widen the range")
    if math.isfinite(last - first) or pattern == "large":
        return low, high
    reach = count if spec.unique else _SMALL_INTEGERS[pattern]
    centre = min(max(0, low), high)
    return max(low, centre - reach), min(high, centre + reach)


def _unique(grid: tuple[int, int], low: int, high: int, rng: np.random.Generator) -> Array:
    """Distinct throughout where the range allows, and otherwise along the last dimension."""
    rows, width = grid
    span = min(high - low + 1, 2**62)
    if rows * width <= span:
        return low + rng.choice(span, grid, replace=False)
    if width > span:
        raise UserError(
            f"{width} unique values do not fit between {low} and {high}; "
            "limit the tensor's size to its range in the suite"
        )
    return low + np.stack([rng.choice(span, width, replace=False) for _ in range(rows)])
