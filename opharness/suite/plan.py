"""Chooses the sizes at which an op is tried."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice
from typing import Literal

from opharness.errors import UserError
from opharness.suite import edges
from opharness.suite.covering import each_pair, each_value
from opharness.suite.edges import Tier
from opharness.suite.frame import Budget, Frame, Point, point_at
from opharness.suite.geometry import Geometry, Shape, Size, SizeValue, magnitude

_SMALL = Budget(elements=1 << 18, work=1 << 22)
_LARGE = Budget(elements=1 << 22, work=1 << 24)
_LISTED = Budget(elements=1 << 25, work=1 << 31)  # for pairs of values that the suite lists
_ORDINARY = 1 << 14
_LONG_REDUCTION = 4096
_PAST_INT32 = (1 << 31) + (1 << 16)
# Sizes beside the one under test: several rows, of a width that is no whole number of blocks.
_FEW_ROWS = (3, 2, 5, 7)
_NARROW = (9, 17, 16, 33)
_PROPORTIONS = (1, 0.75, 0.625, 0.875)

# Which blockDims a point gets: one, the smallest and one more, or all.
Spread = Literal["one", "ends", "all"]


@dataclass(frozen=True)
class Stop:
    point: Point
    tier: Tier
    spread: Spread = "one"
    probe: bool = False


class Plan:
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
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
        self._stops: dict[tuple[int, bool], list[Stop]] = {}

    def balanced(self, elements: int, odd: bool = False, work: int = _LARGE.work) -> Point:
        """Sizes of one order, whose largest tensor has about so many elements."""
        values = self._balanced(self._main, elements, odd, work)
        return self.ordinary if values is None else self._main.point(values)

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

    def long_reductions(self) -> list[Point]:
        """Each size long in turn, as any may be the one that is summed over."""
        frame = self._main
        found = (_in_turn(frame, index, _LONG_REDUCTION, 0) for index in range(len(frame.axes)))
        return [frame.point(values) for values in found if values is not None]

    def degenerate(self) -> list[Point]:
        """Small sizes at the first few ranks, and the least sizes of all."""
        found = [(frame, self._balanced(frame, 1 << 8)) for frame in self._frames[1:3]]
        found.append((self._main, self._main.settle([1] * len(self._main.axes), _SMALL)))
        return [frame.point(values) for frame, values in found if values is not None]

    def empties(self) -> list[Stop]:
        frame, stops = self._main, []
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

    def _tour(self, frame: Frame, item_bytes: int, widest: Tier) -> Iterator[Stop]:
        """One frame gets every edge, a flat one if there is one. The others get what is left."""
        flat = (one for one in self._frames if [axis.is_width for axis in one.axes] == [True])
        leads = frame is next(flat, self._main)
        stars = [size for size in self._geometry.sizes if size.starred]
        is_minor = frame is not self._main and not any(size.shapes or size.ranks for size in stars)
        no_dimensions = [size for size in stars if all(axis.size != size for axis in frame.axes)]
        probe = any(not size.ranks and not size.shapes for size in no_dimensions)
        elements = 1 << 16 if leads or frame is self._main else 1 << 12
        for odd in (True,) if is_minor else (True, False):
            if (values := self._balanced(frame, elements, odd)) is not None:
                spread: Spread = "all" if odd and (leads or not is_minor) else "one"
                yield Stop(frame.point(values), Tier.SMOKE if odd else Tier.DEFAULT, spread, probe)
        for wish, budget, keep, tier, spread in () if probe else _wishes(frame, item_bytes):
            if not leads and not any(frame.axes[index].domain.listed[1:] for index in keep):
                if is_minor and tier > Tier.ESSENTIAL:
                    continue
                tier = Tier.FULL if is_minor or tier > Tier.ESSENTIAL else Tier.DEFAULT
                spread = "one"
            if tier <= widest and (values := _settled(frame, wish, budget, keep)) is not None:
                yield Stop(frame.point(values), tier, spread)

    @staticmethod
    def _balanced(
        frame: Frame, elements: int, odd: bool = False, work: int = _LARGE.work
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


_Wish = tuple[Sequence[int], Budget, Collection[int], Tier, Spread]


def _wishes(frame: Frame, item_bytes: int) -> Iterator[_Wish]:
    axes = frame.axes
    yield [1] * len(axes), _SMALL, (), Tier.SMOKE, "all"
    for index, axis in enumerate(axes):
        domain = axis.domain
        table = edges.width_edges(item_bytes) if axis.is_width else edges.row_edges()
        if domain.listed:
            table = dict.fromkeys(domain.listed, Tier.SMOKE)
        elif domain.most <= _LARGE.elements:
            table = table | {domain.most: Tier.SMOKE, domain.most - 1: Tier.DEFAULT}
        for turn, (edge, tier) in enumerate(table.items()):
            # An edge just under a boundary must stay under it.
            size = domain.at_most(edge) if edge % 8 == 7 else domain.at_least(edge)
            spread: Spread = "all" if edge == 1000 or domain.listed[1:] else "one"
            is_big = size > edges.MANY
            wish = _beside(frame, index, size, 0 if is_big else turn)
            yield wish, _LARGE, [index], tier, "ends" if is_big and spread == "one" else spread
    listed = [index for index, axis in enumerate(axes) if axis.domain.listed[1:]]
    kinds = [axis.domain.listed or edges.classes(axis.is_width, item_bytes) for axis in axes]
    for turn, row in enumerate(each_pair(kinds) if len(axes) > 1 else ()):
        yield row, _SMALL, listed, Tier.SMOKE if turn < 2 else Tier.DEFAULT, "one"
    if len(axes) == 1:
        yield [edges.OVER_TWO_MILLION], _LARGE, [0], Tier.ESSENTIAL, "ends"
        yield [1 << 22], _LARGE, [0], Tier.FULL, "ends"
    loose = [index for index, axis in enumerate(axes) if not axis.domain.listed]
    if len(loose) == 1 < len(axes):
        yield (
            _beside(frame, loose[0], edges.OVER_TWO_MILLION, 0),
            _LARGE,
            loose,
            Tier.ESSENTIAL,
            "one",
        )
    for turn, (first, second) in enumerate(islice(combinations(reversed(loose), 2), 10)):
        wish = _beside(frame, first, 2053, 0)
        wish[second] = 1031
        yield wish, _LARGE, [first, second], Tier.ESSENTIAL if turn < 3 else Tier.FULL, "one"


def _settled(
    frame: Frame, wish: Sequence[int], budget: Budget, keep: Collection[int]
) -> list[int] | None:
    """Every listed value is tried, whatever it costs; a pair of them only if it is affordable."""
    values = frame.settle(wish, budget, keep)
    if values is not None and len(keep) > 1 and frame.excess(values, _LISTED) > 1:
        return frame.settle(wish, _LISTED)
    return values


def _in_turn(frame: Frame, index: int, size: int, turn: int) -> list[int] | None:
    return frame.settle(_beside(frame, index, size, turn), _SMALL, [index])


def _beside(frame: Frame, index: int, size: int, turn: int) -> list[int]:
    wish = [
        (_NARROW if axis.is_width else _FEW_ROWS)[(turn + place // 2) % 4]
        for place, axis in enumerate(frame.axes)
    ]
    wish[index] = size
    return wish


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
