"""Whether a case whose right answer is zeros says anything of the op."""

from collections.abc import Callable

import torch

from opharness.checks.calling.trial import Trial
from opharness.compare.proof import Proof
from opharness.errors import UserError
from opharness.suite import Case

_FEW = 32  # elements; more are not all zero by chance
_DRAWS = 16


def vouches(case: Case, trial: Trial, other_trial: Callable[[int], Trial]) -> bool:
    """A loose suite skips its other cases, so one that is zeros by luck must not pass the op."""
    if case.has_empty_tensor:
        return False
    if not (trial.suite.tolerances or trial.suite.compare):
        return True
    if case.pattern != "normal":  # tiny values underflow
        return False
    elements = sum(one.golden.numel() for one in trial.expected or () if one)
    return elements > _FEW or all(_is_zeros(other_trial, n) for n in range(1, _DRAWS + 1))


def _is_zeros(other_trial: Callable[[int], Trial], number: int) -> bool:
    try:
        trial = other_trial(number)
        wanted = trial.expected or ()
        zeros = [torch.zeros(one.shape, dtype=one.dtype) if one else None for one in wanted]
        return trial.compare(zeros, None).proof is Proof.ZEROS
    except UserError:  # the reference need not take these values
        return False
