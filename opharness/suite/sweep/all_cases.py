"""A suite's cases: which sizes meet which dtypes, arguments, blockDims and checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Literal, get_args
from zlib import crc32

from opharness.check_table import Check
from opharness.errors import UserError, at
from opharness.suite import dtypes
from opharness.suite.case import Case, Pattern
from opharness.suite.limits import check_case_count
from opharness.suite.space import BlockDim, Choices, ListedCase, Space
from opharness.suite.suite import Suite
from opharness.suite.sweep.assembly import Assembler, Purpose
from opharness.suite.sweep.edge_combinations import Spread
from opharness.suite.sweep.edge_sizes import Tier
from opharness.suite.sweep.given_calls import cases_of_calls
from opharness.suite.sweep.large_batches import combinations
from opharness.suite.sweep.order_cases import block_dim_rank, with_neighbours
from opharness.suite.sweep.pairwise import each_pair, each_value
from opharness.suite.sweep.probes import layout_probes, semantic_probes
from opharness.suite.sweep.size_plan import plan_for
from opharness.suite.sweep.size_solver import Point

SweepLevel = Literal["smoke", "default", "full"]

_WIDEST = {"smoke": Tier.SMOKE, "default": Tier.DEFAULT, "full": Tier.FULL}
_BENCHMARK_ELEMENTS = (1 << 14, 1 << 18, 1 << 22)
_BENCHMARK_WORK = 1 << 28
_MOST_VARIANTS = 4  # of the arguments, at sizes that are costly or many
_PLAIN = Purpose()


def all_cases(suite: Suite, level: SweepLevel = "default") -> list[Case]:
    """Correctness cases, those of one check together, and then benchmarks."""
    swept = _swept(suite, level) if suite.space.dtypes else []
    return swept + cases_of_calls(suite, traces=level != "smoke")


def _swept(suite: Suite, level: SweepLevel) -> list[Case]:
    with at(suite.path):
        check_case_count(_listed_count(suite.space, level))
        found: dict[str, dict[str, Case]] = {}
        count = 0
        for group in _Sweep(suite, _WIDEST[level]).groups():
            if group:
                # Cases that differ only in blockDim stay together, even if chosen apart.
                siblings = found.setdefault(group[0].family, {})
                count -= len(siblings)
                for case in group:
                    siblings.setdefault(case.id, case)
                count += len(siblings)
                check_case_count(count)
        if not found:
            raise UserError("its conditions rule out every case. Loosen sweep.require.")
        return [case for siblings in found.values() for case in siblings.values()]


def _listed_count(space: Space, level: SweepLevel) -> int:
    """What the lists of sizes alone ask for. Making so many cases, to refuse them, takes long."""
    sizes = space.geometry.sizes
    *_, second, first = sorted([1, 1, *(len(one.domain.listed) for one in sizes)])
    longest = max([first, *(len(one.shapes) for one in sizes)])
    pairs = max(first * second, longest)
    all_pairs = level != "smoke" and not (space.filters or space.geometry.rules)
    return max(pairs, (pairs if all_pairs else longest) * len(space.dtypes))


class _Sweep:
    def __init__(self, suite: Suite, widest: Tier) -> None:
        self._suite, self._space, self._widest = suite, suite.space, widest
        self._plan = plan_for(suite.space.geometry)
        self._assemble = Assembler(suite).cases
        self._all_variants = each_pair(suite.space.options)
        self._variants = each_value(suite.space.options)
        self._by_size = sorted(suite.space.block_dims, key=block_dim_rank)

    def groups(self) -> Iterator[list[Case]]:
        """Lists of cases that differ only in blockDim."""
        space = self._space
        for dtype in space.dtypes:
            yield from self._sizes(dtype)
            yield from self._values(dtype)
        if self._widest > Tier.SMOKE:
            yield from self._batches()
        for listed in space.cases:
            yield from self._listed("case", listed, _PLAIN)
        if space.huge:
            narrowest = min(space.dtypes, key=dtypes.ITEM_BYTES.__getitem__)
            yield self._one(narrowest, self._plan.huge(), _PLAIN, self._by_size[-1:])
        yield from self._checks()
        yield from self._benchmarks()

    def _sizes(self, dtype: str) -> Iterator[list[Case]]:
        space, plan, widest = self._space, self._plan, self._widest
        for choices in self._variants if widest is Tier.SMOKE else self._all_variants:
            every = choices in self._variants[:_MOST_VARIANTS]
            blocks = space.block_dims if every else self._block_dims(plan.ordinary, "one")
            yield self._assemble(dtype, plan.ordinary, choices, _PLAIN, blocks)
        stops = plan.stops(dtypes.ITEM_BYTES[dtype], full=widest is Tier.FULL)
        for stop in stops + (plan.empties() if self._suite.runs(Check.EMPTY) else []):
            if stop.tier > widest:
                continue
            purpose = Purpose(probe=True) if stop.probe else _PLAIN
            spread = "one" if widest is Tier.SMOKE else stop.spread
            if widest is Tier.FULL and stop.tier < Tier.FULL:
                spread = "all"
            blocks = self._block_dims(stop.point, spread)
            yield self._one(dtype, stop.point, purpose, blocks)
            if spread != "one" and len(self._variants) > 1:
                yield from self._each_variant(dtype, stop.point, purpose)

    def _values(self, dtype: str) -> Iterator[list[Case]]:
        plan, declared = self._plan, self._space.patterns
        usual: Sequence[Pattern] = (
            get_args(Pattern) if dtypes.is_float(dtype) else ("large", "ties")
        )
        for pattern in declared or usual:
            if pattern == "normal" or (pattern not in usual and not self._has_float_tensor()):
                continue
            purpose = Purpose(pattern=pattern, probe=pattern == "nonfinite" and not declared)
            points = [plan.ordinary]
            # Large values overflow a long sum; tiny scores weigh all of a softmax's terms alike.
            if self._widest > Tier.SMOKE and pattern in ("large", "tiny"):
                points += plan.long_reductions()
            if self._widest > Tier.SMOKE and pattern != "tiny":
                points.append(plan.balanced(1 << 8, odd=True))
            if self._widest is Tier.FULL:
                points += [*plan.long_reductions(), plan.balanced(1 << 16, odd=True)]
            if self._widest > Tier.SMOKE or pattern == "large":
                for point in points:
                    yield from self._each_variant(dtype, point, purpose)

    def _batches(self) -> Iterator[list[Case]]:
        space, solvers, full = self._space, self._plan.listed_solvers, self._widest is Tier.FULL
        for dtype, point, choices in combinations(solvers, space.options, space.dtypes, full):
            yield self._assemble(dtype, point, choices, _PLAIN, self._block_dims(point, "one"))

    def _has_float_tensor(self) -> bool:
        choices = (choice for option in self._space.options for choice in option)
        return any(one.aspect == "dtype" and dtypes.is_float(one.value) for one in choices)

    def _checks(self) -> Iterator[list[Case]]:
        for check in list(Check)[1:]:
            suited = [one for one in self._space.dtypes if self._suite.has_cases_for(check, one)]
            # A smoke run tries each check on the first dtype that it suits.
            for dtype in suited[: 1 if self._widest is Tier.SMOKE else None]:
                yield from self._for_check(check, dtype, first=dtype == suited[0])

    def _for_check(self, check: Check, dtype: str, first: bool) -> Iterator[list[Case]]:
        space, plan, purpose = self._space, self._plan, Purpose(check)
        wider, fewest, most = self._widest > Tier.SMOKE, self._by_size[:1], self._by_size[-1:]
        points = [plan.ordinary]  # so that each differs from a plain case in its check alone
        if self._widest is Tier.FULL:
            points.append(plan.balanced(1 << 12, odd=True))
        match recipe := check.spec.cases:
            case "plain":
                yield self._one(dtype, points[0], purpose)
            case "views" | "aten_rules":
                probes = (
                    layout_probes(space) if recipe == "views" else semantic_probes(space, dtype)
                )
                for point, one in product(points, probes):
                    varied = Purpose(check, variation=one, probe=one.kind not in space.layouts)
                    yield self._one(dtype, point, varied)
            case "racing":
                # A race between pipes needs many tiles on a core; one between cores, many cores.
                yield self._one(dtype, plan.balanced(1 << 16, work=1 << 22), purpose, fewest)
                if wider:
                    yield self._one(dtype, plan.balanced(1 << 13, odd=True), purpose, most)
            case "neighbours" | "other_sizes" | "captured":
                for point in points:
                    group = self._one(dtype, point, purpose)
                    yield [with_neighbours(self._suite, case) for case in group]
            case "traced":
                # A trace takes a good part of a second, and a process's first takes several.
                every = self._widest is Tier.FULL and not self._suite.op.lacks_meta
                groups = filter(None, self._each_variant(dtype, plan.ordinary, purpose))
                for group in islice(groups, None if every else int(wider and first)):
                    yield [with_neighbours(self._suite, case) for case in group]
            case "variants" | "shapes":
                yield from self._each_variant(dtype, plan.balanced(1 << 9, odd=True), purpose)
                if wider and first:
                    yield self._one(dtype, plan.ordinary, purpose)
                    if recipe == "shapes":
                        yield from self._edge_shapes(dtype, purpose)

    def _edge_shapes(self, dtype: str, purpose: Purpose) -> Iterator[list[Case]]:
        """Sizes of 1 and 0, and other ranks, which shape rules tend to get wrong."""
        for point in self._plan.degenerate():
            yield self._one(dtype, point, purpose)
        for stop in self._plan.empties()[:1] if self._suite.runs(Check.EMPTY) else ():
            yield self._one(dtype, stop.point, Purpose(purpose.check, probe=stop.probe))

    def _benchmarks(self) -> Iterator[list[Case]]:
        space, purpose = self._space, Purpose(kind="benchmark")
        for listed in space.benchmarks:
            timed = replace(listed, block_dims=self._with_own_choice(listed.block_dims))
            yield from self._listed("benchmark", timed, purpose)
        blocks = self._with_own_choice(space.block_dims)
        picked = _BENCHMARK_ELEMENTS[: 1 if self._widest is Tier.SMOKE else None]
        for elements in () if space.benchmarks else picked:
            point = self._plan.balanced(elements, work=_BENCHMARK_WORK)
            for dtype in space.dtypes:
                groups = (
                    self._assemble(dtype, point, choices, purpose, blocks)
                    for choices in self._all_variants
                )
                yield next(filter(None, groups), [])

    def _with_own_choice(self, listed: tuple[BlockDim, ...]) -> tuple[BlockDim, ...]:
        """That is what ships, so the others are held against it. A required argument has none."""
        name, parameters = self._suite.block_dim_argument, self._suite.op.parameters
        needs_one = any(p.name == name and not (p.has_default or p.optional) for p in parameters)
        return listed if needs_one or None in listed else (None, *listed)

    def _listed(self, title: str, listed: ListedCase, purpose: Purpose) -> Iterator[list[Case]]:
        point = self._plan.completed(dict(listed.sizes))
        groups = [
            self._assemble(dtype, point, choices, purpose, listed.block_dims)
            for dtype in (() if point.faults else listed.dtypes)
            for choices in each_pair(listed.options)
        ]
        if not any(groups):
            sizes = ", ".join(f"{name}={value}" for name, value in listed.sizes)
            cause = "; ".join(point.faults) or "no arguments meet the suite's conditions"
            raise UserError(f"the [[{title}]] with {sizes} cannot be run: {cause}.")
        return iter(groups)

    def _one(
        self, dtype: str, point: Point, purpose: Purpose, blocks: Sequence[BlockDim] = ()
    ) -> list[Case]:
        """With arguments that go by the sizes, so that adding other sizes changes nothing."""
        variants, start = self._all_variants, crc32(point.label.encode()) >> 8
        blocks = blocks or self._block_dims(point, "one")
        for turn in range(len(variants)):
            choices: Choices = variants[(start + turn) % len(variants)]
            if group := self._assemble(dtype, point, choices, purpose, blocks):
                return group
        return []

    def _each_variant(self, dtype: str, point: Point, purpose: Purpose) -> Iterator[list[Case]]:
        blocks = self._block_dims(point, "one")
        for choices in self._variants[:_MOST_VARIANTS]:
            yield self._assemble(dtype, point, choices, purpose, blocks)

    def _block_dims(self, point: Point, spread: Spread) -> Sequence[BlockDim]:
        listed = self._space.block_dims
        if spread == "all" or len(listed) == 1:
            return listed
        one = listed[crc32(point.label.encode()) % len(listed)]
        # The fewest cores get the most work each, which is when buffers and counts overflow.
        return [one] if spread == "one" else [self._by_size[0], one]
