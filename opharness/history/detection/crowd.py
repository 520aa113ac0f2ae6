"""Tells a series that rose with many unrelated ones from one that rose by itself."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from opharness.history.detection.steps import Floats, Ints

# All are pragmatic, set on Liger's and CUDA.jl's published histories.
_BEFORE = 5  # runs that give a series' level
_FEWEST_OPS = 2  # besides the one in question
_SHARE = 0.2  # of their cases, where each op has one vote
_MISPLACED = 2  # runs by which a step may be
_MOST_BEYOND = 2.0  # times the largest rise in the crowd


class Crowd:
    """`tracks` has each series' op, its points' runs and their logs. `moved` is the least jump."""

    def __init__(self, tracks: Sequence[tuple[str, Ints, Floats]], runs: int, moved: float) -> None:
        cases = Counter(op for op, _, _ in tracks)
        self._ops, self._moved = np.array([op for op, _, _ in tracks]), moved
        self._votes = np.array([1 / cases[op] for op, _, _ in tracks])
        self._jumps = np.full((runs, len(tracks)), np.nan, np.float32)
        for column, (_, places, logs) in enumerate(tracks):
            self._jumps[places, column] = _jumps(logs)
        self._shifts = cache(self._find_shifts)

    def shift(self, op: str, runs: Ints, logs: Floats, since: int, size: float) -> int | None:
        """The point at which the crowd rose, if this one's rise at `since` may be part of that."""
        shifts = self._shifts(op)[runs]
        near = range(max(since - _MISPLACED, 1), min(since + _MISPLACED + 1, len(runs)))
        own = _jumps(logs)
        joined = (at for at in near if shifts[at] and own[at] > self._moved / 2)
        found = min(joined, key=lambda at: abs(at - since), default=None)
        if found is None:
            return None
        if size > _MOST_BEYOND * np.nanmax(self._jumps[runs[found], self._ops != op]):
            return None
        while shifts[found - 1] and found - 1 in near:  # a shift shows for a few runs
            found -= 1
        # What sat out the machine's earlier shifts does not feel them. One tells, if all was calm.
        past, little = own[1 : min(since, found)], min(2 * self._moved, size / 3)
        earlier = past[shifts[1 : min(since, found)]]
        is_calm = len(earlier) > 1 or (len(earlier) and np.abs(past).max() < size / 2)
        return None if is_calm and earlier.max() < little else found

    def _find_shifts(self, op: str) -> NDArray[np.bool_]:
        others = self._ops != op
        jumps, votes, ops = self._jumps[:, others], self._votes[others], self._ops[others]
        rose, fell = jumps > self._moved, jumps < -self._moved
        is_wide = np.array([len(set(ops[row])) >= _FEWEST_OPS for row in rose])
        # Noise moves as many down as up.
        return np.asarray(
            is_wide & (rose @ votes - fell @ votes >= _SHARE * (~np.isnan(jumps) @ votes))
        )


def _jumps(logs: Floats) -> Floats:
    """Each point less the median of those just before it."""
    padded = np.concatenate([np.full(_BEFORE, logs[0]), logs[:-1]])
    before = np.sort(np.lib.stride_tricks.sliding_window_view(padded, _BEFORE), axis=1)
    return np.concatenate([[np.nan], (logs - before[:, _BEFORE // 2])[1:]])
