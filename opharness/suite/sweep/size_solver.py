"""Turns wanted dimensions into legal sizes that fit a budget."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opharness.suite.case_ids import sizes_label
from opharness.suite.shapes import Domain, Geometry, Shape, Size, SizeValue

_REPAIR_ROUNDS = 6
_VAST = 1 << 200  # keeps a ratio of costs within a float
_ROOM = 64  # how far the free sizes may grow where the listed ones already fill the budget


@dataclass(frozen=True)
class Budget:
    elements: int  # of the largest tensor
    work: int  # the product of all the sizes, which for a matmul is its multiplications


SMALL = Budget(elements=1 << 18, work=1 << 22)
LARGE = Budget(elements=1 << 22, work=1 << 24)


@dataclass(frozen=True)
class Point:
    """A value for every size."""

    sizes: tuple[tuple[str, SizeValue], ...]  # the free ones, then the computed
    shapes: tuple[Shape, ...]  # of each of the geometry's forms
    label: str
    faults: tuple[str, ...]


def point_at(geometry: Geometry, free: Mapping[str, SizeValue]) -> Point:
    ordered = {size.name: free[size.name] for size in geometry.sizes}
    scope, shapes, faults = geometry.solve(ordered)
    label = sizes_label(list(ordered.items()))
    return Point(tuple(scope.items()), tuple(shapes), label, tuple(faults))


@dataclass(frozen=True)
class Axis:
    size: Size
    domain: Domain
    is_width: bool


class SizeSolver:
    """The geometry with each starred size at one rank or one shape, so that it is a row of axes."""

    def __init__(self, geometry: Geometry, stars: Mapping[str, int | Shape]) -> None:
        self.geometry = geometry
        widths = {name for form in geometry.forms if form for name in form[-1].expression.names}
        for name, expression in reversed(geometry.computed):
            widths |= expression.names if name in widths else set()
        self.axes: list[Axis] = []
        self._spans: list[tuple[str, int | slice]] = []
        for size in geometry.sizes:
            domains = _domains(size, stars.get(size.name, 1))
            start = len(self.axes)
            for index, domain in enumerate(domains, start=1):
                is_width = index == len(domains) and (size.name in widths or not geometry.forms)
                self.axes.append(Axis(size, domain, is_width))
            self._spans.append((size.name, slice(start, len(self.axes)) if size.starred else start))
        self.is_flat = [axis.is_width for axis in self.axes] == [True]
        # "Any number of dimensions" does not promise none.
        self.is_probe = any(stars.get(size.name) == 0 and not size.ranks for size in geometry.sizes)
        self.powers = [dict(geometry.powers).get(axis.size.name, 1) for axis in self.axes]
        self._constrained = bool(geometry.rules or geometry.computed) or any(
            term.expression.names and not term.name for form in geometry.forms for term in form
        )

    def free(self, values: Sequence[int]) -> dict[str, Any]:
        row = tuple(values)
        return {name: row[span] for name, span in self._spans}

    def point(self, values: Sequence[int]) -> Point:
        return point_at(self.geometry, self.free(values))

    def settle(
        self, wanted: Sequence[int], budget: Budget, keep: Collection[int] = ()
    ) -> list[int] | None:
        """Legal values near those wanted. The axes in `keep` give way last, and never if listed."""
        snapped = [axis.domain.at_least(one) for axis, one in zip(self.axes, wanted, strict=True)]
        values = self._repair(snapped, keep)
        if values is None:
            return None
        budget = self._widened(budget)
        stuck = {index for index in keep if self.axes[index].domain.listed}
        excess = self.excess(values, budget)
        while excess > 1 and len(stuck) < len(values):
            loose = [(i not in keep, one, -i) for i, one in enumerate(values) if i not in stuck]
            index = -max(loose)[2]
            trial = self._halved(values, index, keep)
            if trial is None or (less := self.excess(trial, budget)) > excess:
                stuck.add(index)
            else:
                values, excess = trial, less
        return values

    def excess(self, values: Sequence[int], budget: Budget) -> float:
        """Above 1, the values are over the budget."""
        elements, work = self.cost(values)
        return max(elements / budget.elements, work / budget.work)

    def cost(self, values: Sequence[int]) -> tuple[int, int]:
        shapes = self.geometry.solve(self.free(values))[1]
        work = math.prod(map(pow, values, self.powers)) or 1  # it is divided by
        elements = max(map(math.prod, shapes), default=work)
        return min(elements, _VAST), min(work, _VAST)

    @cached_property
    def _least_cost(self) -> tuple[int, int]:
        return self.cost([axis.domain.at_least(1) for axis in self.axes])

    def _widened(self, budget: Budget) -> Budget:
        elements, work = self._least_cost
        roomy = max(budget.elements, elements, min(elements * _ROOM, 1 << 22))
        return Budget(
            min(roomy, self.geometry.max_elements or roomy), max(budget.work, work * _ROOM)
        )

    def _halved(self, values: list[int], index: int, keep: Collection[int]) -> list[int] | None:
        old = values[index]
        half = old // 2 | old & 1 if old > 3 else old - 1  # an odd size stays odd
        new = self.axes[index].domain.at_most(max(half, 1))
        if not 0 < new < old:
            return None
        trial = self._repair([*values[:index], new, *values[index + 1 :]], {*keep, index})
        return trial if trial and math.prod(trial) < math.prod(values) else None

    def _repair(self, values: list[int], keep: Collection[int]) -> list[int] | None:
        if not self._constrained:
            return values
        faults = self._faults(values)
        for _ in range(_REPAIR_ROUNDS):
            if not faults:
                break
            trials = ((one, self._faults(one)) for one in self._nearby(values, keep))
            values, faults = next((pair for pair in trials if pair[1] < faults), (values, -1))
            if faults < 0:
                return None
        return None if faults else values

    def _faults(self, values: Sequence[int]) -> int:
        return len(self.geometry.solve(self.free(values))[2])

    def _nearby(self, values: list[int], keep: Collection[int]) -> Iterator[list[int]]:
        """The values with one of them changed, the least change first."""
        changes = set()
        for index, (axis, old) in enumerate(zip(self.axes, values, strict=True)):
            steps = {2, 3, 4, 5, 7, 8, 16, 32, 64, 128, 256, *values} - {0}
            candidates = {-(-old // step) * step for step in steps} | {old + 1, *values}
            candidates |= {old << n for n in range(1, 17)} | {old >> n for n in range(1, 22)}
            for new in axis.domain.listed or {axis.domain.at_least(one) for one in candidates}:
                if new != old and old and new:
                    changes.add((index in keep, max(new / old, old / new), index, new))
        for _, _, index, new in sorted(changes):
            yield [*values[:index], new, *values[index + 1 :]]


def _domains(size: Size, star: int | Shape) -> list[Domain]:
    if isinstance(star, tuple):
        return [Domain((one,)) for one in star]
    return [*[Domain(most=size.domain.most)] * (star - 1), size.domain][:star]
