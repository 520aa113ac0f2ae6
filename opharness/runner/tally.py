"""A run's results in brief, in memory that does not grow with the checks that pass."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from opharness.block_dims import Best, best_block_dims
from opharness.results import Cause, Finding, Outcome, Result


@dataclass
class OpTally:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    allowance_used: float | None = None  # the most, among cases that passed
    timed: dict[str, Result] = field(default_factory=dict)  # by case
    has_no_reference: bool = False
    model_us: float = 0.0  # of all its recorded calls

    @property
    def headline(self) -> Result | None:
        """At the largest size: the op's own choice of blockDim, or else the fastest."""
        return max(self.timed.values(), key=_merit, default=None)


class Tally:
    def __init__(self) -> None:
        self.ops: dict[str, OpTally] = defaultdict(OpTally)
        self.failed: dict[str, Result] = {}  # by the manifest's keys
        self.warnings: Counter[tuple[str, str, str]] = Counter()
        self.first_warnings: dict[tuple[str, str, str], tuple[Result, Finding]] = {}
        self.not_run: Counter[str] = Counter()
        self._excused: dict[tuple[str, int | str | None], Result] = {}  # one for each blockDim

    def best_block_dims(self) -> list[Best]:
        timed = (result for op in self.ops.values() for result in op.timed.values())
        return best_block_dims([*timed, *self.failed.values(), *self._excused.values()])

    def overturn(self, key: str, result: Result) -> None:
        """A case that had passed has failed."""
        op = self.ops[result.op]
        op.outcomes["passed"] -= 1
        op.timed.pop(result.case, None)
        self.add(key, result)

    def add(self, key: str, result: Result) -> None:
        op = self.ops[result.op]
        op.outcomes[result.outcome] += 1
        op.has_no_reference |= result.values == "no_reference"
        if result.outcome == "failed":
            self.failed[key] = result
        elif result.outcome == "xfailed":
            self._excused[result.op, result.block_dim] = result
        elif result.outcome == "not_run":
            self.not_run[result.reason] += 1
        elif result.outcome == "passed":
            if result.allowance_used is not None:
                op.allowance_used = max(op.allowance_used or 0, result.allowance_used)
            if result.timing:
                op.timed[result.case] = result
                op.model_us += result.timing.time_us * sum(
                    filter(None, (result.calls, result.similar_calls))
                )
        if result.outcome in ("passed", "unsupported"):
            # A case whose right answer is all zeros says so in its record, but needs no action.
            doubts = (one for one in result.findings if one.cause != Cause.ZEROS_EXPECTED)
            for kind, finding in {(result.op, f.check, f.cause): f for f in doubts}.items():
                self.warnings[kind] += 1
                self.first_warnings.setdefault(kind, (result, finding))


def _merit(result: Result) -> tuple[int, bool, float]:
    time_us = result.timing.time_us if result.timing else 0
    return result.elements, result.block_dim is None, -time_us
