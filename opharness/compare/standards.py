"""The rules that an output can be held to: a limit for each element, and limits for the whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import torch

from opharness.compare import auto
from opharness.compare.expected import Expected
from opharness.compare.formats import Floats, doubles, flat, format_of, name_of, rounded
from opharness.compare.scan import Allowance, Scan, scan, scan_integers
from opharness.errors import UserError

F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
TORCH = {F16: (1e-3, 1e-5), BF16: (1.6e-2, 1e-5), F32: (1.3e-6, 1e-5), F64: (1e-7, 1e-7)}
MERE_MARE = {F16: 2**-10, BF16: 2**-7, F32: 2**-13}
MIXED = {F16: (2**-9, 2**-9, 0.1), BF16: (2**-6, 2**-6, 1.0), F32: (2**-10, 2**-16, 0.01)}
MIXED_OUTLIERS = 0.01
DUAL = {"dual_l0": (10, 2, 2), "dual_l1": (5, 1.5, 1.5), "dual_l2": (2, 1.2, 1.2)}
DUAL_FLOOR = {F16: 2**-11, BF16: 2**-8, F32: 2**-14}
NEAR_ZERO = 1e-7  # what CANN adds to the divisor of a relative error
NAMES = ("auto", "torch", "mere_mare", "mixed", *DUAL, "exact")

Row = TypeVar("Row")


class Tolerance(Protocol):
    """With both rtol and atol, it is fixed, and the standard does not count."""

    @property
    def standard(self) -> str: ...
    @property
    def rtol(self) -> float | None: ...
    @property
    def atol(self) -> float | None: ...


@dataclass(frozen=True)
class Statistic:
    name: str
    value: float
    limit: float


@dataclass(frozen=True)
class Rule:
    name: str
    allowance: Allowance
    elements: Callable[[torch.Tensor], Scan]
    # Of the errors and the golden values, where both are finite.
    statistics: Callable[[Floats, Floats], list[Statistic]] | None = None

    def overall(self, actual: torch.Tensor, expected: Expected) -> list[Statistic]:
        if self.statistics is None:
            return []
        errors, golden = _errors(doubles(actual), doubles(expected.golden))
        return self.statistics(errors, golden) if errors.size else []


def rule_for(
    tolerance: Tolerance | None, expected: Expected, dtype: torch.dtype, verdict_only: bool
) -> Rule:
    """`dtype` is of the flat output. With `verdict_only`, a pass may understate what it used."""
    name = tolerance.standard if tolerance else "auto"
    rtol, atol = (tolerance.rtol, tolerance.atol) if tolerance else (None, None)
    if not dtype.is_floating_point:
        # A tolerance meant for floats must not blur indices, so only a whole atol counts.
        return _integers(expected, atol if atol and atol >= 1 and dtype != torch.bool else 0)
    if rtol is not None and atol is not None:
        return _fixed("fixed", expected, dtype, rtol, atol, verdict_only)
    if name == "auto":
        allowance = partial(auto.allowance, expected, dtype)
        return Rule(name, allowance, partial(auto.judge, expected=expected))
    if name == "exact":
        return _exact(expected)
    if name == "torch":
        return _fixed(name, expected, dtype, *_row(TORCH, name, dtype), verdict_only)
    if name == "mere_mare":
        return _mere_mare(expected, _row(MERE_MARE, name, dtype))
    if name == "mixed":
        return _mixed(expected, dtype, *_row(MIXED, name, dtype))
    return _dual(name, expected, dtype, _row(DUAL_FLOOR, name, dtype))


def _row(table: dict[torch.dtype, Row], standard: str, dtype: torch.dtype) -> Row:
    if dtype not in table:
        raise UserError(
            f"the standard {standard!r} covers {', '.join(map(name_of, table))}, but an output is "
            f"{name_of(dtype)}: use 'auto' for it, or give rtol and atol"
        )
    return table[dtype]


def _linear(rtol: float, atol: float) -> Allowance:
    def allowance(golden: Floats, _: slice) -> Floats:
        allowed: Floats = np.abs(golden)
        allowed *= rtol
        allowed += atol or np.finfo(golden.dtype).tiny  # an error of 0 is then a share of 0
        return allowed

    return allowance


def _each(expected: Expected, allowance: Allowance) -> Callable[[torch.Tensor], Scan]:
    return partial(scan, golden=expected.values, allowance=allowance)


def _or_as_yardstick(expected: Expected, judge: Callable[..., Scan]) -> Callable[..., Scan]:
    """Where float32 and float64 round to different answers, either will do."""

    def elements(actual: torch.Tensor) -> Scan:
        first = judge(actual, also=[])
        yardstick = expected.yardstick if first.wrong else None
        return first if yardstick is None else judge(actual, also=[flat(yardstick)])

    return elements


def _integers(expected: Expected, slack: float) -> Rule:
    judge = partial(scan_integers, golden=expected.values, slack=slack)
    return Rule("exact", _linear(0, slack), _or_as_yardstick(expected, judge))


def _exact(expected: Expected) -> Rule:
    def judge(actual: torch.Tensor, also: list[torch.Tensor]) -> Scan:
        return scan(actual, expected.values.to(actual.dtype), _linear(0, 0), also, sure_ulps=0)

    return Rule("exact", _linear(0, 0), _or_as_yardstick(expected, judge))


def _fixed(
    name: str, expected: Expected, dtype: torch.dtype, rtol: float, atol: float, verdict_only: bool
) -> Rule:
    form, allowance = format_of(dtype), _linear(rtol, atol)
    # A step is at most eps times the value; past a power of two, further steps are twice that.
    steps = int(min((rtol / form.eps + 1) / 2, atol / (form.tiny * form.eps), 64))
    # No tolerance asks for more than the nearest value that the dtype has.
    nearest = [] if expected.values.dtype == dtype else [expected.values]
    sure_ulps = steps if verdict_only else None
    elements = partial(
        scan, golden=expected.values, allowance=allowance, also=nearest, sure_ulps=sure_ulps
    )
    return Rule(name, allowance, elements)


def _mere_mare(expected: Expected, threshold: float) -> Rule:
    def statistics(errors: Floats, golden: Floats) -> list[Statistic]:
        return [Statistic("mean relative error", _summary(errors, golden)[1], threshold)]

    allowance = _linear(10 * threshold, 10 * threshold * NEAR_ZERO)
    return Rule("mere_mare", allowance, _each(expected, allowance), statistics)


def _mixed(expected: Expected, dtype: torch.dtype, rtol: float, atol: float, cap: float) -> Rule:
    def statistics(errors: Floats, golden: Floats) -> list[Statistic]:
        outside = float(np.mean(errors > atol + rtol * np.abs(golden)))
        return [Statistic("share of elements outside atol and rtol", outside, MIXED_OUTLIERS)]

    allowance = _linear(0, max(cap, 32 * format_of(dtype).eps))
    return Rule("mixed", allowance, _each(expected, allowance), statistics)


def _dual(name: str, expected: Expected, dtype: torch.dtype, floor: float) -> Rule:
    runs = (expected.native, expected.yardstick, expected.golden)
    benchmark = rounded(doubles(next(run for run in runs if run is not None)), dtype)
    theirs = _summary(*_errors(benchmark, doubles(expected.golden)))
    largest, *limits = (
        ratio * max(error, floor) for ratio, error in zip(DUAL[name], theirs, strict=True)
    )

    def statistics(errors: Floats, golden: Floats) -> list[Statistic]:
        names = ("mean relative error", "root mean square error")
        return list(map(Statistic, names, _summary(errors, golden)[1:], limits))

    allowance = _linear(largest, largest * NEAR_ZERO)
    return Rule(name, allowance, _each(expected, allowance), statistics)


def _errors(values: Floats, golden: Floats) -> tuple[Floats, Floats]:
    errors = np.abs(values - golden)
    finite = np.isfinite(errors)
    return errors[finite], golden[finite]


def _summary(errors: Floats, golden: Floats) -> tuple[float, float, float]:
    """The largest and the mean relative error, and the root mean square error."""
    if errors.size == 0:
        return 0, 0, 0
    relative = errors / (np.abs(golden) + NEAR_ZERO)
    return float(relative.max()), float(relative.mean()), float(np.sqrt(np.square(errors).mean()))
