"""The combinations of edge sizes that are worth trying, before a suite's limits have their say."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, islice
from typing import Literal, NamedTuple

from opharness.suite.sweep import edge_sizes
from opharness.suite.sweep.edge_sizes import Tier
from opharness.suite.sweep.pairwise import each_pair
from opharness.suite.sweep.size_solver import LARGE, SMALL, Budget, SizeSolver

_LISTED = Budget(elements=1 << 25, work=1 << 31)  # for pairs of values that the suite lists
# Sizes beside the one under test: several rows, mostly of no whole number of blocks.
_FEW_ROWS = (3, 2, 5, 7)
_NARROW = (9, 16, 17, 33)
_UNEVEN = 1000  # few blockDims share it out in whole blocks, so it meets them all
_TWO_MILLION_SIDES = (2053, 1031)

# Which blockDims a set of sizes meets: one, the smallest and one more, or all.
Spread = Literal["one", "ends", "all"]


class Candidate(NamedTuple):
    values: Sequence[int]  # one for each axis
    budget: Budget
    keep: Collection[int]  # the axes under test
    tier: Tier
    spread: Spread = "one"


def candidates(solver: SizeSolver, item_bytes: int) -> Iterator[Candidate]:
    pairs = list(_pairs(solver, item_bytes))  # first, as there may be too many
    yield Candidate([1] * len(solver.axes), SMALL, (), Tier.SMOKE, "all")
    for index in range(len(solver.axes)):
        yield from _edges_of(solver, index, item_bytes)
    yield from pairs
    yield from _millions(solver)


def settled(solver: SizeSolver, wanted: Candidate) -> list[int] | None:
    """Every listed value is tried, whatever it costs; a pair of them only if it is affordable."""
    values = solver.settle(wanted.values, wanted.budget, wanted.keep)
    if values is not None and len(wanted.keep) > 1 and solver.excess(values, _LISTED) > 1:
        return solver.settle(wanted.values, _LISTED)
    return values


def small(solver: SizeSolver, turn: int = 0) -> list[int]:
    return [
        (_NARROW if axis.is_width else _FEW_ROWS)[(turn + place // 2) % 4]
        for place, axis in enumerate(solver.axes)
    ]


def beside(solver: SizeSolver, index: int, size: int, turn: int = 0) -> list[int]:
    """That size on one axis, and small ones on the others."""
    values = small(solver, turn)
    values[index] = size
    return values


def _edges_of(solver: SizeSolver, index: int, item_bytes: int) -> Iterator[Candidate]:
    axis = solver.axes[index]
    domain = axis.domain
    table = edge_sizes.width_edges(item_bytes) if axis.is_width else edge_sizes.ROW_EDGES
    if domain.listed:
        table = dict.fromkeys(domain.listed, Tier.SMOKE)
    elif domain.most <= LARGE.elements:
        table = table | {domain.most: Tier.SMOKE, domain.most - 1: Tier.DEFAULT}
    for turn, (edge, tier) in enumerate(table.items()):
        # An edge just under a boundary must stay under it.
        size = domain.at_most(edge) if edge % 8 == 7 else domain.at_least(edge)
        is_big = size > edge_sizes.MANY
        spread: Spread = "ends" if is_big else "one"
        if edge == _UNEVEN or domain.listed[1:]:
            spread = "all"
        yield Candidate(
            beside(solver, index, size, 0 if is_big else turn), LARGE, [index], tier, spread
        )


def _pairs(solver: SizeSolver, item_bytes: int) -> Iterator[Candidate]:
    axes = solver.axes
    listed = [index for index, axis in enumerate(axes) if axis.domain.listed[1:]]
    kinds = [axis.domain.listed or edge_sizes.classes(axis.is_width, item_bytes) for axis in axes]
    for turn, row in enumerate(each_pair(kinds) if len(axes) > 1 else ()):
        yield Candidate(row, SMALL, listed, Tier.SMOKE if turn < 2 else Tier.DEFAULT)


def _millions(solver: SizeSolver) -> Iterator[Candidate]:
    loose = [index for index, axis in enumerate(solver.axes) if not axis.domain.listed]
    if len(loose) == 1:
        for size, tier in ((edge_sizes.OVER_TWO_MILLION, Tier.ESSENTIAL), (1 << 22, Tier.FULL)):
            yield Candidate(beside(solver, loose[0], size), LARGE, loose, tier, "ends")
    for turn, pair in enumerate(islice(combinations(reversed(loose), 2), 10)):
        values = beside(solver, pair[0], _TWO_MILLION_SIDES[0])
        values[pair[1]] = _TWO_MILLION_SIDES[1]
        yield Candidate(values, LARGE, pair, Tier.ESSENTIAL if turn < 3 else Tier.FULL)
