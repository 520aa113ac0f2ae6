"""Turns wrong elements into a finding: how many, where, the worst, and the likely fault."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from opharness.check_table import Check
from opharness.compare.error_patterns import BLOCK_BYTES, TAIL, index_text, map_of, place_of
from opharness.compare.expected import Expected
from opharness.compare.formats import Flags, Floats, flat, name_of
from opharness.compare.scan import Scan, bytes_of
from opharness.compare.standards.protocol import Statistic
from opharness.results import Cause, Finding, Label

SLIGHT = 2.0**-4  # of a value's size: less than this is lost precision, not a wrong value
SLIGHTLY = "slightly wrong values"  # a cause of its own, so that it hides no worse one
IMPRECISE = (
    "precision is lost: accumulate and keep intermediates in float32, "
    "use Sqrt and Div for Rsqrt and Reciprocal, or set a tolerance if the loss is by design"
)


@dataclass(frozen=True)
class CallFacts:
    check: Check = Check.ACCURACY
    blocks: int | None = None
    poison: int | None = None  # the byte that filled the output before the call
    verb: str = "is wrong in"


@dataclass(frozen=True)
class _Symptom:
    text: str = ""
    cause: str = "wrong values"
    hint: str = ""
    outranks_place: bool = False


def subject_of(expected: Expected) -> str:
    return f" in {expected.name}" if expected.name else ""


def explain(actual: torch.Tensor, expected: Expected, scan: Scan, known: CallFacts) -> Finding:
    """The cause leaves the place out, since one fault shows in many places as shapes change."""
    wrong, values = scan.wrong, flat(actual)
    assert wrong is not None
    shape = expected.shape + ((2,) if actual.is_complex() else ())
    places = torch.from_numpy(wrong.places)
    picked = _pick(values, places)
    got, want = picked.double().numpy(), _pick(expected.values, places).double().numpy()

    unwritten = (bytes_of(picked) == (-1 if known.poison is None else known.poison)).all(axis=1)
    symptom = _symptom(got, want, unwritten, values.dtype, expected)
    place = place_of(wrong, shape, values.itemsize, known.blocks)
    hint = symptom.hint if symptom.outranks_place else place.hint or symptom.hint
    if actual.nbytes < BLOCK_BYTES and unwritten.all():
        hint = TAIL

    details = [
        (Label.WHERE, "; ".join(filter(None, (place.text, symptom.text)))),
        (Label.WORST, f"{index_text(scan.worst, shape)}  {_worst(values, expected.values, scan)}"),
        *([(Label.HINT, hint)] if hint else []),
    ]
    size = values.numel()
    message = f"{known.verb} {wrong.count:,} of {size:,} element{'s' * (size != 1)}"
    message += f" of {expected.name}" if expected.name else ""
    return Finding(
        known.check, "error", message, symptom.cause, tuple(details), map_of(wrong, shape)
    )


def explain_limits(
    missed: list[Statistic], standard: str, expected: Expected, known: CallFacts
) -> Finding:
    """For an output whose elements each pass."""
    details = [("limit", f"{one.name} is {one.value:.3g}, over {one.limit:.3g}") for one in missed]
    message = f"misses the {standard} standard{subject_of(expected)}"
    if standard == "auto":
        message = f"is less accurate{subject_of(expected)} than rounding explains"
        details.append((Label.HINT, f"a scale may be slightly off, or {IMPRECISE}"))
    return Finding(known.check, "error", message, SLIGHTLY, tuple(details))


def _pick(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """Through integers, since torch cannot index every dtype."""
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[values.itemsize]
    return values.view(bits)[places].view(values.dtype)


def _symptom(
    got: Floats, want: Floats, unwritten: Flags, dtype: torch.dtype, expected: Expected
) -> _Symptom:
    """What the wrong values have in common."""
    if unwritten.mean() >= 0.5:
        text = "never written" if unwritten.all() else "mostly never written"
        return _Symptom(
            text, Cause.NEVER_WRITTEN, "no core stores these; check loop bounds and tiling"
        )
    if not dtype.is_floating_point:
        if dtype != torch.bool and np.abs(got - want).max() <= 1 and expected.evidence:
            hint = "if these are quantised values, check the round mode, and its rule for ties"
            return _Symptom("each off by one", hint=hint)
        if got.size > 1 and not got.any():
            return _Symptom("all zero")
        return _Symptom()

    name, form = name_of(dtype), torch.finfo(dtype)
    overflow = f"a step may overflow {name}: compute in float32, and subtract the max before exp"
    if (np.abs(got) == form.max).all():
        hint = "the op saturates where torch gives infinity; check the overflow mode"
        return _Symptom(f"held at the largest {name}", Cause.NOT_FINITE, hint, True)
    if np.mean(~np.isfinite(got) & np.isfinite(want)) >= 0.5:
        text = "NaN" if np.isnan(got).any() else "infinite"
        hint = overflow if text == "infinite" else f"unwritten memory may be read, or {overflow}"
        return _Symptom(f"{text} where a number is expected", Cause.NOT_FINITE, hint)
    if np.mean(~np.isfinite(want)) >= 0.5:
        hint = "the op treats NaN or infinity unlike the reference; look at comparisons and max"
        return _Symptom("where NaN or infinity is expected", Cause.NOT_FINITE, hint, True)
    if not got.any():
        return _Symptom("all zero", hint=f"these may never be computed, or {overflow}")

    ratio = got / want
    factor = float(np.median(ratio))
    steady = got.size >= 8 and np.mean(np.abs(ratio / factor - 1) < 4 * form.eps + 1e-5) > 0.9
    if steady and abs(factor - 1) > 16 * form.eps + 4e-5:
        hint = "look for a scale, a slope or a divisor that is wrong or missing"
        return _Symptom(f"each {factor:.4g} times what is expected", hint=hint)
    if (np.abs(got - want) < SLIGHT * (np.abs(want) + expected.typical)).all():
        return _Symptom("each by a little", SLIGHTLY, IMPRECISE)
    return _Symptom()


def _worst(actual: torch.Tensor, golden: torch.Tensor, scan: Scan) -> str:
    got, want = actual[scan.worst].item(), golden[scan.worst].item()
    if not actual.is_floating_point():
        allowed = f", allowed ±{scan.allowed:g}" if scan.allowed else ""
        return f"actual {got}, expected {want}{allowed}"
    if not math.isfinite(want):
        return f"actual {got:.6g}, expected {want}"
    if not scan.allowed > np.finfo(np.float32).tiny:
        return f"actual {got:.9g}, expected {want:.9g}, allowed no difference"
    # As many digits as it takes to show the allowance.
    decimals = 1 - math.floor(math.log10(scan.allowed * 1.05))
    sizes = [abs(value) for value in (got, want) if math.isfinite(value)]
    if 0 <= decimals <= 8 and max(sizes) < 1e7:
        return "actual {1:.{0}f}, expected {2:.{0}f}, allowed ±{3:.{0}f}".format(
            decimals, got, want, scan.allowed
        )
    digits = min(max(decimals + math.floor(math.log10(abs(want) or scan.allowed)) + 1, 3), 17)
    return f"actual {got:.{digits}g}, expected {want:.{digits}g}, allowed ±{scan.allowed:.2g}"
