"""One pass over an output, a cache-sized chunk at a time, so that memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from opharness.compare.formats import Flags, Floats, Indices, flat, rounded

CHUNK = 1 << 16
ANYTHING = np.finfo(np.float64).max  # as an allowance: any answer will do, NaN included
MOST_KEPT = 1 << 18  # places of wrong elements; past this, an even sample stands for them
_TOP_NIBBLE = 16  # the least that a flip of a packed word's top field moves it
_WHOLE = 0.01  # a doubt this near to a whole number is that number

# How far off each of these golden values may be; the slice says where they are in the output.
Allowance = Callable[[Floats, slice], Floats]


@dataclass(frozen=True)
class Wrong:
    """The wrong elements of an output, by their places in row-major order."""

    count: int
    first: int
    last: int
    places: Indices
    weights: Floats  # how many wrong elements each of `places` stands for


@dataclass(frozen=True)
class Scan:
    used: float  # the largest error, as a share of its allowance
    worst: int = 0
    allowed: float = 0.0  # at the worst element
    wrong: Wrong | None = None


class ErrorCount:
    def __init__(self, size: int) -> None:
        self._quota = max(MOST_KEPT * CHUNK // max(size, 1), 16)
        self._count = self._first = self._last = 0
        self._places: list[Indices] = []
        self._weights: list[Floats] = []

    def add(self, start: int, wrong: Flags) -> None:
        count = int(np.count_nonzero(wrong))
        if count == 0:
            return
        first = int(wrong.argmax())
        step = 1 if count <= self._quota else count // self._quota + 1 | 1
        places = np.flatnonzero(wrong[first::step]) * step + first
        if self._count == 0:
            self._first = start + first
        self._last = start + int(places[-1] + np.flatnonzero(wrong[places[-1] :])[-1])
        self._count += count
        self._places.append(places + start)
        self._weights.append(np.full(places.size, count / places.size))

    def wrong(self) -> Wrong | None:
        if self._count == 0:
            return None
        places, weights = np.concatenate(self._places), np.concatenate(self._weights)
        return Wrong(self._count, self._first, self._last, places, weights)


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK, size)) for start in range(0, size, CHUNK))


def linear(rtol: float, atol: float) -> Allowance:
    def allowance(golden: Floats, _: slice) -> Floats:
        allowed: Floats = np.abs(golden)
        allowed *= rtol
        allowed += atol or np.finfo(golden.dtype).tiny  # an error of 0 is then a share of 0
        return allowed

    return allowance


def finite_errors(actual: torch.Tensor, golden: torch.Tensor) -> Iterator[tuple[Floats, Floats]]:
    """The errors that are numbers, and the sizes of their golden values, a chunk at a time."""
    for part in chunks(actual.numel()):
        true = golden[part].double().numpy()
        errors = np.abs(actual[part].double().numpy() - true)
        finite = np.isfinite(errors)
        yield errors[finite], np.abs(true[finite])


def scan(
    actual: torch.Tensor,
    golden: torch.Tensor,
    allowance: Allowance,
    also: Sequence[torch.Tensor] = (),
    sure_ulps: int | None = None,
    give_up: float = np.inf,
) -> Scan:
    """Judges flat floating-point tensors. Run it under `np.errstate(all="ignore")`.

    An element that equals one of `also`, rounded to its dtype, is right. Chunks that lie within
    `sure_ulps` of a golden tensor of the same dtype are skipped, and so left out of `used`. The
    scan ends early once `used` is over `give_up`.
    """
    size, dtype = actual.numel(), actual.dtype
    work = torch.float32 if dtype == golden.dtype == torch.float16 else torch.float64
    screen = _Screen(actual, golden, sure_ulps)
    tally, used, worst, allowed_there = ErrorCount(size), 0.0, 0, 0.0
    for part in chunks(size):
        if screen.passes(part):
            continue
        got, want = (_read(tensor, part, work) for tensor in (actual, golden))
        allowed = allowance(want, part)
        ratio = got - want
        np.abs(ratio, out=ratio)
        ratio /= allowed
        at = int(ratio.argmax())  # the first NaN, if there is one
        if not ratio[at] <= 1:
            if also or not ratio[at] < np.inf:
                doubtful = np.flatnonzero(~(ratio <= 1))
                others = [_read(other, part, torch.float64)[doubtful] for other in also]
                pair = got[doubtful], want[doubtful]
                right = _excused(*pair, allowed[doubtful], others, dtype)
                ratio[doubtful] = np.where(right, 0, np.fmin(ratio[doubtful], np.inf))
                at = int(ratio.argmax())
            tally.add(part.start, ratio > 1)
        if ratio[at] > used:
            used, worst, allowed_there = float(ratio[at]), part.start + at, float(allowed[at])
        if used > give_up:
            break
    return Scan(used, worst, allowed_there, tally.wrong())


def scan_integers(
    actual: torch.Tensor,
    golden: torch.Tensor,
    slack: float,
    also: Sequence[torch.Tensor] = (),
    doubt: torch.Tensor | None = None,
) -> Scan:
    """Judges flat integers or bools, which may be `slack` apart, or each its own `doubt`."""
    tally, furthest, worst = ErrorCount(actual.numel()), 0.0, 0
    for part in chunks(actual.numel()):
        got, want = (_read(tensor, part, actual.dtype) for tensor in (actual, golden))
        unequal = got != want
        for other in also:
            unequal &= got != _read(other, part, actual.dtype)
        if not unequal.any():
            continue
        # A float64 cannot tell large neighbours apart.
        gap = np.maximum(np.abs(got.astype(np.float64) - want), 1) * unequal
        if doubt is not None:
            reach = doubt[part].numpy() + _WHOLE
            # The top field of a packed word may flip its sign bit.
            wrapped = np.where(reach >= _TOP_NIBBLE, 256.0**actual.itemsize - gap, np.inf)
            gap *= np.minimum(gap, wrapped) > reach
        tally.add(part.start, gap > slack)
        if gap.max() > furthest:
            furthest, worst = float(gap.max()), part.start + int(gap.argmax())
    used = furthest / slack if slack else np.inf if furthest else 0.0
    return Scan(used, worst, slack, tally.wrong())


def differing(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor | None:
    """Where two tensors of one shape and dtype differ in their bits, or None if nowhere."""
    left, right = bytes_of(a), bytes_of(b)
    if left.tobytes() == right.tobytes() if left.size < CHUNK else _same(left, right):
        return None
    return torch.from_numpy((left != right).any(axis=1)).reshape(a.shape)


def bytes_of(tensor: torch.Tensor) -> np.typing.NDArray[np.uint8]:
    """A row of bytes for each element."""
    values = flat(tensor)
    if values.stride(0) != 1:  # not `contiguous`, which overlooks the stride of one element
        values = torch.empty(values.shape, dtype=values.dtype).copy_(values)
    return values.view(torch.uint8).numpy().reshape(-1, tensor.itemsize)


def _same(left: np.typing.NDArray[np.uint8], right: np.typing.NDArray[np.uint8]) -> bool:
    return all(np.array_equal(left[part], right[part]) for part in chunks(len(left)))


def _read(tensor: torch.Tensor, part: slice, dtype: torch.dtype) -> Floats:
    return (tensor if tensor.numel() <= CHUNK else tensor[part]).to(dtype).numpy()


def _excused(
    got: Floats, want: Floats, allowed: Floats, others: list[Floats], dtype: torch.dtype
) -> Flags:
    """The elements that are right although their error is too large, or is no number."""

    def equal(values: Floats) -> Flags:
        same: Flags = (got == values) | (np.isnan(got) & np.isnan(values))
        return same

    largest = torch.finfo(dtype).max
    right = equal(want) | (equal(rounded(want, dtype)) & (np.abs(want) > largest))
    # At the edge of the range, an error that is allowed decides whether a value overflows.
    right |= (got == np.copysign(np.inf, want)) & (np.abs(want) + allowed > largest)
    # The reference asked for its dtype's largest value.
    right |= (got == np.copysign(largest, want)) & (np.abs(want) == np.finfo(np.float64).max)
    right |= allowed == ANYTHING
    for other in others:
        right |= equal(rounded(other, dtype))
    return right


class _Screen:
    """Clears a chunk of 16-bit floats by their bits alone, which is several times quicker."""

    RETRY = 16  # chunks to leave alone after one that it could not clear

    def __init__(self, actual: torch.Tensor, golden: torch.Tensor, ulps: int | None) -> None:
        usable = ulps is not None and actual.dtype == golden.dtype and actual.itemsize == 2
        self._ulps, self._wait = ulps or 0, 0
        self._bits = [t.view(torch.uint16).numpy() for t in (actual, golden)] if usable else []
        self._infinity = 0x7C00 if actual.dtype == torch.float16 else 0x7F80

    def passes(self, part: slice) -> bool:
        if not self._bits or self._wait > 0:
            self._wait -= 1
            return False
        got, want = (bits[part] for bits in self._bits)
        steps = got - want
        if steps.max() == 0:
            return True
        steps += self._ulps
        if steps.max() <= 2 * self._ulps and all(
            np.bitwise_and(bits, 0x7FFF, out=steps).max() < self._infinity for bits in (got, want)
        ):
            return True
        self._wait = self.RETRY
        return False
