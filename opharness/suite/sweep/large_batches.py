"""Every combination of flags and listed sizes at a large batch, where kernels change their path."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Any

from opharness.suite.space import Choices
from opharness.suite.sweep.edge_combinations import small
from opharness.suite.sweep.pairwise import each_pair
from opharness.suite.sweep.size_solver import LARGE, Budget, Point, SizeSolver

_MANY_ROWS = 10_000
# A prime, and a round number for suites whose conditions want one.
_BATCHES = (10_007, 10_240)
_CHEAP_BATCHES = (16_411, 16_896)  # past 2^14 too, where the tensors stay within the usual budget
_FEW = 128  # combinations; more are covered in pairs
_ONE_CASE = Budget(elements=3 << 25, work=1 << 32)  # room for rows of 8,192
_WORK_OUT_OF_REACH = 1 << 29  # a batch that stays short of its aim is not worth as much
# A sweep's cost is counted in elements. So many multiplications take about as long as one of those.
_WORK_PER_ELEMENT = 32
_LEAST_COST = 1 << 21
_DEFAULT_COST = 1 << 29
_FULL_COST = 1 << 32


def combinations(
    solvers: Sequence[SizeSolver], options: Sequence[Choices], dtypes: Sequence[str], full: bool
) -> Iterator[tuple[str, Point, Choices]]:
    """Each in one dtype while the budget lasts, and then in the others if that costs little."""
    budget = _FULL_COST if full else _DEFAULT_COST
    rows = [row for costs in _points(solvers) for row in _rows(costs, options)]
    spent = 0
    for shift in range(len(dtypes)):
        for turn, (point, choices, cost) in enumerate(rows):
            spent += cost
            if spent > (budget // 4 if shift else budget):
                return
            yield dtypes[(turn + shift) % len(dtypes)], point, choices


def _rows(costs: dict[Point, int], options: Sequence[Choices]) -> list[tuple[Point, Choices, int]]:
    """The cheapest first, so that a budget that runs out has covered the most."""
    rows = _cover([list(costs), *options]) if costs else []
    if len(rows) < 2:  # with nothing to combine, the edge sizes have done it
        return []
    return sorted(((row[0], row[1:], costs[row[0]]) for row in rows), key=lambda row: row[2])


def _cover(columns: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    return list(product(*columns)) if math.prod(map(len, columns)) <= _FEW else each_pair(columns)


def _points(solvers: Sequence[SizeSolver]) -> list[dict[Point, int]]:
    """For each size that may be the batch: the listed sizes' combinations, with their costs."""
    found: dict[int | None, dict[Point, int]] = {}
    for solver in solvers:
        tensors, batches = _survey(solver)
        for batch in batches or (None,):
            listed = [i for i, axis in enumerate(solver.axes) if axis.domain.listed and i != batch]
            rows = _cover([solver.axes[index].domain.listed for index in listed])
            for row in rows[: _DEFAULT_COST // _LEAST_COST]:
                if priced := _priced(solver, tensors, batch, dict(zip(listed, row, strict=True))):
                    found.setdefault(batch, {}).update([priced])
    return list(found.values())


def _survey(solver: SizeSolver) -> tuple[list[set[int]], list[int]]:
    """The axes that each shape depends on, and those that can make many rows but no long row."""
    base = [axis.domain.at_least(64) * 64 for axis in solver.axes]
    before = solver.point(base).shapes
    tensors: list[set[int]] = [set() for _ in before]
    batches = []
    for index, axis in enumerate(solver.axes):
        after = solver.point([*base[:index], 2 * base[index], *base[index + 1 :]]).shapes
        changed = [at for at, shape in enumerate(before) if shape != after[at]]
        for at in changed:
            tensors[at].add(index)
        widens = any(before[at][1:] and before[at][-1] != after[at][-1] for at in changed)
        if not widens and max(axis.domain.listed, default=_MANY_ROWS) >= _MANY_ROWS:
            batches.append(index)
    # A table that is only indexed into is no batch.
    return tensors, [index for index in batches if solver.powers[index]] or batches


def _priced(
    solver: SizeSolver, tensors: list[set[int]], batch: int | None, listed: dict[int, int]
) -> tuple[Point, int] | None:
    def work(values: list[int]) -> int:
        """Of the two tensors that span most: sizes that never meet do not multiply."""
        spans = (one | other for one, other in combinations_with_replacement(tensors, 2))
        return max([1, *(math.prod(values[i] ** solver.powers[i] for i in s) for s in spans)])

    def dimensions(size: int) -> list[int]:
        wanted = listed if batch is None else listed | {batch: size}
        pairs = enumerate(zip(solver.axes, small(solver), strict=True))
        return [axis.domain.at_least(wanted.get(index, usual)) for index, (axis, usual) in pairs]

    def affordable(size: int) -> list[int] | None:
        values = dimensions(size)
        most = _ONE_CASE.work if work(values) <= _ONE_CASE.work else _WORK_OUT_OF_REACH
        budget = Budget(_ONE_CASE.elements, most * solver.cost(values)[1] // work(values))
        if batch is not None and solver.powers[batch] > 1:
            budget = LARGE  # attention's reference holds the square of it in memory
        return solver.settle(values, budget, [*listed, *([] if batch is None else [batch])])

    cheap = solver.cost(dimensions(_CHEAP_BATCHES[0]))[0] <= LARGE.elements
    found = filter(None, map(affordable, _CHEAP_BATCHES if cheap else _BATCHES))
    settled = max(found, key=lambda one: batch is None or one[batch] >= _MANY_ROWS, default=None)
    if settled is None or (elements := solver.cost(settled)[0]) > _ONE_CASE.elements:
        return None
    return solver.point(settled), max(elements, work(settled) // _WORK_PER_ELEMENT, _LEAST_COST)
