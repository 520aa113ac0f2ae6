"""Chooses the sizes at which an op is tried."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from opharness.errors import UserError
from opharness.suite.shapes import Geometry, Shape, Size, SizeValue, magnitude
from opharness.suite.sweep.edge_combinations import Spread, beside, candidates, settled
from opharness.suite.sweep.edge_sizes import Tier
from opharness.suite.sweep.pairwise import each_value
from opharness.suite.sweep.size_solver import LARGE, SMALL, Budget, Point, SizeSolver, point_at

_ORDINARY = 1 << 14
_LONG_REDUCTION = 4096
_PAST_INT32 = (1 << 31) + (1 << 16)
_PROPORTIONS = (1, 0.75, 0.625, 0.875)

# One rank of `*S` leads, and gets every edge. One that supports it gets the essential edges, and
# an extra one gets those only in the full sweep.
_Role = Literal["lead", "support", "extra"]


@dataclass(frozen=True)
class Stop:
    """Sizes to try, and how widely."""

    point: Point
    tier: Tier
    spread: Spread = "one"
    probe: bool = False


class SizePlan:
    """The sizes for one geometry. They depend on no dtype but through its width in bytes."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._stops: dict[tuple[int, bool], list[Stop]] = {}
        self._points: dict[tuple[int, bool, int], Point] = {}
        solvers = [SizeSolver(geometry, stars) for stars in _star_settings(geometry)]
        self._solvers = [
            solver for solver in solvers if self._balanced(solver, _ORDINARY) is not None
        ]
        if not self._solvers:
            faults = solvers[0].point([axis.domain.at_least(64) for axis in solvers[0].axes]).faults
            raise UserError(
                f"no sizes were found that meet its conditions: {'; '.join(faults)}. "
                "List some in [sweep], or compute one size from the others."
            )
        self._main = self._solvers[0]
        self.ordinary = self.balanced(_ORDINARY)

    def balanced(self, elements: int, odd: bool = False, work: int = LARGE.work) -> Point:
        """Sizes of one order, whose largest tensor has about so many elements."""
        key = elements, odd, work
        if key not in self._points:
            values = self._balanced(self._main, *key)
            self._points[key] = self.ordinary if values is None else self._main.point(values)
        return self._points[key]

    def completed(self, given: Mapping[str, SizeValue]) -> Point:
        """These sizes, with ordinary ones for the rest."""
        if len(given) == len(self._geometry.sizes):
            return point_at(self._geometry, given)
        pinned = self._geometry.pinned(given)
        solver = SizeSolver(pinned, _star_settings(pinned)[0])
        values = self._balanced(solver, _ORDINARY)
        rest = dict(self.ordinary.sizes) if values is None else solver.free(values)
        return point_at(self._geometry, rest | dict(given))

    def stops(self, item_bytes: int, full: bool) -> list[Stop]:
        """Every set of sizes for the accuracy check, but the ordinary and the empty ones."""
        if (item_bytes, full) not in self._stops:
            widest = Tier.FULL if full else Tier.DEFAULT
            self._stops[item_bytes, full] = [
                stop for solver in self._solvers for stop in self._tour(solver, item_bytes, widest)
            ]
        return self._stops[item_bytes, full]

    @property
    def listed_solvers(self) -> list[SizeSolver]:
        """One for each shape that the suite lists, or else the main one."""
        return self._solvers if any(size.shapes for size in self._geometry.sizes) else [self._main]

    def long_reductions(self) -> list[Point]:
        """Each size long in turn, as any may be the one that is summed over."""
        solver = self._main
        found = (
            solver.settle(beside(solver, index, _LONG_REDUCTION, turn=2), SMALL, [index])
            for index in range(len(solver.axes))
        )
        return [solver.point(values) for values in found if values is not None]

    def degenerate(self) -> list[Point]:
        """Small sizes at the first few ranks, and the least sizes of all."""
        found = [(solver, self._balanced(solver, 1 << 8)) for solver in self._solvers[1:3]]
        found.append((self._main, self._main.settle([1] * len(self._main.axes), SMALL)))
        return [solver.point(values) for solver, values in found if values is not None]

    def empties(self) -> list[Stop]:
        solver = self._main
        stops: list[Stop] = []
        small = self._balanced(solver, 1 << 8) or []
        for index, axis in enumerate(solver.axes[: len(small)]):
            point = solver.point([*small[:index], 0, *small[index + 1 :]])
            if axis.size.empty is not False and not point.faults:
                tier = Tier.DEFAULT if stops else Tier.SMOKE
                stops.append(Stop(point, tier, probe=not axis.size.empty))
        return stops

    def neighbours(self, point: Point) -> list[Point]:
        """Sizes that differ in one respect, and the same number of elements in another shape."""
        stars = {name: len(value) for name, value in point.sizes if isinstance(value, tuple)}
        solver = SizeSolver(self._geometry, stars)
        values = [one for _, size in point.sizes for one in _dimensions(size)][: len(solver.axes)]
        rows = []
        for index, (axis, old) in enumerate(zip(solver.axes, values, strict=True)):
            larger = axis.domain.at_least(old + (old + 1) // 2)
            new = larger if old < larger <= 4 * old else axis.domain.at_most(old // 2)
            rows.append([*values[:index], new, *values[index + 1 :]])
        if len(values) > 1:
            rows.append([*values[:-2], values[-1], values[-2]])
        listed = [one for one in self._solvers if one is not self._main and _is_fixed(one)]
        points = [one.point([axis.domain.listed[0] for axis in one.axes]) for one in listed[:2]]
        points += [solver.point(row) for row in rows]
        return [one for one in points if one != point and self._geometry.allows(dict(one.sizes))]

    def huge(self) -> Point:
        """A tensor of over 2^31 elements, by growing the outermost size that can grow."""
        solver = self._main
        base = self._balanced(solver, 1 << 20) or []
        unlimited = Budget(1 << 62, 1 << 62)
        for index in sorted(range(len(base)), key=lambda i: solver.axes[i].is_width):
            doubled = [*base[:index], base[index] << 20, *base[index + 1 :]]
            stride = solver.cost(doubled)[0] // doubled[index]
            doubled[index] = _PAST_INT32 // max(stride, 1) + 1
            values = solver.settle(doubled, unlimited, [index])
            if values and solver.cost(values)[0] > 1 << 31:
                return solver.point(values)
        raise UserError("sweep.huge: its limits leave no tensor of over 2^31 elements.")

    def _role(self, solver: SizeSolver) -> _Role:
        flat = (one for one in self._solvers if one.is_flat and not one.is_probe)
        if solver is next(flat, self._main):
            return "lead"
        declared = any(size.shapes or size.ranks for size in self._geometry.sizes)
        return "support" if declared or solver is self._main else "extra"

    def _tour(self, solver: SizeSolver, item_bytes: int, widest: Tier) -> Iterator[Stop]:
        role = self._role(solver)
        elements = 1 << 16 if role == "lead" or solver is self._main else 1 << 12
        if (values := self._balanced(solver, elements, odd=True)) is not None:
            spread: Spread = "one" if role == "extra" else "all"
            yield Stop(solver.point(values), Tier.SMOKE, spread, solver.is_probe)
        if solver.is_probe or (role == "extra" and widest is not Tier.FULL):
            return
        if role != "extra" and (values := self._balanced(solver, elements)) is not None:
            yield Stop(solver.point(values), Tier.DEFAULT)
        for wanted in candidates(solver, item_bytes):
            tier, spread = wanted.tier, wanted.spread
            if role != "lead" and not any(solver.axes[i].domain.listed[1:] for i in wanted.keep):
                is_essential = tier <= Tier.ESSENTIAL
                if role == "extra" and not is_essential:
                    continue
                tier = Tier.DEFAULT if role == "support" and is_essential else Tier.FULL
                spread = "one"
            if tier <= widest and (values := settled(solver, wanted)) is not None:
                yield Stop(solver.point(values), tier, spread)

    @staticmethod
    def _balanced(
        solver: SizeSolver, elements: int, odd: bool = False, work: int = LARGE.work
    ) -> list[int] | None:
        loose = [axis for axis in solver.axes if not axis.domain.listed]
        per_tensor = [
            sum(any(axis.size.name in term.expression.names for term in form) for axis in loose)
            for form in solver.geometry.forms
        ]
        rank = max(per_tensor, default=0) or len(loose) or 1
        side = 2 ** math.ceil(math.log2(elements) / rank)
        wanted: list[int] = []  # no two equal, so that none passes for another
        for index, axis in enumerate(solver.axes):
            stretch = 1 if rank == 1 else 2 if axis.is_width else 0.5
            size = max(2, int(side * stretch * _PROPORTIONS[index % len(_PROPORTIONS)]))
            size = -(-size // 32) * 32 if axis.is_width else size
            size += odd
            while size in wanted:
                size += 32 if axis.is_width else 2
            wanted.append(size)
        return solver.settle(wanted, Budget(2 * elements, work))


@lru_cache(maxsize=256)
def plan_for(geometry: Geometry) -> SizePlan:
    return SizePlan(geometry)


def _is_fixed(solver: SizeSolver) -> bool:
    return all(len(axis.domain.listed) == 1 for axis in solver.axes)


def _dimensions(value: SizeValue) -> Shape:
    return value if isinstance(value, tuple) else (value,)


def _star_settings(geometry: Geometry) -> list[dict[str, int | Shape]]:
    """A rank or a shape for each starred size. The first setting is the main one."""
    stars = [size for size in geometry.sizes if size.starred]
    rows = each_value([_ranks_or_shapes(size, geometry) for size in stars])
    return [{size.name: one for size, one in zip(stars, row, strict=True)} for row in rows]


def _ranks_or_shapes(size: Size, geometry: Geometry) -> Sequence[int | Shape]:
    if size.shapes:
        return sorted(
            size.shapes, key=lambda one: abs(math.log((magnitude(one) or 1e-9) / _ORDINARY))
        )
    alone = all(
        len(form) == 1 for form in geometry.forms if size.name in (one.name for one in form)
    )
    usual = (2, 1, 3, 4, 0) if alone else (1, 2, 3, 0)
    return sorted(size.ranks, key=lambda rank: (*usual, rank).index(rank)) or usual
