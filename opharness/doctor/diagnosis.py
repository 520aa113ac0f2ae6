"""One line of the doctor's report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from opharness.errors import UserError


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str  # for a problem: the cause, then the mend


def diagnose(subject: str, check: Callable[[], str]) -> Diagnosis:
    """Runs a check that describes what it found, or raises what is wrong."""
    try:
        return Diagnosis(subject, "ok", check())
    except UserError as error:
        return Diagnosis(subject, "failed", str(error))
