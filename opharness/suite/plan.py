"""Chooses the sizes at which an op is tried."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from opharness.errors import UserError
from opharness.suite.covering import each_value
from opharness.suite.edges import Tier
from opharness.suite.frame import Budget, Frame, Point, point_at
from opharness.suite.geometry import Geometry, Shape, Size, SizeValue, magnitude
from opharness.suite.wishes import LARGE, SMALL, Spread, beside, granted, wishes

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


class Plan:
    """The sizes for one geometry. They depend on no dtype but through its width in bytes."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._stops: dict[tuple[int, bool], list[Stop]] = {}
        self._points: dict[tuple[int, bool, int], Point] = {}
        frames = [Frame(geometry, stars) for stars in _star_settings(geometry)]
        self._frames = [frame for frame in frames if self._balanced(frame, _ORDINARY) is not None]
        if not self._frames:
            faults = frames[0].point([axis.domain.at_least(64) for axis in frames[0].axes]).faults
            raise UserError(
                f"no sizes were found that meet its conditions: {'; '.join(faults)}. "
                "List some in [sweep], or compute one size from the others."
            )
        self._main = self._frames[0]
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
        frame = Frame(pinned, _star_settings(pinned)[0])
        values = self._balanced(frame, _ORDINARY)
        rest = dict(self.ordinary.sizes) if values is None else frame.free(values)
        return point_at(self._geometry, rest | dict(given))

    def stops(self, item_bytes: int, full: bool) -> list[Stop]:
        """Every set of sizes for the accuracy check, but the ordinary and the empty ones."""
        if (item_bytes, full) not in self._stops:
            widest = Tier.FULL if full else Tier.DEFAULT
            self._stops[item_bytes, full] = [
                stop for frame in self._frames for stop in self._tour(frame, item_bytes, widest)
            ]
        return self._stops[item_bytes, full]

    @property
    def listed_frames(self) -> list[Frame]:
        """One for each shape that the suite lists, or else the main one."""
        return self._frames if any(size.shapes for size in self._geometry.sizes) else [self._main]

    def long_reductions(self) -> list[Point]:
        """Each size long in turn, as any may be the one that is summed over."""
        frame = self._main
        found = (
            frame.settle(beside(frame, index, _LONG_REDUCTION, turn=2), SMALL, [index])
            for index in range(len(frame.axes))
        )
        return [frame.point(values) for values in found if values is not None]

    def degenerate(self) -> list[Point]:
        """Small sizes at the first few ranks, and the least sizes of all."""
        found = [(frame, self._balanced(frame, 1 << 8)) for frame in self._frames[1:3]]
        found.append((self._main, self._main.settle([1] * len(self._main.axes), SMALL)))
        return [frame.point(values) for frame, values in found if values is not None]

    def empties(self) -> list[Stop]:
        frame = self._main
        stops: list[Stop] = []
        small = self._balanced(frame, 1 << 8) or []
        for index, axis in enumerate(frame.axes[: len(small)]):
            point = frame.point([*small[:index], 0, *small[index + 1 :]])
            if axis.size.empty is not False and not point.faults:
                tier = Tier.DEFAULT if stops else Tier.SMOKE
                stops.append(Stop(point, tier, probe=not axis.size.empty))
        return stops

    def neighbours(self, point: Point) -> list[Point]:
        """Sizes that differ in one respect, and the same number of elements in another shape."""
        stars = {name: len(value) for name, value in point.sizes if isinstance(value, tuple)}
        frame = Frame(self._geometry, stars)
        values = [one for _, size in point.sizes for one in _dimensions(size)][: len(frame.axes)]
        rows = []
        for index, (axis, old) in enumerate(zip(frame.axes, values, strict=True)):
            larger = axis.domain.at_least(old + (old + 1) // 2)
            new = larger if old < larger <= 4 * old else axis.domain.at_most(old // 2)
            rows.append([*values[:index], new, *values[index + 1 :]])
        if len(values) > 1:
            rows.append([*values[:-2], values[-1], values[-2]])
        listed = [one for one in self._frames if one is not self._main and _is_fixed(one)]
        points = [one.point([axis.domain.listed[0] for axis in one.axes]) for one in listed[:2]]
        points += [frame.point(row) for row in rows]
        return [one for one in points if one != point and self._geometry.allows(dict(one.sizes))]

    def huge(self) -> Point:
        """A tensor of over 2^31 elements, by growing the outermost size that can grow."""
        frame = self._main
        base = self._balanced(frame, 1 << 20) or []
        unlimited = Budget(1 << 62, 1 << 62)
        for index in sorted(range(len(base)), key=lambda i: frame.axes[i].is_width):
            doubled = [*base[:index], base[index] << 20, *base[index + 1 :]]
            stride = frame.cost(doubled)[0] // doubled[index]
            doubled[index] = _PAST_INT32 // max(stride, 1) + 1
            values = frame.settle(doubled, unlimited, [index])
            if values and frame.cost(values)[0] > 1 << 31:
                return frame.point(values)
        raise UserError("sweep.huge: its limits leave no tensor of over 2^31 elements.")

    def _role(self, frame: Frame) -> _Role:
        flat = (one for one in self._frames if one.is_flat and not one.is_probe)
        if frame is next(flat, self._main):
            return "lead"
        declared = any(size.shapes or size.ranks for size in self._geometry.sizes)
        return "support" if declared or frame is self._main else "extra"

    def _tour(self, frame: Frame, item_bytes: int, widest: Tier) -> Iterator[Stop]:
        role = self._role(frame)
        elements = 1 << 16 if role == "lead" or frame is self._main else 1 << 12
        if (values := self._balanced(frame, elements, odd=True)) is not None:
            spread: Spread = "one" if role == "extra" else "all"
            yield Stop(frame.point(values), Tier.SMOKE, spread, frame.is_probe)
        if frame.is_probe or (role == "extra" and widest is not Tier.FULL):
            return
        if role != "extra" and (values := self._balanced(frame, elements)) is not None:
            yield Stop(frame.point(values), Tier.DEFAULT)
        for wish in wishes(frame, item_bytes):
            tier, spread = wish.tier, wish.spread
            if role != "lead" and not any(frame.axes[i].domain.listed[1:] for i in wish.keep):
                is_essential = tier <= Tier.ESSENTIAL
                if role == "extra" and not is_essential:
                    continue
                tier = Tier.DEFAULT if role == "support" and is_essential else Tier.FULL
                spread = "one"
            if tier <= widest and (values := granted(frame, wish)) is not None:
                yield Stop(frame.point(values), tier, spread)

    @staticmethod
    def _balanced(
        frame: Frame, elements: int, odd: bool = False, work: int = LARGE.work
    ) -> list[int] | None:
        loose = [axis for axis in frame.axes if not axis.domain.listed]
        per_tensor = [
            sum(any(axis.size.name in term.expression.names for term in form) for axis in loose)
            for form in frame.geometry.forms
        ]
        rank = max(per_tensor, default=0) or len(loose) or 1
        side = 2 ** math.ceil(math.log2(elements) / rank)
        wish: list[int] = []  # no two equal, so that none passes for another
        for index, axis in enumerate(frame.axes):
            stretch = 1 if rank == 1 else 2 if axis.is_width else 0.5
            size = max(2, int(side * stretch * _PROPORTIONS[index % len(_PROPORTIONS)]))
            size = -(-size // 32) * 32 if axis.is_width else size
            size += odd
            while size in wish:
                size += 32 if axis.is_width else 2
            wish.append(size)
        return frame.settle(wish, Budget(2 * elements, work))


@lru_cache(maxsize=256)
def plan_for(geometry: Geometry) -> Plan:
    return Plan(geometry)


def _is_fixed(frame: Frame) -> bool:
    return all(len(axis.domain.listed) == 1 for axis in frame.axes)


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
