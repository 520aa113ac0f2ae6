"""What changed in a run, op by op."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, get_args

from opharness.history.detection.timeline import Timeline
from opharness.history.slowdowns import Slowdown
from opharness.history.store.digest import SeriesKey
from opharness.wording import counted

Status = Literal[
    "newly failing",
    "still failing",
    "slower",
    "missing",
    "less accurate",
    "noisy",
    "fixed",
    "faster",
]
STATUSES: tuple[Status, ...] = get_args(Status)  # worst first
_ALARMS = ("newly failing", "still failing", "slower", "missing")


@dataclass(frozen=True)
class Change:
    status: Status
    text: str
    cases: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpVerdict:
    op: str
    changes: tuple[Change, ...]  # worst first; none if it is unchanged

    @property
    def statuses(self) -> set[Status]:
        return {change.status for change in self.changes}


@dataclass(frozen=True)
class Verdict:
    against: str  # "12 earlier runs"
    ops: tuple[OpVerdict, ...]  # worst first
    slowdowns: tuple[Slowdown, ...]  # confirmed and open, among this run's cases
    notes: tuple[str, ...]
    series: tuple[tuple[SeriesKey, Status | None], ...] = field(repr=False)  # most telling first
    timeline: Timeline = field(repr=False, compare=False)

    @property
    def missing_ops(self) -> tuple[str, ...]:
        return tuple(each.op for each in self.ops if "missing" in each.statuses)

    @property
    def ok(self) -> bool:
        return not any(status in _ALARMS for each in self.ops for status in each.statuses)

    @property
    def headline(self) -> str:
        if not self.ops:
            return "No results"
        counts = Counter(status for each in self.ops for status in each.statuses)
        parts = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status]]
        return f"{counted(len(self.ops), 'op')}: {', '.join(parts) or 'nothing to report'}"

    def lines(self) -> list[str]:
        rows = [(change, each.op) for each in self.ops for change in each.changes]
        width = max((len(change.status) for change, _ in rows), default=0)
        return [
            f"{self.headline} (against {self.against})",
            *(f"  {change.status:{width}}  {op}  {change.text}" for change, op in rows),
            *(f"  note: {note}" for note in self.notes),
        ]
