"""Weak checks of an output: an op that does no work would pass, or one that makes NaN."""

import numpy as np
import torch

from opharness.check_table import Check
from opharness.compare.expected import Expected
from opharness.compare.explanation import subject_of
from opharness.compare.formats import all_finite, flat
from opharness.compare.proof import Proof
from opharness.compare.scan import chunks
from opharness.compare.standards.auto import Auto
from opharness.compare.standards.integers import Integers
from opharness.compare.standards.protocol import Judgement, Standard
from opharness.results import Cause, Finding

_LOOSE_HINT = "the tolerance exceeds the values: lower it, or give the inputs a larger range"
_FINE_HINT = (
    "on these inputs rounding can decide the answer; if few other cases pass, "
    "give the inputs another range"
)


def proof_of(
    actual: torch.Tensor, expected: Expected, standard: Standard, verdict: Judgement
) -> tuple[Proof, Finding | None]:
    """In place of the flat `actual`, tries zeros, and an argument as it was before the call."""
    subject = subject_of(expected)

    def passes(guess: torch.Tensor) -> bool:
        if not _is_near(guess, actual, expected, verdict):
            return False
        return standard.judge(with_specials(guess, expected.values), expected).used <= 1

    zeros = actual.new_zeros(()).expand(actual.shape)
    if not has_numbers(expected):
        return Proof.ZEROS if standard.judge(zeros, expected).used > 1 else Proof.NOTHING, None
    if passes(zeros):
        message = f"would pass with zeros{subject}"
        if is_answer(zeros, expected):
            message += ", as they are the right answer here"
            # Integers may be allowed to be one off.
            other = actual.new_full((), 1 if actual.is_floating_point() else 2).expand(actual.shape)
            finding = Finding(Check.VACUOUS, "warning", message, Cause.ZEROS_EXPECTED)
            return Proof.NOTHING if passes(other) else Proof.ZEROS, finding
    elif expected.before is not None and passes(before := flat(expected.before)):
        if is_answer(before, expected):
            return Proof.VALUES, None
        message = f"would pass with nothing written{subject}"
    else:
        return Proof.VALUES, None
    finding = Finding(Check.VACUOUS, "warning", message, Cause.ZEROS_PASS)
    if standard in (Auto(), Integers()):
        return Proof.TOO_FINE, finding.with_hint(_FINE_HINT)
    return Proof.TOO_LOOSE, finding.with_hint(_LOOSE_HINT)


def with_specials(guess: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """With NaN and infinity in their places, which say nothing of how near the numbers must be."""
    if not wanted.is_floating_point() or all_finite(wanted):
        return guess
    return torch.where(wanted.double().isfinite(), guess.double(), wanted.double()).to(guess.dtype)


def is_answer(guess: torch.Tensor, expected: Expected) -> bool:
    """Whether the reference's numbers are these, once rounded to their dtype. `guess` is flat."""
    for part in chunks(len(guess)):
        wanted = expected.values[part]
        pair = (with_specials(guess[part], wanted), wanted.to(guess.dtype))
        if not np.array_equal(pair[0].double(), pair[1].double(), equal_nan=True):
            return False
    return True


def has_numbers(expected: Expected) -> bool:
    """False if it is empty, or all NaN and infinity."""
    parts = (expected.sampled, *chunks(expected.values.numel()))
    return any(expected.values[part].double().isfinite().any() for part in parts)


def _is_near(
    guess: torch.Tensor, actual: torch.Tensor, expected: Expected, verdict: Judgement
) -> bool:
    """A quick look, which spares most outputs a second judgement."""
    for part in (expected.sampled, *chunks(len(guess))):
        guessed, got, want = (
            one[part].double().numpy() for one in (guess, actual, expected.values)
        )
        # The op's own value may have passed by a rule that the allowance leaves out.
        if ((np.abs(guessed - want) > verdict.allowance(want, part)) & (guessed != got)).any():
            return False
    return True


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
