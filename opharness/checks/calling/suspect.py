"""A call that was wrong after another. Only a fresh process can tell whether it is wrong alone."""

from dataclasses import dataclass

from opharness.suite import Case


@dataclass(frozen=True)
class Suspect:
    case: Case
    cause: str  # of the finding that blames the order
    as_wrong: float  # the allowance that it must use alone, for the order to have added nothing
