"""An open slowdown, and how it is put into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from statistics import median
from typing import Literal

from opharness.git import short
from opharness.history.detection.pairs import Reading
from opharness.history.store.digest import SeriesKey
from opharness.history.store.records import RunInfo
from opharness.metrics import METRICS
from opharness.wording import counted, shortened

Cause = Literal["code", "machine", "shared", "unknown"]

_UPGRADES = ("cann", "driver", "torch_npu")  # users get these too, so a slowdown under one is real
_MOST_OPS = 3  # that an event names
_EVIDENCE: dict[Cause, str] = {
    "code": "",
    "machine": "the same code was faster before",
    "shared": "unrelated ops slowed together",
    "unknown": "",
}


@dataclass(frozen=True)
class Paired:
    """One metric of a pair."""

    commit: str
    old: float
    new: float
    change: float  # beyond any that was accepted
    error: float  # in log time
    processes: int
    reading: Reading


@dataclass(frozen=True)
class Commits:
    """Where a slowdown came in."""

    good: str = ""
    bad: str = ""
    uncommitted: bool = False  # `bad` had changes on top
    subject: str | None = None  # of `bad`, if it is the only one after `good`
    reference: str = ""  # what it is slower than

    @staticmethod
    def between(
        good: str | None, bad: RunInfo, uncommitted: bool, reference: str = ""
    ) -> "Commits":
        uncommitted |= bad.dirty and good == bad.commit  # an edit that was not seen to be used
        subject = bad.subject if good and good == bad.parent and not uncommitted else None
        return Commits(good or "", bad.commit or "", uncommitted, subject, reference or good or "")

    @property
    def range(self) -> str:
        """As git log takes it; empty if unknown or unchanged."""
        old, new = short(self.good), short(self.bad)
        return f"{old}..{new}" if old and new and old != new else ""

    @property
    def culprit(self) -> str | None:
        return None if self.subject is None else self.bad

    @property
    def text(self) -> str:
        if self.subject is not None:
            return f'commit {short(self.bad)} "{shortened(self.subject, 60)}"'
        parts = [f"commits {self.range}"] * bool(self.range)
        return " and ".join(parts + ["uncommitted changes"] * self.uncommitted)


@dataclass(frozen=True)
class Slowdown:
    key: SeriesKey
    since: date
    before: float  # in the unit of the key's metric
    after: float
    cause: Cause
    creep: bool
    confirmed: bool
    commits: Commits
    changed: tuple[tuple[str, str], ...]  # ("cann", "8.2 → 8.3")
    pair: Paired | None
    normal_from: datetime
    untimed_after: date | None  # if the device's last run did not time it
    old_model: str | None  # the version of the modelled clock, if that has since been replaced
    what_changed: str  # in its kernels: "reads twice the bytes, at add.cpp:41"

    @property
    def change(self) -> float:
        """0.05 is 5% slower. From zero, it is the new count."""
        return self.after / self.before - 1 if self.before >= 1e-3 else self.after

    @property
    def is_harmless(self) -> bool:
        """Nothing that the project's users are known to get, so it fails no gate."""
        is_upgrade = any(name in _UPGRADES for name, _ in self.changed)
        return bool(self.old_model) or (self.cause == "machine" and not is_upgrade)

    @property
    def event(self) -> tuple[object, ...] | None:
        """Equal for those that read as one."""
        if self.cause == "code":
            return None
        when = self.is_harmless if self.cause == "machine" else self.since
        return self.key.device, self.key.clock, self.cause, when, self.old_model

    @property
    def values(self) -> str:
        text = self.key.rule.text
        return f"{text(self.before)} → {text(self.after)}"

    @property
    def label(self) -> str:
        """By how much its time grew, or else which metric did."""
        return f"{self.change:+.1%}" if self.key.metric == "time" else self.key.rule.noun

    @property
    def size(self) -> str:
        if self.key.metric == "time":
            return f"{self.change:+.1%} in {self.key.case} ({self.values})"
        return f"{self.key.rule.from_to(self.before, self.after)} in {self.key.case}"

    @property
    def evidence(self) -> str:
        """For the cause."""
        if self.old_model:
            return f"on the old model {self.old_model}, so it fails no gate"
        if self.pair and self.cause == "machine":
            return f"commit {short(self.pair.commit)} slowed as much"
        if self.pair and self.cause == "code":
            return f"timed in turns with {short(self.pair.commit)}"
        return _EVIDENCE[self.cause]

    @property
    def suspects(self) -> list[str]:
        """What changed when it began."""
        changed = (f"{name} {text}" for name, text in self.changed)
        return list(filter(None, [self.commits.text, *changed]))

    @property
    def origin(self) -> str:
        parts = [f"{'creeping up ' * self.creep}since {self.since}", *self.suspects]
        what = f"; it {self.what_changed}" * bool(self.what_changed)
        parts += [f"last timed on {self.untimed_after}"] * bool(self.untimed_after)
        evidence = f" ({self.evidence})" * bool(self.evidence)
        return f"{', '.join(parts)}; cause: {self.cause}{evidence}{what}"


def version_changes(before: RunInfo, after: RunInfo) -> list[tuple[str, str]]:
    """Less the model's, which ends a series of times and has no part in any other."""
    old, new = (dict(run.device.versions + run.device.modes) for run in (before, after))
    return [
        (name, f"{old[name]} → {new[name]}")
        for name in new
        if old.get(name, new[name]) != new[name] and name != "model"
    ]


def worst_of(slowdowns: Sequence[Slowdown]) -> Slowdown:
    return max(slowdowns, key=lambda one: (-METRICS.index(one.key.metric), one.change))


def summarise(slowdowns: Sequence[Slowdown]) -> str:
    """One event, or one op's slowdowns, in a sentence that is told by the worst."""
    worst, ops = worst_of(slowdowns), list(dict.fromkeys(one.key.op for one in slowdowns))
    cases = len({one.key[:2] for one in slowdowns})
    if len(ops) > 1:
        named = ", ".join([*ops[:_MOST_OPS], *["…"] * (len(ops) > _MOST_OPS)])
        usual = median(one.change for one in slowdowns if one.key.metric == worst.key.metric)
        return (
            f"{counted(cases, 'case')} of {named}, typically {usual:+.0%}, "
            f"at worst {worst.key.op} {worst.size}, {worst.origin}"
        )
    return f"{f'{cases:,} cases, at worst ' * (cases > 1)}{worst.size}, {worst.origin}"
