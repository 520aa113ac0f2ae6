"""The verdict on an op's outputs. It depends on its arguments alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from opharness.compare.bias import find_bias, find_one_sided_rounding
from opharness.compare.choices.following import as_the_op_chose
from opharness.compare.custom import run_custom
from opharness.compare.expected import Expected
from opharness.compare.explanation import CallFacts, explain, explain_limits, subject_of
from opharness.compare.formats import flat, inexact, name_of
from opharness.compare.proof import Proof
from opharness.compare.standards import standard_for
from opharness.compare.standards.auto import Auto
from opharness.compare.standards.protocol import Standard
from opharness.compare.weak_passes import nan_of_finite_inputs, proof_of
from opharness.results import Cause, Finding, Label
from opharness.suite.tolerance import Tolerance

MOST_USED = 1e9  # stands for infinity, which JSON lacks
ROUNDED_ONCE = 0.26  # of `auto`'s allowance: the most that rounding to nearest can use


@dataclass(frozen=True)
class Context(CallFacts):
    bias: bool = True
    custom: Callable[..., Any] | None = None  # in place of the tolerance, for compare_all
    inputs: Mapping[str, Any] | None = None  # for `custom`
    verdict_only: bool = False  # quicker, but allowance_used is then a lower bound
    standard: Standard | None = None  # in place of the tolerance


@dataclass(frozen=True)
class Comparison:
    findings: tuple[Finding, ...] = ()
    allowance_used: float | None = None  # 1 is the limit
    proof: Proof = Proof.NOTHING

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def compare_all(
    actuals: Sequence[torch.Tensor | None],
    expected: Sequence[Expected | None],
    tolerances: Sequence[Tolerance | None],
    context: Context | None = None,
) -> Comparison:
    context = context or Context()
    if len(actuals) != len(expected):
        message = f"gives {len(actuals)} output(s), but the reference gives {len(expected)}"
        return _failure(context, message, Cause.OUTPUT_COUNT)
    mismatches = (_mismatch(*pair, context) for pair in zip(actuals, expected, strict=True))
    mismatch = next(filter(None, mismatches), None)
    if context.custom:
        if mismatch:
            return mismatch
        inputs = context.inputs or {}
        found, proof = run_custom(context.custom, actuals, expected, inputs, context.check)
        return Comparison(found, proof=proof)

    def against(wanted: Sequence[Expected | None]) -> Comparison:
        each = [compare(*trio, context) for trio in zip(actuals, wanted, tolerances, strict=True)]
        used = [one.allowance_used for one in each if one.allowance_used is not None]
        return Comparison(
            tuple(finding for one in each for finding in one.findings),
            max(used, default=None),
            max((one.proof for one in each), default=Proof.NOTHING),
        )

    first = against(expected)
    exact = any(one and one.standard == "exact" and one.atol is None for one in tolerances)
    if mismatch or exact or not first.errors or not (chosen := as_the_op_chose(actuals, expected)):
        return first
    second, objection = against(chosen[0]), chosen[1]
    reason = (("reason", objection),) if objection else ()
    findings = (replace(one, details=one.details + reason) for one in second.errors)
    return replace(second, findings=tuple(findings)) if second.errors else second


def compare(
    actual: torch.Tensor | None,
    expected: Expected | None,
    tolerance: Tolerance | None = None,
    context: Context | None = None,
) -> Comparison:
    """One output alone, so indices must be the reference's own."""
    context = context or Context()
    if mismatch := _mismatch(actual, expected, context):
        return mismatch
    if actual is None or expected is None or actual.numel() == 0:
        return Comparison()
    standard = context.standard or standard_for(
        tolerance, inexact(actual.dtype), context.verdict_only
    )
    with np.errstate(all="ignore"):
        return _compare_values(actual, expected, standard, context)


def _compare_values(
    actual: torch.Tensor, expected: Expected, standard: Standard, context: Context
) -> Comparison:
    values = flat(actual)
    verdict = standard.judge(values, expected)
    used = float(min(verdict.used, MOST_USED))
    proof, weakness = proof_of(values, expected, standard, verdict)
    if verdict.scan.wrong:
        return Comparison((explain(actual, expected, verdict.scan, context),), used, proof)
    if missed := [one for one in verdict.statistics if one.value > one.limit]:
        return Comparison((explain_limits(missed, standard.name, expected, context),), used, proof)

    findings = []
    if context.bias and (values.itemsize == 1 or not values.is_floating_point()):
        findings.append(find_one_sided_rounding(values, expected))
    if context.bias and isinstance(standard, Auto) and used > ROUNDED_ONCE:
        findings.append(find_bias(values, expected, verdict.spread))
    findings += [nan_of_finite_inputs(values, expected), weakness]
    return Comparison(tuple(filter(None, findings)), used, proof)


def _mismatch(
    actual: torch.Tensor | None, expected: Expected | None, context: Context
) -> Comparison | None:
    if actual is None and expected is None:
        return None
    if expected is None:
        return _failure(
            context, "gives a tensor where the reference gives None", Cause.MISSING_OUTPUT
        )
    subject = subject_of(expected)
    if actual is None:
        return _failure(context, f"gives None{subject}, not a tensor", Cause.MISSING_OUTPUT)
    if actual.shape != expected.shape:
        message = f"gives shape {list(actual.shape)}{subject}, not {list(expected.shape)}"
        return _failure(context, message, Cause.SHAPE)
    if actual.dtype != expected.dtype and actual.dtype not in expected.other_dtypes:
        message = f"gives {name_of(actual.dtype)}{subject}, not {name_of(expected.dtype)}"
        narrower = inexact(actual.dtype) and actual.itemsize < expected.dtype.itemsize
        cast = "x.dtype" if narrower and actual.itemsize > 1 else actual.dtype
        hint = f"if the op is right, end the reference with a cast, such as .to({cast})"
        return _failure(context, message, Cause.DTYPE, (Label.HINT, hint))
    return None


def _failure(context: Context, message: str, cause: str, *details: tuple[str, str]) -> Comparison:
    return Comparison((Finding(context.check, "error", message, cause, details),))
