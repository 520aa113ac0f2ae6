"""A run's results in brief, in memory that does not grow with the cases that pass."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from opharness.results import Cause, Finding, Outcome, Result


@dataclass
class OpTally:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    allowance_used: float | None = None  # the most, among cases that passed
    best: Result | None = None  # the fastest at the largest size


class Tally:
    def __init__(self) -> None:
        self.ops: dict[str, OpTally] = defaultdict(OpTally)
        self.failed: dict[str, Result] = {}  # by the manifest's keys
        self.warnings: Counter[tuple[str, str, str]] = Counter()
        self.first_warnings: dict[tuple[str, str, str], tuple[Result, Finding]] = {}
        self.not_run: Counter[str] = Counter()
        self._refusals: dict[str, tuple[str, Result]] = {}  # each op's first, with its key

    def unchecked(self) -> list[tuple[str, Result]]:
        """A refusal or skip of each op that was judged in no case at all."""
        answers: tuple[Outcome, ...] = ("passed", "failed", "xfailed")
        return [
            refusal
            for op, refusal in self._refusals.items()
            if not any(self.ops[op].outcomes[outcome] for outcome in answers)
        ]

    def add(self, key: str, result: Result) -> None:
        op = self.ops[result.op]
        op.outcomes[result.outcome] += 1
        if result.outcome == "failed":
            self.failed[key] = result
        elif result.outcome in ("unsupported", "skipped"):
            self._refusals.setdefault(result.op, (key, result))
        elif result.outcome == "not_run":
            self.not_run[result.reason] += 1
        elif result.outcome == "passed":
            if result.allowance_used is not None:
                op.allowance_used = max(op.allowance_used or 0, result.allowance_used)
            if result.timing:
                op.best = max(op.best or result, result, key=_merit)
            # A case whose right answer is all zeros says so in its record, but needs no action.
            doubts = (one for one in result.findings if one.cause != Cause.ZEROS_EXPECTED)
            for kind, finding in {(result.op, f.check, f.cause): f for f in doubts}.items():
                self.warnings[kind] += 1
                self.first_warnings.setdefault(kind, (result, finding))


def _merit(result: Result) -> tuple[int, float]:
    return (result.elements, -result.timing.time_us) if result.timing else (-1, 0)
