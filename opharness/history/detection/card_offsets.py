"""How much slower each card is than its fellows, so that a move between cards is no step."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from opharness.history.detection.steps import Floats, Ints, middle
from opharness.history.store.points import Rows

# All are pragmatic.
_LARGEST_DIFFERENCE = 0.28  # in log time: beyond about a third, the card is not the cause
_STAY = 9  # nights on either side of a move that measure it
_BRIEF_STAYS = 5  # nights of both stays together, up to which a median is no better than one jump
_ROUNDS = 25  # of reweighting; a fixed number bounds the cost
_PULL = 0.1  # towards zero, as a share of the lightest move's weight
_NEGLIGIBLE = 0.003  # in log time; a smaller miss earns no more trust, or weights would blow up


def fit_cards(tracks: Sequence[tuple[str, Rows, Ints]], cards: int) -> Floats:
    """Each card's offset in log time. `tracks` has each series' op, its points and their runs."""
    # Cards seen on one past night only, as on throwaway hosts, are plain noise: one node.
    first, last = np.full(cards, np.iinfo(np.intp).max), np.zeros(cards, np.intp)
    for _, points, runs in tracks:
        np.minimum.at(first, points["card"], runs)
        np.maximum.at(last, points["card"], runs)
    own = (first < last) | np.isin(last, [runs[-1] for _, _, runs in tracks])
    nodes = np.where(own, np.cumsum(own), 0)
    cases = Counter(op for op, _, _ in tracks)  # each op has one vote
    moves = []
    for op, points, _ in tracks:
        node = nodes[points["card"]]
        at, change = _moves(node, np.log(points["time_us"]), points["repeats"] > 0)
        moves.append((node[at - 1], node[at], change, np.full(len(at), 1 / cases[op])))
    before, after, change, weight = map(np.concatenate, zip(*moves, strict=True))
    offsets = _offsets(before, after, change, weight, int(own.sum()) + 1)[nodes]
    return np.asarray(offsets - np.median(offsets))


def _moves(cards: Ints, logs: Floats, odd: NDArray[np.bool_]) -> tuple[Ints, Floats]:
    """The nights on which a series came to another card, and how much its time changed.

    An `odd` night after the move may be a real step, so the measuring stops there.
    """
    at = np.flatnonzero(cards[1:] != cards[:-1]) + 1
    change = logs[at] - logs[at - 1]
    edges = np.concatenate([[0], at, [len(logs)]])
    for move in np.flatnonzero(edges[2:] - edges[:-2] > _BRIEF_STAYS).tolist():
        start, night, stop = edges[move : move + 3].tolist()
        later = np.append(odd[night + 1 : min(stop, night + _STAY)], True).argmax()
        earlier = logs[max(start, night - _STAY) : night]
        change[move] = middle(logs[night : night + 1 + later]) - middle(earlier)
    return at, change


def _offsets(before: Ints, after: Ints, change: Floats, weight: Floats, count: int) -> Floats:
    """From moves of series from card `before` to card `after`.

    A least-absolute-deviations fit, so that an op that really changed during a move is outvoted
    by the others. A weak pull towards zero settles ties.
    """
    plausible = np.abs(change) < _LARGEST_DIFFERENCE
    before, after = before[plausible], after[plausible]
    change, weight = change[plausible], weight[plausible]
    offsets = np.zeros(count)
    if not len(change):
        return offsets
    miss, size = np.ones(len(change)), np.ones(count)
    for _ in range(_ROUNDS):
        trust = weight / miss
        links = np.bincount(before * count + after, trust, count * count).reshape(count, count)
        links = links + links.T
        system = np.diag(links.sum(axis=1) + _PULL * weight.min() / size) - links
        votes = trust * change
        pull = np.bincount(after, votes, count) - np.bincount(before, votes, count)
        offsets = np.linalg.solve(system, pull).astype(np.float64)
        miss = np.maximum(np.abs(change - offsets[after] + offsets[before]), _NEGLIGIBLE)
        size = np.maximum(np.abs(offsets), _NEGLIGIBLE)
    return offsets
