"""The allowance that needs no tuning. docs/tolerances.md gives the reasons for its constants."""

import math

import numpy as np
import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import Floats, doubles, flat, format_of, spread_out
from opharness.compare.scan import Scan, scan

ULPS = 2.0
HALF_ULPS = 3.0  # a vector unit computes in float16 itself, and rounds at each step
BYTE_ULPS = 1.5
APPROXIMATE = 48.0  # roundings of the working precision, as a cheap exp or rsqrt makes
ROUNDINGS = 16.0  # of values that a few steps add up, and that may cancel
PER_ROOT_TERM = 1.5  # more roundings, for the root of a reduction's length
UNKNOWN_LENGTH = 4096.0  # of the reduction, when there is no reference to ask
FLUSHED = 1024.0  # times the smallest normal: below it, an intermediate may have left the range
OWN_ERROR = 4.0  # times the yardstick's error at the element
USUAL_ERROR = 16.0  # times its median error
STEPWISE = 4.0  # roundings of the output's dtype, as torch makes between a reference's steps
MOST_RERUN = 1 << 25  # elements; the runs take about a hundred bytes for each
COMFORTABLE = 0.5  # of the part of the allowance that needs no further run of the reference


def judge(actual: torch.Tensor, expected: Expected) -> Scan:
    dtype = actual.dtype

    def allowed(golden: Floats, part: slice) -> Floats:
        return allowance(expected, dtype, golden, part)

    if expected.noise is None:
        first = scan(actual, expected.values, allowed)
        if first.used <= COMFORTABLE or not _can_rerun(expected):
            return first
        expected.noise = _noise(expected, dtype)
    return scan(actual, expected.values, allowed, _other_answers(expected))


def _can_rerun(expected: Expected) -> bool:
    return expected.evidence is not None and expected.values.numel() <= MOST_RERUN


def _other_answers(expected: Expected) -> list[torch.Tensor]:
    """Values that are right because torch gives them too."""
    answers = [] if expected.yardstick is None else [flat(expected.yardstick)]
    if expected.evidence is None or expected.native is None:
        return answers
    native, golden = flat(expected.native).double(), expected.values.double()
    if expected.evidence.is_one_kernel:
        return [*answers, native]
    # Steps in a narrow dtype may overflow, which is a fault to find. Here they only choose between
    # NaN and infinity.
    return [*answers, torch.where(golden.isfinite(), golden, native)]


def allowance(expected: Expected, dtype: torch.dtype, golden: Floats, part: slice) -> Floats:
    working = format_of(expected.working)
    growth = 0 if _can_rerun(expected) else PER_ROOT_TERM * UNKNOWN_LENGTH**0.5
    ulps = HALF_ULPS if dtype == torch.float16 else BYTE_ULPS if dtype.itemsize == 1 else ULPS
    allowed = format_of(dtype).ulp(golden)
    allowed *= ulps
    allowed += np.abs(golden) * ((APPROXIMATE + growth) * working.eps)
    allowed += (ROUNDINGS + growth) * working.eps * expected.typical + FLUSHED * working.tiny
    if expected.noise is not None:
        allowed += expected.noise[part]
    return allowed


def _noise(expected: Expected, dtype: torch.dtype) -> Floats:
    """What further runs of the reference add to the allowance of each element."""
    evidence, index = expected.evidence, expected.index
    assert evidence is not None
    golden = doubles(expected.golden)
    eps = format_of(expected.working).eps
    width = golden.size // max(math.prod(expected.shape[:-1]), 1)
    noise = np.zeros_like(golden)

    if expected.working == torch.float32 and expected.yardstick is not None:
        error = _finite(np.abs(doubles(expected.yardstick) - golden))
        noise += OWN_ERROR * (error + evidence.nearby_error(index) + evidence.coarseness(index))
        noise += USUAL_ERROR * _usual(error, width)

    slope = evidence.sensitivity(index)
    slope = np.maximum(slope, _usual(slope, width))
    size = _finite(np.abs(golden))
    growth = PER_ROOT_TERM * (evidence.reach(index).fan_in - 1) ** 0.5
    # A later sum may cancel and lay an approximation bare. Twice, as the slope is an estimate.
    noise += eps * (growth * size + (2 * APPROXIMATE + growth) * slope)

    if dtype.itemsize == 2 and expected.native is not None:
        # As good as torch is good enough, unless torch overflows, or loses more than roundings.
        error = np.abs(doubles(expected.native) - golden)
        noise += np.where(error <= STEPWISE * format_of(dtype).eps * (size + slope), 2 * error, 0)
    return _finite(noise)


def _usual(values: Floats, width: int) -> Floats:
    """The median of each element's row, or of the whole output if that is more.

    A median, so that a few huge values do not loosen the rest.
    """
    rows = values.reshape(-1, width)
    overall = np.median(values[spread_out(values.size, 4096)])
    usual: Floats = np.maximum(np.median(rows[:, spread_out(width, 64)], axis=1), overall)
    return np.repeat(usual, width)


def _finite(values: Floats) -> Floats:
    return np.where(values < np.inf, values, 0)
