"""The verdict on an op's outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from opharness.compare.bias import find_bias
from opharness.compare.custom import run_custom
from opharness.compare.expected import Expected
from opharness.compare.explanation import Circumstances, explain, subject_of
from opharness.compare.formats import Floats, flat, inexact, name_of
from opharness.compare.scan import chunks
from opharness.compare.standards import Rule, Tolerance, rule_for
from opharness.results import Finding

MOST_USED = 1e9  # stands for infinity, which JSON lacks
ROUNDED_ONCE = 0.26  # of `auto`'s allowance: the most that rounding to nearest can use


@dataclass(frozen=True)
class Context(Circumstances):
    bias: bool = True
    custom: Callable[..., Any] | None = None  # in place of the tolerance, for compare_all
    inputs: Mapping[str, Any] | None = None  # for `custom`
    verdict_only: bool = False  # quicker, but allowance_used is then a lower bound


@dataclass(frozen=True)
class Comparison:
    findings: tuple[Finding, ...] = ()
    allowance_used: float | None = None  # 1 is the limit


def compare_all(
    actuals: Sequence[torch.Tensor | None],
    expected: Sequence[Expected | None],
    tolerances: Sequence[Tolerance | None],
    context: Context | None = None,
) -> Comparison:
    context = context or Context()
    if len(actuals) != len(expected):
        message = f"gives {len(actuals)} output(s), but the reference gives {len(expected)}"
        return _failure(context, message, "number of outputs")
    if context.custom:
        for actual, one in zip(actuals, expected, strict=True):
            if mismatch := _mismatch(actual, one, context):
                return mismatch
        inputs = context.inputs or {}
        return Comparison(
            tuple(run_custom(context.custom, actuals, expected, inputs, context.check))
        )
    each = [compare(*trio, context) for trio in zip(actuals, expected, tolerances, strict=True)]
    used = [one.allowance_used for one in each if one.allowance_used is not None]
    return Comparison(tuple(f for one in each for f in one.findings), max(used, default=None))


def compare(
    actual: torch.Tensor | None,
    expected: Expected | None,
    tolerance: Tolerance | None = None,
    context: Context | None = None,
) -> Comparison:
    context = context or Context()
    if mismatch := _mismatch(actual, expected, context):
        return mismatch
    if actual is None or expected is None or actual.numel() == 0:
        return Comparison()
    with np.errstate(all="ignore"):
        return _compare_values(actual, expected, tolerance, context)


def _compare_values(
    actual: torch.Tensor, expected: Expected, tolerance: Tolerance | None, context: Context
) -> Comparison:
    values, subject = flat(actual), subject_of(expected)
    rule = rule_for(tolerance, expected, values.dtype, context.verdict_only)
    scan, statistics = rule.elements(values), rule.overall(values, expected)
    used = float(min(max([scan.used, *(s.value / s.limit for s in statistics)]), MOST_USED))
    if scan.wrong:
        return Comparison((explain(actual, expected, scan, context),), used)
    if missed := [statistic for statistic in statistics if statistic.value > statistic.limit]:
        details = tuple(("limit", f"{s.name} is {s.value:.3g}, over {s.limit:.3g}") for s in missed)
        message = f"misses the {rule.name} standard{subject}"
        return Comparison(
            (Finding(context.check, "error", message, "wrong values", details),), used
        )

    findings = []
    if context.bias and rule.name == "auto" and used > ROUNDED_ONCE:
        findings.append(find_bias(values, expected, subject))
    if _zeros_pass(rule, expected):
        findings.append(_vacuous(expected, values.dtype))
    return Comparison(tuple(filter(None, findings)), used)


def _mismatch(
    actual: torch.Tensor | None, expected: Expected | None, context: Context
) -> Comparison | None:
    if actual is None and expected is None:
        return None
    if expected is None:
        return _failure(context, "gives a tensor where the reference gives None", "missing output")
    subject = subject_of(expected)
    if actual is None:
        return _failure(context, f"gives None{subject}, not a tensor", "missing output")
    if actual.shape != expected.shape:
        message = f"gives shape {list(actual.shape)}{subject}, not {list(expected.shape)}"
        return _failure(context, message, "shape")
    if actual.dtype != expected.dtype and actual.dtype not in expected.other_dtypes:
        message = f"gives {name_of(actual.dtype)}{subject}, not {name_of(expected.dtype)}"
        narrower = inexact(actual.dtype) and actual.itemsize < expected.dtype.itemsize
        cast = "x.dtype" if narrower and actual.itemsize > 1 else actual.dtype
        hint = f"if the op is right, end the reference with a cast, such as .to({cast})"
        return _failure(context, message, "dtype", ("hint", hint))
    return None


def _failure(context: Context, message: str, cause: str, *details: tuple[str, str]) -> Comparison:
    return Comparison((Finding(context.check, "error", message, cause, details),))


def _zeros_pass(rule: Rule, expected: Expected) -> bool:
    def near_zero(golden: Floats, part: slice) -> bool:
        return bool((np.abs(golden) / rule.allowance(golden, part) <= 1).all())

    values = expected.values
    if not near_zero(expected.sample, expected.sampled) or not all(
        near_zero(values[part].double().numpy(), part) for part in chunks(values.numel())
    ):
        return False
    statistics = rule.overall(torch.zeros(1).expand(values.shape), expected)
    return all(statistic.value <= statistic.limit for statistic in statistics)


def _vacuous(expected: Expected, dtype: torch.dtype) -> Finding:
    message = f"would pass with zeros{subject_of(expected)}"
    if not expected.values.to(dtype).double().any():
        message += ", as they are the right answer here"
        return Finding("vacuous", "warning", message, "zeros are expected")
    hint = "the tolerance exceeds the values: lower atol, or give the inputs a larger range"
    return Finding("vacuous", "warning", message, "zeros would pass", (("hint", hint),))
