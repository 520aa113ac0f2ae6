"""Tells a series that rose with many unrelated ones from one that rose by itself."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from opharness.history.detection.steps import Floats, Ints

# All are pragmatic, set on Liger's and CUDA.jl's published histories.
_MOVED = 0.03  # in log time
_BEFORE = 5  # runs that give a series' level
_FEWEST_OPS = 3
_SHARE = 0.2  # of the other ops' cases, where each op has one vote
_LATE = 2  # runs by which a step may be misplaced
_FEWEST_CALM = 2  # earlier shifts that a series must have sat out


class Crowd:
    """`tracks` has, for each series, its op, its points' runs and their log times."""

    def __init__(self, tracks: Sequence[tuple[str, Ints, Floats]], runs: int) -> None:
        ops = [op for op, _, _ in tracks]
        cases = Counter(ops)
        self._ops, self._votes = np.array(ops), np.array([1 / cases[op] for op in ops])
        self._jumps = np.full((runs, len(tracks)), np.nan, np.float32)
        for column, (_, places, logs) in enumerate(tracks):
            self._jumps[places, column] = _jumps(logs)
        self._shifts = cache(self._find_shifts)

    def shift(self, op: str, runs: Ints, logs: Floats, since: int, size: float) -> int | None:
        """The run at which the crowd rose, if this series' rise at `since` may be part of that."""
        shifts = self._shifts(op)[runs]
        near = [at for at in range(since - _LATE, since + _LATE + 1) if 0 < at < len(runs)]
        found = min((at for at in near if shifts[at]), key=lambda at: abs(at - since), default=None)
        if found is None:
            return None
        while shifts[found - 1] and found - 1 in near:
            found -= 1
        # What sat out the machine's earlier shifts does not feel them.
        earlier = _jumps(logs)[: min(since, found)][shifts[: min(since, found)]]
        if len(earlier) >= _FEWEST_CALM and earlier.max() < min(_MOVED, size / 4):
            return None
        return int(runs[found])

    def _find_shifts(self, op: str) -> np.ndarray:
        others = self._ops != op
        jumps, votes = self._jumps[:, others], self._votes[others]
        rose, fell, timed = (
            (one @ votes) for one in (jumps > _MOVED, jumps < -_MOVED, jumps == jumps)
        )
        moved = np.array([len(set(self._ops[others][row])) for row in jumps > _MOVED])
        # Noise moves as many down as up.
        return np.asarray((moved >= _FEWEST_OPS - 1) & (rose - fell >= _SHARE * timed))


def _jumps(logs: Floats) -> Floats:
    """Each point less the median of those just before it."""
    padded = np.concatenate([np.full(_BEFORE, logs[0]), logs[:-1]])
    before = np.sort(np.lib.stride_tricks.sliding_window_view(padded, _BEFORE), axis=1)
    return np.concatenate([[np.nan], (logs - before[:, _BEFORE // 2])[1:]])
