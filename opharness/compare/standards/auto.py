"""The allowance that needs no tuning. docs/tolerances.md gives the reasons for its constants."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import Floats, all_finite, flat, rounded, spread_out, ulp
from opharness.compare.rounding.arithmetic import (
    APPROXIMATE,
    DEVIATIONS,
    ROUNDING,
    UNKNOWN_LENGTH,
    Spread,
    rounding_of,
)
from opharness.compare.scan import ANYTHING, Allowance, scan
from opharness.compare.standards.protocol import Judgement, Statistic

ULPS = {torch.float16: 3.0}  # a vector unit computes in float16 itself, and rounds at each step
OTHER_ULPS, BYTE_ULPS = 2.0, 1.5
FLUSHED = 1024.0  # times the smallest normal: below it, an intermediate may have left the range
COMFORTABLE = 0.5  # of the first allowance: an output within it needs no spread
RMS_LIMIT = 1.4  # of the errors over their spread; a kernel that rounds at every step has 1
RMS_LUCK = 2.5  # more, over the root of the number of independent errors
FEWEST = 32  # distinct values, for a statistic to mean anything
SAMPLE = 1 << 16


@dataclass(frozen=True)
class Auto:
    rtol: float = 0.0  # these two widen it, for gradients
    atol: float = 0.0
    name: str = "auto"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        first = self._allowance(expected, actual.dtype, None)
        if expected.evidence is None:
            return Judgement(scan(actual, expected.values, first), first)
        found = scan(actual, expected.values, first, give_up=COMFORTABLE)
        if found.used <= COMFORTABLE:
            return Judgement(found, first)

        spread = expected.spread
        allowance = self._allowance(expected, actual.dtype, spread)
        golden = _nearest_world(actual, expected.values, spread)

        def verdict(also: list[torch.Tensor]) -> Judgement:
            found = scan(actual, golden, allowance, also)
            whole = _root_mean_square(actual, golden, first, spread, also) if spread else ()
            # Never under what the first allowance alone can give, so that it grows with the error.
            found = replace(found, used=max(found.used, COMFORTABLE))
            return Judgement(found, allowance, whole, spread)

        found_so = verdict([])
        return verdict(_other_answers(actual, expected)) if found_so.used > 1 else found_so

    def _allowance(
        self, expected: Expected, dtype: torch.dtype, spread: Spread | None
    ) -> Allowance:
        working = torch.finfo(expected.working)
        ulps = ULPS.get(dtype, BYTE_ULPS if dtype.itemsize == 1 else OTHER_ULPS)
        summing = 0 if expected.evidence else DEVIATIONS * ROUNDING * math.sqrt(UNKNOWN_LENGTH)
        relative = (DEVIATIONS * APPROXIMATE + summing) * working.eps + self.rtol
        absolute = (2 * APPROXIMATE + summing) * working.eps * expected.typical
        absolute += FLUSHED * working.tiny + self.atol

        def allowance(golden: Floats, part: slice) -> Floats:
            allowed = ulp(golden, dtype)
            allowed *= ulps
            allowed += np.abs(golden) * relative
            allowed += absolute
            if spread is not None:
                carried = spread.deviation[part].double().numpy() * DEVIATIONS
                if expected.working == torch.float64:  # slower, but the squares may overflow
                    allowed = np.hypot(allowed, carried)
                else:
                    allowed = np.sqrt(allowed * allowed + carried * carried)
                allowed[carried == np.inf] = ANYTHING
            return allowed

        return allowance


def _nearest_world(
    actual: torch.Tensor, golden: torch.Tensor, spread: Spread | None
) -> torch.Tensor:
    """Where sound formulas differ on NaN and infinity, the answer that the op is nearest to."""
    if spread is None or spread.skipping is None:
        return golden
    skipping, got, golden = (one.double() for one in (spread.skipping, actual, golden))
    nearer = ((got - skipping).abs() < (got - golden).abs()) | ~golden.isfinite()
    golden = torch.where(nearer & got.isfinite() & skipping.isfinite(), skipping, golden)
    same = (got == skipping) | (got.isnan() & skipping.isnan())
    if spread.loose_infinities:
        same |= ~got.isfinite() & ~golden.isfinite()
    return torch.where(same & ~got.isfinite(), got, golden)


def _other_answers(actual: torch.Tensor, expected: Expected) -> list[torch.Tensor]:
    """Values that are right because torch gives them too."""
    evidence, golden = expected.evidence, expected.values
    assert evidence is not None
    answers = expected.torchs_answers()
    if not all_finite(actual) and not evidence.has_finite_inputs:
        masked = evidence.with_added_masks[expected.index]
        answers += [] if masked is None else [flat(masked)]
    if not all_finite(golden) and (native := expected.native) is not None:
        # Steps in a narrow dtype may overflow, which is a fault to find. Here they only choose
        # between NaN and infinity.
        theirs = flat(native).double()
        answers.append(torch.where(golden.double().isfinite(), golden.double(), theirs))
    return answers


def _root_mean_square(
    actual: torch.Tensor,
    golden: torch.Tensor,
    first: Allowance,
    spread: Spread,
    also: list[torch.Tensor],
) -> tuple[Statistic, ...]:
    """Errors that are each allowed may be too large together, as a short accumulator's are."""
    part = spread_out(actual.numel(), SAMPLE)
    got, want, deviation = (
        one[part].double().numpy() for one in (actual, golden, spread.deviation)
    )
    ratios = (got - want) / np.maximum(deviation, first(want, part) * COMFORTABLE)
    for other in also:
        ratios[got == rounded(other[part].double().numpy(), actual.dtype)] = 0
    counted = np.isfinite(ratios) & np.isfinite(deviation)
    distinct = np.unique(want[counted]).size
    # What approximations cost in float32 is a bound, and no spread: it may be met throughout.
    is_narrow = deviation[counted] > np.abs(want[counted]) * rounding_of(torch.float16) / 2
    if distinct < FEWEST or not (actual.itemsize <= 2 or is_narrow.mean() > 0.5):
        return ()
    independent = max(min(distinct, actual.numel() / spread.sharing * counted.mean()), 1)
    value = float(np.sqrt(np.square(ratios[counted]).mean()))
    limit = RMS_LIMIT + RMS_LUCK / math.sqrt(independent)
    return (Statistic("root mean square error, over what rounding explains,", value, limit),)
