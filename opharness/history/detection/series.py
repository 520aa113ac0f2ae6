"""One metric of one benchmark, over the runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opharness.history.detection.steps import Floats, Ints
from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import Rows


@dataclass(frozen=True)
class Series:
    key: SeriesKey
    points: Rows  # oldest first
    runs: Ints  # each point's place in Timeline.runs
    card_offsets: Floats  # of each point's card, in log time
    accepted: tuple[tuple[int, Acceptance], ...]  # with the first point that each covers
    threshold: float

    @property
    def fresh_starts(self) -> set[int]:
        """Nothing before an acceptance, or a switch between cold and warm cache, is a reference."""
        told = np.flatnonzero(self.points["cache"])
        switches = told[1:][np.diff(self.points["cache"][told]) != 0].tolist()
        return {0, *switches, *(first for first, _ in self.accepted)}

    @cached_property
    def logs(self) -> Floats:
        """Evened out between cards."""
        return np.asarray(np.log(self.points["time_us"]) - self.card_offsets)

    @cached_property
    def origin(self) -> int:
        return max(self.fresh_starts)

    def until(self, end: int) -> "Series":
        """As it was when it had that many points."""
        accepted = tuple(one for one in self.accepted if one[0] < end)
        points, runs, offsets = self.points[:end], self.runs[:end], self.card_offsets[:end]
        return Series(self.key, points, runs, offsets, accepted, self.threshold)


def less_accepted(points: Rows, first: int) -> Rows:
    """A change that was accepted stays so in later pairs with the same commit."""
    if not points["processes"][first]:
        return points
    points, accepted = points.copy(), points[first]
    later = points["change"][first:]
    later[points["paired_with"][first:] == accepted["paired_with"]] -= max(accepted["change"], 0)
    return points
