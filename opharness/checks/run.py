"""Runs the checks that a case is for."""

from collections.abc import Callable
from dataclasses import dataclass

from opharness.checks import (
    accuracy,
    asynchrony,
    gradients,
    layouts,
    leaks,
    meta,
    order,
    repeats,
    second_card,
    semantics,
)
from opharness.checks.examination import Examination
from opharness.checks.suspect import Suspect
from opharness.checks.trial import LastTrial
from opharness.device.faults import Refusal, Skip
from opharness.device.subject import Subject
from opharness.errors import UserError
from opharness.results import Finding
from opharness.suite.case import Case, Focus

_CHECKS: dict[Focus, Callable[[Examination], None]] = {
    "accuracy": accuracy.check,
    "layouts": layouts.check,
    "semantics": semantics.check,
    "repeats": repeats.check,
    "order": order.check,
    "leaks": leaks.check,
    "asynchrony": asynchrony.check,
    "second_card": second_card.check,
    "meta": meta.check,
    "gradients": gradients.check,
}
last_trial = LastTrial()


@dataclass(frozen=True)
class Checked:
    findings: tuple[Finding, ...]
    allowance_used: float | None
    refusal: Refusal | None  # of a later call, once an error had been found
    suspect: Suspect | None


def run_case(subject: Subject, case: Case, seed: int) -> Checked:
    try:
        trial = last_trial.get(subject.suite, case, seed)
    except UserError as error:
        raise _unless_probe(case, error) from None
    exam = Examination(subject, case, seed, trial)
    refusal = None
    try:
        _CHECKS[case.focus](exam)
    except (Refusal, Skip) as error:
        if not exam.errors:  # or a fault that was seen would end as "unsupported"
            raise
        if isinstance(error, Refusal) and not case.probe:
            refusal = error.with_traceback(None)
    except UserError as error:
        if not exam.errors:
            raise _unless_probe(case, error) from None
    return Checked(exam.findings, exam.allowance_used, refusal, exam.suspect)


def _unless_probe(case: Case, error: UserError) -> Exception:
    """The suite's reference and builder need not take what the suite does not declare."""
    return Skip(str(error).partition("\n")[0]) if case.probe else error
