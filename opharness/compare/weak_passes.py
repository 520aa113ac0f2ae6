"""Warnings on an output that has passed."""

import numpy as np
import torch

from opharness.check_table import Check
from opharness.compare.expected import Expected
from opharness.compare.explanation import subject_of
from opharness.compare.formats import all_finite
from opharness.compare.scan import chunks
from opharness.compare.standards.protocol import Judgement, Standard
from opharness.results import Cause, Finding


def passes_with_zeros(
    standard: Standard, verdict: Judgement, expected: Expected, dtype: torch.dtype
) -> Finding | None:
    sample = expected.sample
    if not (np.abs(sample) / verdict.allowance(sample, expected.sampled) <= 1).all():
        return None
    message = f"would pass with zeros{subject_of(expected)}"
    if not _any(expected, dtype):
        message += ", as they are the right answer here"
        return Finding(Check.VACUOUS, "warning", message, Cause.ZEROS_EXPECTED)
    zeros = torch.zeros((), dtype=dtype).expand(expected.values.shape)
    if standard.judge(zeros, expected).used > 1:
        return None
    hint = "the tolerance exceeds the values: lower atol, or give the inputs a larger range"
    if verdict.spread is not None:
        hint = (
            "on these inputs one rounding can decide the answer, so other cases must vouch for it"
        )
    return Finding(Check.VACUOUS, "warning", message, "zeros would pass").with_hint(hint)


def _any(expected: Expected, dtype: torch.dtype) -> bool:
    parts = chunks(expected.values.numel())
    return any(expected.values[part].to(dtype).double().any() for part in parts)


def nan_of_finite_inputs(actual: torch.Tensor, expected: Expected) -> Finding | None:
    """The reference does the same, so it is no error. A model would not survive it."""
    evidence = expected.evidence
    if evidence is None or not actual.is_floating_point() or all_finite(actual):
        return None
    spread = expected.spread if evidence.has_finite_inputs else None
    if spread is None or not spread.divides_zeros:
        return None
    if not (count := int((actual.float().isnan() & spread.deviation.isinf()).sum())):
        return None
    message = (
        f"makes NaN of finite inputs in {count:,} of {actual.numel():,} elements"
        f"{subject_of(expected)}, by 0/0 as its reference does"
    )
    hint = "a row of zeros is common, as padding is: keep the divisor above zero"
    return Finding(Check.ACCURACY, "warning", message, "0/0").with_hint(hint)
