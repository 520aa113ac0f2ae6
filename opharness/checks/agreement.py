"""Whether two answers to one question agree, where no reference can say which is right."""

import torch

from opharness.checks.call import Call
from opharness.checks.trial import Outputs
from opharness.compare import differing, locate, wrong_map
from opharness.results import Finding

_ROUNDINGS = 8  # of the output's dtype
_FLOOR = 1e-3  # relative; a long float32 sum in another order stays well inside it


def identical(some: Outputs, others: Outputs) -> bool:
    return len(some) == len(others) and all(map(_same_bits, some, others))


def alike(one: torch.Tensor | None, other: torch.Tensor | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.shape == other.shape and one.dtype == other.dtype


def check(call: Call, model: Outputs) -> list[Finding]:
    """A finding if the call differs from `model` by more than another summation order would."""
    if len(call.outputs) != len(model) or not all(map(alike, call.outputs, model)):
        return [Finding("repeats", "error", "returns outputs of another shape or dtype", "shape")]
    for name, actual, expected in zip(call.names, call.outputs, model, strict=True):
        if actual is None or expected is None or _same_bits(actual, expected):
            continue
        wrong = _beyond_rounding(actual, expected, call)
        if count := int(wrong.sum()):
            message = f"changes {count:,} of {wrong.numel():,} elements of {name}"
            index = tuple(wrong.nonzero()[0].tolist())
            values = f"{list(index)}  {actual[index].item():.6g}, not {expected[index].item():.6g}"
            where = locate(wrong, actual.itemsize, call.blocks).text
            details = (("where", where), ("first", values))
            return [Finding("repeats", "error", message, "values", details, wrong_map(wrong))]
    return []


def _same_bits(one: torch.Tensor | None, other: torch.Tensor | None) -> bool:
    return alike(one, other) and (one is None or other is None or differing(one, other) is None)


def _beyond_rounding(actual: torch.Tensor, expected: torch.Tensor, call: Call) -> torch.Tensor:
    if not (actual.is_floating_point() or actual.is_complex()):
        return actual != expected
    info = torch.finfo(actual.dtype)
    wide = torch.complex128 if actual.is_complex() else torch.float64
    actual, expected = actual.to(wide), expected.to(wide)
    relative = min(max(_ROUNDINGS * info.eps, _FLOOR), 0.25)
    # A sum that cancels is small, but its rounding goes by the size of its terms.
    terms = max((_total(one.within(one.sent)) for one in call.arguments.tensors), default=0.0)
    floor = (relative * _total(expected) + terms * 2.0**-23) / expected.numel()
    return ~torch.isclose(actual, expected, relative, floor + info.tiny * info.eps, equal_nan=True)


def _total(values: torch.Tensor) -> float:
    """Of the finite magnitudes."""
    if not (values.is_floating_point() or values.is_complex()):
        return 0.0
    magnitudes = values.abs().double() if values.is_complex() else values.double().abs()
    return float(magnitudes.nan_to_num(0, 0, 0).sum())
