"""What the judge says of a run: what changed, op by op, and whether the run passes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, get_args

from opharness.history.coverage import Loss
from opharness.history.detection.timeline import Timeline
from opharness.history.slowdowns import Paired, Slowdown
from opharness.history.store.digest import SeriesKey
from opharness.wording import counted

Status = Literal[
    "newly failing",
    "still failing",
    "unchecked",
    "slower",
    "slower together",
    "missing",
    "lost coverage",
    "not simulated",
    "values not compared",
    "uncovered",
    "only xfailed",
    "less accurate",
    "slow machine",
    "slower on an old model",
    "noisy",
    "fixed",
    "faster",
]
STATUSES: tuple[Status, ...] = get_args(Status)  # worst first
Tone = Literal["good", "warn", "bad", "quiet"]
TONES: dict[Status, Tone] = {
    **dict.fromkeys(STATUSES[:7], "bad"),
    **dict.fromkeys(STATUSES[7:12], "warn"),
    "slow machine": "quiet",
    "slower on an old model": "quiet",
    "noisy": "quiet",
    "fixed": "good",
    "faster": "good",
}
_LEADS: dict[Status, str] = {"values not compared": "with ", "slow machine": "on a "}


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
class Problem:
    """A reason why the run fails."""

    text: str  # with the mend; empty if the cases tell it all
    title: str = ""  # for the headline, unless an op's status is there already


@dataclass(frozen=True)
class Verdict:
    against: str  # "12 earlier runs"
    is_first: bool  # on its kind of device, so that there was nothing to hold it against
    ops: tuple[OpVerdict, ...]  # worst first
    slowdowns: tuple[Slowdown, ...]  # confirmed and open, among what this run is for
    losses: tuple[Loss, ...]  # likewise
    pairs: tuple[tuple[SeriesKey, Paired], ...]
    problems: tuple[Problem, ...]
    doubts: tuple[str, ...]  # what a gate would want, and this run lacks
    notes: tuple[str, ...]
    series: tuple[tuple[SeriesKey, Status | None], ...] = field(repr=False)  # most telling first
    timeline: Timeline = field(repr=False, compare=False)

    @property
    def exit_status(self) -> int:
        return int(bool(self.problems))

    @property
    def tone(self) -> Tone:
        """A regression is bad even where no gate fails on it."""
        tones = {TONES[status] for each in self.ops for status in each.statuses}
        if self.problems or "bad" in tones:
            return "bad"
        return "warn" if "warn" in tones or self.doubts else "good"

    @property
    def headline(self) -> str:
        counts = Counter(status for each in self.ops for status in each.statuses)
        parts = list(dict.fromkeys(one.title for one in self.problems if one.title))
        parts += [
            f"{counts[status]:,} {_LEADS.get(status, '')}{status}"
            for status in STATUSES
            if counts[status]
        ]
        if not self.ops:
            return ", ".join(dict.fromkeys(["no results", *parts])).capitalize()
        calm = "first run on this device" if self.is_first else "nothing to report"
        return f"{counted(len(self.ops), 'op')}: {', '.join(parts) or calm}"

    @property
    def reasons(self) -> list[str]:
        return [one.text for one in self.problems if one.text]

    @property
    def rows(self) -> list[tuple[str, Change]]:
        """Each change with its op. An event that many ops share is one row."""
        found: dict[int, tuple[list[str], Change]] = {}
        for each in self.ops:
            for change in each.changes:
                found.setdefault(id(change), ([], change))[0].append(each.op)
        return [
            (counted(len(ops), "op") if ops[1:] else ops[0], one) for ops, one in found.values()
        ]

    def lines(self) -> list[str]:
        rows = self.rows
        width = max((len(change.status) for _, change in rows), default=0)
        return [
            self.headline + f" (against {self.against})" * bool(self.ops),
            *(f"  {change.status:{width}}  {op}  {change.text}" for op, change in rows),
            *(f"  note: {note.splitlines()[0]}" for note in (*self.doubts, *self.notes)),
            *(f"  fails: {reason.splitlines()[0]}" for reason in self.reasons),
        ]
