"""How much of a change on the wall clock the machine's load explains, going by the control."""

import math
from collections.abc import Sequence

import numpy as np

from opharness.history.detection.steps import SHORTEST, Floats, Ints, deviation, middle
from opharness.history.store.points import Rows

# All are pragmatic.
_ALIKE = 0.12  # controls this close in log time saw the same machine
_MOST_SENSITIVE = 1.5  # an op may suffer this much more than the control
_SAFETY = 3.0  # on a sensitivity that rests on a few processes


class Load:
    def __init__(self, points: Rows) -> None:
        self._points = points
        self._controls = points["control"]

    def no_busier(self, nights: Ints, night: int) -> Ints:
        """Those of `nights` that were about as quiet as `night`, if there are enough of them."""
        quiet: Ints = nights[self._controls[nights] <= self._controls[night] + _ALIKE]
        return quiet if len(quiet) >= SHORTEST else nights

    def deviation(self, logs: Floats, nights: Ints) -> float:
        """That of these nights' times, less what follows the control."""
        plain, evened = logs[nights], logs[nights] - self._controls[nights]
        return min(deviation(each) for each in (plain, evened) if not np.isnan(each).any())

    def explains(
        self, change: float, before: Sequence[int] | Ints, after: Sequence[int] | Ints
    ) -> float:
        """The size of the part of `change`, between two sets of nights, that may be load."""
        if math.isnan(self._controls[after[-1]]):
            return 0.0
        old, new = self._controls[before], self._controls[after]
        old, new = old[~np.isnan(old)], new[~np.isnan(new)]
        if not len(old):
            return 0.0
        moved = math.copysign(1, change) * (middle(new) - middle(old))
        return max(moved, 0.0) * self._sensitivity(self._points[after])

    @staticmethod
    def _sensitivity(points: Rows) -> float:
        """An op that held steady while the control moved between processes does not feel load."""
        told = points[(points["repeats"] >= 2) & ~np.isnan(points["sensitivity"])]  # one is luck
        if not len(told):
            return _MOST_SENSITIVE
        return min(_SAFETY * middle(told["sensitivity"]), _MOST_SENSITIVE)
