"""How much slower each card is than its fellows, so that a move between cards is no step."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

LARGEST_DIFFERENCE = 0.28  # in log time: beyond about a third, the card is not the cause


def card_offsets(before: Ints, after: Ints, change: Floats, weight: Floats, count: int) -> Floats:
    """Each card's offset in log time, from moves of series from card `before` to card `after`.

    A least-absolute-deviations fit, so that an op that really changed during a move is outvoted
    by the others. A weak pull towards zero settles ties.
    """
    plausible = np.abs(change) < LARGEST_DIFFERENCE
    before, after, change, weight = (each[plausible] for each in (before, after, change, weight))
    offsets = np.zeros(count)
    if not len(change):
        return offsets
    miss, size = np.ones(len(change)), np.ones(count)
    for _ in range(25):
        trust = weight / miss
        links = np.bincount(before * count + after, trust, count * count).reshape(count, count)
        links = links + links.T
        system = np.diag(links.sum(axis=1) + 0.1 * weight.min() / size) - links
        pull = np.bincount(after, trust * change, count) - np.bincount(
            before, trust * change, count
        )
        offsets = np.linalg.solve(system, pull).astype(np.float64)
        miss = np.maximum(np.abs(change - offsets[after] + offsets[before]), 0.003)
        size = np.maximum(np.abs(offsets), 0.003)
    return offsets
