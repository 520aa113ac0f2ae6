"""What came of running a case once, before it is judged."""

from dataclasses import dataclass

from opharness.checks.suspect import Suspect
from opharness.results import BlockDimEffect, Finding, Timing


@dataclass(frozen=True)
class Attempt:
    findings: tuple[Finding, ...] = ()
    allowance_used: float | None = None
    timing: Timing | None = None
    refusal: Finding | None = None  # an error, unless the case is a probe
    skipped: str = ""
    block_dim_effect: BlockDimEffect = "unknown"
    blocks: int | None = None
    card: str | None = None
    spoiled: bool = False  # the process must be replaced
    hung: bool = False
    suspect: Suspect | None = None

    @property
    def errors(self) -> list[Finding]:
        found = (*self.findings, *filter(None, [self.refusal]))
        return [finding for finding in found if finding.severity == "error"]
