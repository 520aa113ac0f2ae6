"""What came of running a case once, before it is judged."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from opharness.checks.calling.suspect import Suspect
from opharness.results import BlockDimEffect, Finding, Timing, Values

if TYPE_CHECKING:
    from opharness.checks.calling.examination import Examination  # it needs torch
    from opharness.profiling.call import Call
    from opharness.profiling.card_call import CardCall


@dataclass(frozen=True)
class Attempt:
    findings: tuple[Finding, ...] = ()
    allowance_used: float | None = None
    timing: Timing | None = None
    profile: "Call | CardCall | None" = None
    refusal: Finding | None = None  # an error, unless the case is a probe
    skipped: str = ""
    not_simulated: bool = False  # which is why it was skipped
    unsupported: bool = False  # or this is
    block_dim_effect: BlockDimEffect = "unknown"
    blocks: int | None = None
    card: str | None = None
    spoiled: bool = False  # the process must be replaced
    hung: bool = False
    suspect: Suspect | None = None
    misuses: frozenset[str] = frozenset()  # the causes that are stray writes, or shared memory
    values: Values | None = None
    left_unwritten: bool = False
    vacuous: Finding | None = None  # the warning that keeps the case from passing
    seconds: float = 0.0  # in the device process

    @staticmethod
    def of(exam: "Examination", refusal: Finding | None) -> "Attempt":
        return Attempt(
            exam.findings,
            exam.allowance_used,
            refusal=refusal,
            spoiled=exam.spoiled,
            suspect=exam.suspect,
            misuses=frozenset(exam.misuses),
            values=exam.values,
            left_unwritten=exam.left_unwritten,
            vacuous=exam.vacuous,
        )

    @property
    def errors(self) -> list[Finding]:
        found = (*self.findings, *filter(None, [self.refusal]))
        return [finding for finding in found if finding.severity == "error"]

    def is_clean(self) -> bool:
        """Whether the process may go straight on to the next case."""
        return not (self.errors or self.spoiled or self.suspect)

    def with_timing(self, timed: "Attempt") -> "Attempt":
        return replace(
            timed,
            findings=tuple(dict.fromkeys((*self.findings, *timed.findings))),
            allowance_used=self.allowance_used,
            block_dim_effect=self.block_dim_effect,
            blocks=self.blocks,
            values=self.values,
        )
