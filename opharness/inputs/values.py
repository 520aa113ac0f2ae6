"""The values of one tensor, drawn from its spec, a pattern and a random generator."""

import functools
import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from opharness.errors import UserError
from opharness.inputs import host_memory, tied_values
from opharness.suite.case import Pattern, TensorSpec
from opharness.suite.dtypes import integer_range

Array = NDArray[Any]
Sample = Callable[[int], Array]  # so many values
Rng = np.random.Generator
Bounds = tuple[float, float]

_EXTREME = 5.5
_SCALES: dict[Pattern, float] = {
    "tiny": 2.0**-12,  # squares vanish in float16, and beside the usual epsilons
    "large": 300.0,  # squares overflow float16, and exponentials float32
}
_NARROWER = 1000  # so that float16 still tells the values apart
_SMALL_INTEGERS: dict[Pattern, int] = {"normal": 128, "nonfinite": 128, "tiny": 1, "ties": 2}
_MOST_INTEGER = 2**63 - 1  # they are drawn as int64
_MOST_DRAWN = 1 << 22  # for one tensor: drawing a value costs ten times what copying it does


def draw(
    spec: TensorSpec, pattern: Pattern, rng: Rng, beside: Collection[TensorSpec] = ()
) -> torch.Tensor:
    """A contiguous CPU tensor. `beside` are the tensors with which it should make ties."""
    tensor = host_memory.empty(spec.shape, getattr(torch, spec.dtype))
    if tensor.numel() == 0:
        return tensor
    rows = tensor.view(-1, spec.shape[-1] if spec.shape else 1)
    units = _units(beside)
    if tensor.is_complex():
        for part in torch.view_as_real(rows).unbind(-1):
            _floats(part, None, pattern, rng, units)
    elif tensor.is_floating_point():
        _floats(rows, spec.bounds and _inward(spec.bounds, tensor.dtype), pattern, rng, units)
    else:
        _integers(rows, spec, pattern, rng, units)
    return tensor


def _fill(target: torch.Tensor, sample: Sample, rng: Rng) -> None:
    """A large target repeats one sample, each time from another start, so that it has no period."""
    if target.numel() == 0:
        return
    first, *rest = target.view(-1).split(_MOST_DRAWN)
    first.copy_(torch.from_numpy(sample(len(first))))
    for part in rest:
        start = int(rng.integers(1, len(first)))
        head = first[start : start + len(part)]
        part[: len(head)] = head
        part[len(head) :] = first[: len(part) - len(head)]


def _units(specs: Collection[TensorSpec]) -> list[float]:
    ranged = ((spec.bounds, getattr(torch, spec.dtype)) for spec in specs if spec.bounds)
    return [
        tied_values.unit(*_inward(ends, dtype)) for ends, dtype in ranged if dtype.is_floating_point
    ]


def _floats(
    rows: torch.Tensor, bounds: Bounds | None, pattern: Pattern, rng: Rng, units: list[float]
) -> None:
    if pattern == "ties":
        _tied(rows, bounds, rng, units)
    elif bounds is None:
        _bell(rows, pattern, rng, functools.partial(_in_format, rows.dtype, pattern))
        if rows.dtype == torch.bfloat16 and pattern == "large":
            rows[3:4] *= 256  # past float16's range, in case the kernel passes through it
    elif math.isfinite(bounds[1] - bounds[0]) and pattern != "tiny":
        _fill(rows, lambda count: rng.uniform(*bounds, count).clip(*bounds), rng)
        if pattern == "large":
            _sprinkle(rows, np.array(bounds), rng)
    else:
        finite = "normal" if pattern == "nonfinite" else pattern
        _bell(rows, finite, rng, functools.partial(_mirrored, *bounds))


def _bell(rows: torch.Tensor, pattern: Pattern, rng: Rng, fit: Callable[[Array], Array]) -> None:
    """Normal values at the pattern's scale, each passed through `fit`."""
    height, width = rows.shape
    scale = _SCALES.get(pattern, 1.0)

    def put(target: torch.Tensor, change: Callable[[Array], Array] = lambda same: same) -> None:
        _fill(target, lambda n: fit(change(rng.standard_normal(n, np.float32) * scale)), rng)

    put(rows)
    signed = pattern != "normal"
    if signed:  # rows of one sign show a maximum that starts at zero, or that takes in padding
        put(rows[1:2], lambda values: -np.abs(values))
        put(rows[2:3], np.abs)
    if pattern == "large":  # a mean far above the spread cancels in a one-pass variance
        put(rows[4:5], lambda values: scale + values / _NARROWER)
    if width > 16:  # or a maximum would seldom notice that the end of a long row is missing
        low, high = torch.from_numpy(fit(np.array([-_EXTREME, _EXTREME]) * scale))
        rows[0, -1], rows[-1, -1] = low, low if signed and height == 2 else high
    if pattern == "nonfinite":
        specials = fit(np.array([np.nan, np.inf, -np.inf]))
        _sprinkle(rows, specials, rng)
        if height >= 16:  # rows as an attention mask leaves them, from either side
            put(rows[4:6])
            rows[4, : width * 3 // 4] = rows[5, width // 4 + 1 :] = torch.tensor(specials[-1])


def _tied(rows: torch.Tensor, bounds: Bounds | None, rng: Rng, units: list[float]) -> None:
    few = _in_format(rows.dtype, "ties", tied_values.floats(bounds, units))
    kinds = ((rows, few), (rows[1:2], few[few <= 0]), (rows[2:3], few[few >= 0]))
    choose: Callable[..., Array] = rng.choice
    for target, values in (*kinds, (rows[3:4], few[few == 0][-1:])):
        if len(values):
            _fill(target, functools.partial(choose, values), rng)
    if bounds:  # a scale may have this one element
        rows[0, 0] = torch.tensor(tied_values.unit(*bounds), dtype=torch.float64)


def _in_format(dtype: torch.dtype, pattern: Pattern, values: Array) -> Array:
    """float8 has a short range, and mostly no infinity."""
    if dtype.itemsize > 1:
        return values
    largest = torch.finfo(dtype).max
    clipped: Array = np.clip(values * (256 if pattern == "tiny" else 1), -largest, largest)
    return clipped


def _mirrored(low: float, high: float, offsets: Array) -> Array:
    """The pattern grows out of the legal value nearest to zero, and is mirrored at the ends."""
    values = min(max(0.0, low), high) + offsets.astype(np.float64)
    values = np.where(values < low, 2 * low - values, values)
    return np.where(values > high, 2 * high - values, values).clip(low, high)


def _sprinkle(rows: torch.Tensor, specials: Array, rng: Rng) -> None:
    """Each special gets rows of its own where it can, so that none masks another in a reduction."""
    height, width = rows.shape
    turns = len(specials) * max(1, min(height // 8, 8))
    order = rng.choice(height, min(height, turns), replace=False)
    values = torch.from_numpy(specials)  # torch 2.5 cannot store a Python number in float8
    for turn in range(turns):
        rows[order[turn % height], rng.integers(width)] = values[turn % len(values)]


@functools.lru_cache(maxsize=256)
def _inward(bounds: Bounds, dtype: torch.dtype) -> Bounds:
    """The bounds as values of the dtype, so that rounding cannot carry a value outside them."""
    info = torch.finfo(dtype)

    def at_least(limit: float) -> float:
        if not math.isfinite(limit):
            return limit
        limit = min(max(limit, info.min), info.max)
        spacing = max(2.0 ** (math.frexp(limit)[1] - 1) if limit else 0, info.tiny) * info.eps
        return float(math.ceil(limit / spacing) * spacing)

    low, high = at_least(bounds[0]), 0.0 - at_least(-bounds[1])  # never -0.0
    return (low, high) if low <= high else bounds


def _integers(
    rows: torch.Tensor, spec: TensorSpec, pattern: Pattern, rng: Rng, units: list[float]
) -> None:
    low, high = _integer_range(spec, rows.numel(), pattern)
    if spec.unique:
        return _unique(rows, low, high, spec.padding, rng)
    # Requantising meets a tie only at an integer as large as its scale is small.
    least, most = _integer_range(spec, 0, "large")
    halves = [] if spec.bounds else tied_values.integers(least, most, units)

    def sample(count: int) -> Array:
        values = rng.integers(low, high, count, endpoint=True)
        if pattern == "ties" and high - low > 4:
            values = rng.choice(values[:3], count)
        elif count > 2:
            values[rng.choice(count, 2, replace=False)] = low, high
        if halves:
            values[::3] = rng.choice(halves, len(values[::3]))
        if spec.padding is not None:
            values[_quarter(count, rng)] = spec.padding
        return values

    _fill(rows, sample, rng)


def _quarter(count: int, rng: Rng) -> Array:
    """The places that hold padding."""
    return rng.choice(count, -(-count // 4) if count > 1 else 0, replace=False)


def _integer_range(spec: TensorSpec, count: int, pattern: Pattern) -> tuple[int, int]:
    low, high = integer_range(spec.dtype)
    first, last = spec.bounds or (-math.inf, math.inf)
    low, high = math.ceil(max(first, low)), math.floor(min(last, high, _MOST_INTEGER))
    if low > high:
        raise UserError(f"no {spec.dtype} lies between {first} and {last}; widen the range")
    if math.isfinite(last - first) or pattern == "large":
        return low, high
    reach = count if spec.unique else _SMALL_INTEGERS[pattern]
    centre = min(max(0, low), high)
    return max(low, centre - reach), min(high, centre + reach)


def _unique(rows: torch.Tensor, low: int, high: int, padding: int | None, rng: Rng) -> None:
    """Distinct throughout where the range allows, and otherwise along the last dimension."""
    (height, width), count = rows.shape, rows.numel()
    span = min(high - low + 1, 2**62)
    if width > span:
        raise UserError(
            f"{width} unique values do not fit between {low} and {high}; "
            "limit the tensor's size to its range in the suite"
        )
    step = 0
    if count > _MOST_DRAWN:  # steps of a length that is coprime to the span visit each value once
        step = int(rng.integers(1, 1 << 40))
        while math.gcd(step, span) > 1:
            step += 1
        values = np.arange(_MOST_DRAWN) * step % span
    elif count <= span:
        values = rng.choice(span, count, replace=False)
    else:
        values = np.concatenate([rng.choice(span, width, replace=False) for _ in range(height)])
    padded = np.zeros(len(values), dtype=bool)
    if padding is not None:
        padded[_quarter(len(values), rng)] = True
    for part in rows.view(-1).split(_MOST_DRAWN):
        part.copy_(torch.from_numpy(np.where(padded, padding or 0, low + values)[: len(part)]))
        values += step * _MOST_DRAWN % span
        values -= span * (values >= span)
