"""Two runs side by side, case by case."""

from dataclasses import dataclass
from typing import Literal

from opharness.history.store.digest import qualified
from opharness.history.store.records import StoredRun
from opharness.results import Result, Timing

Shift = Literal["slower", "faster", "unclear", "same"]


@dataclass(frozen=True)
class Pair:
    before: Result
    after: Result
    threshold: float

    @property
    def timings(self) -> tuple[Timing, Timing] | None:
        old, new = self.before.timing, self.after.timing
        return (old, new) if old and new and old.time_us > 0 and new.time_us > 0 else None


@dataclass(frozen=True)
class TwoRuns:
    pairs: tuple[Pair, ...]
    only_before: int
    only_after: int


def compare(before: StoredRun, after: StoredRun) -> TwoRuns:
    old, new = (
        {(qualified(result.op), result.case): result for result in run.results}
        for run in (before, after)
    )
    pairs = [Pair(old[key], new[key], after.info.threshold(key[0])) for key in new if key in old]
    pairs.sort(key=lambda pair: pair.after.op)
    return TwoRuns(tuple(pairs), len(old) - len(pairs), len(new) - len(pairs))


def shift(old: Timing, new: Timing, threshold: float) -> Shift:
    """A change counts when the medians differ by the threshold and the intervals do not meet."""
    ratio = new.time_us / old.time_us
    if max(ratio, 1 / ratio) < 1 + threshold - 1e-9:
        return "same"
    if new.low_us > old.high_us:
        return "slower"
    return "faster" if new.high_us < old.low_us else "unclear"
