"""Errors that are each allowed, but lean one way. They add up over the layers of a model."""

import numpy as np
import torch

from opharness.check_table import Check
from opharness.compare.expected import Expected
from opharness.compare.explanation import subject_of
from opharness.compare.formats import Floats, flat, rounded, spread_out, ulp
from opharness.compare.rounding.arithmetic import Spread
from opharness.results import Finding, Label

SAMPLE = 1 << 14
FEWEST = 32  # distinct values; equal inputs repeat one error
STEADY = 0.6  # in eps: a constant that was rounded to the dtype accounts for 0.5
SHARED = 1.5  # more, for roundings that a whole row shares, such as its norm's
SIGMAS = 6.0
ONE_SIDED = 0.3  # of a step: floor leans by 0.5, and another rule for ties by under 0.25
CLEAR = 1024.0  # only values this many times above float32's noise are looked at


def find_bias(actual: torch.Tensor, expected: Expected, spread: Spread | None) -> Finding | None:
    """For a flat output of 16 bits or fewer: in a wider one, the allowance is already as tight."""
    if actual.itemsize > 2 or actual.numel() < FEWEST:
        return None
    subject = subject_of(expected)
    form, part = torch.finfo(actual.dtype), spread_out(actual.numel(), SAMPLE)
    got, golden = (tensor[part].double().numpy() for tensor in (actual, expected.values))
    nearest = rounded(golden, actual.dtype)
    if np.count_nonzero(got != nearest) < got.size / 8:
        return None

    floor = max(form.tiny, CLEAR * torch.finfo(torch.float32).eps * expected.typical)
    clear = (np.abs(golden) > floor) & np.isfinite(got - nearest)
    if spread is not None:
        clear &= spread.deviation[part].numpy() < 2 * form.eps * np.abs(golden)
    kept = np.flatnonzero(clear)[np.unique(golden[clear], return_index=True)[1]]
    if np.unique(nearest[kept]).size < FEWEST:
        return None
    got, golden, nearest = got[kept], golden[kept], nearest[kept]

    if _truncates(got, golden, nearest, ulp(golden, actual.dtype)):
        hint = "round to nearest, as Cast does with CAST_RINT"
        message = f"rounds toward zero{subject}"
        return Finding(Check.BIAS, "error", message, "steady bias").with_hint(hint)

    for scale, words in ((golden, ("small", "large")), (np.abs(golden), ("low", "high"))):
        error = (got - golden) / scale
        # On peculiar values, rounding to nearest leans too, and may do so either way.
        excess = min(_lean(error), _lean((got - nearest) / scale)) - STEADY * form.eps
        if excess <= 0 or excess <= SHARED * form.eps / _independent(expected) ** 0.5:
            continue
        if expected.native is not None:  # torch too may round a constant, such as an exponent
            native = flat(expected.native)[part].double().numpy()[kept]
            if _lean((got - native) / scale) <= STEADY * form.eps / 2:
                continue
        mean = float(error.mean())
        message = f"is {abs(mean):.2%} too {words[mean > 0]} on average{subject}"
        details = (
            (Label.WHERE, f"throughout; rounding accounts for {STEADY * form.eps:.2%}"),
            (Label.HINT, "look for a wrong constant or divisor, or for rounding that is one-sided"),
        )
        return Finding(Check.BIAS, "error", message, "steady bias", details)
    return None


def find_one_sided_rounding(actual: torch.Tensor, expected: Expected) -> Finding | None:
    """For a flat, quantised output that has passed, as floor's does under `atol = 1`."""
    part = spread_out(actual.numel(), SAMPLE)
    got, golden = (tensor[part].double().numpy() for tensor in (actual, expected.values))
    least, most = np.nanmin(golden, initial=np.inf), np.nanmax(golden, initial=-np.inf)
    inside = (golden > least) & (golden < most)  # the ends may be clamped
    step = ulp(golden, actual.dtype) if actual.is_floating_point() else 1
    error, sign = ((got - golden) / step)[inside], np.sign(golden[inside])
    if error.size < FEWEST or not np.abs(error).max() <= 1:
        return None
    ways = ((error, ("down", "up")), (error * sign, ("toward zero", "away from zero")))
    for errors, words in ways:
        if _lean(errors) > ONE_SIDED:
            message = f"rounds {words[bool(errors.mean() > 0)]}{subject_of(expected)}"
            where = f"throughout; {np.mean(error != 0):.0%} of the elements are off by one"
            finding = Finding(Check.BIAS, "error", message, "steady bias", ((Label.WHERE, where),))
            return finding.with_hint("round as the reference does; to nearest is CAST_RINT")
    return None


def _lean(errors: Floats) -> float:
    """How far from zero the mean surely is."""
    return float(abs(errors.mean()) - SIGMAS * errors.std() / errors.size**0.5)


def _truncates(got: Floats, golden: Floats, nearest: Floats, gap: Floats) -> bool:
    truncated = np.trunc(golden / gap) * gap
    # A tie may honestly go either way.
    telling = (truncated != nearest) & (np.abs(golden - truncated) > 0.55 * gap)
    # Rounding goes down about half the time. If it hardly ever would, the values are peculiar.
    varied = np.unique(nearest[telling]).size >= FEWEST and telling.mean() < 0.7
    return bool(varied and np.mean(got == truncated) > 0.98)


def _independent(expected: Expected) -> float:
    """How many groups of elements there are that share no rounding."""
    size, spread = expected.values.numel(), expected.spread
    if spread is None:
        return size / expected.shape[-1] if len(expected.shape) > 1 else size
    return max(size / spread.sharing, 1)
