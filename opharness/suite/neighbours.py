"""Cases near a given one: those that differ in one respect, and those that are simpler."""

import math
from collections.abc import Iterator
from dataclasses import replace

from opharness.suite.assembly import Assembler, Purpose, specs
from opharness.suite.case import Case
from opharness.suite.frame import point_at
from opharness.suite.geometry import Domain, Size, SizeValue, magnitude
from opharness.suite.model import Suite
from opharness.suite.plan import plan_for
from opharness.suite.space import BlockDim

_NOMINAL_BLOCKS = {"cube": 24, "vector": 48, None: 48}  # only to put blockDims in order
_MOST_OF_A_KIND = 3


def block_dim_rank(block_dim: BlockDim) -> int:
    return block_dim if isinstance(block_dim, int) else _NOMINAL_BLOCKS[block_dim]


def with_neighbours(suite: Suite, case: Case) -> Case:
    """Adds the calls that a cache with a field missing from its key would take for this one."""
    space, assemble = suite.space, Assembler(suite).cases
    point = point_at(space.geometry, dict(case.sizes))
    dtype, choices, same, plain = case.dtype, case.choices, [case.block_dim], Purpose()
    found: list[Case] = []
    for other in plan_for(space.geometry).neighbours(point):
        found += assemble(dtype, other, choices, plain, same)
    if case.focus == "asynchrony":  # it needs only allocations of other sizes
        return replace(case, neighbours=tuple(one for one in found if not one.xfail)[:3])
    for other_dtype in [one for one in space.dtypes if one != dtype][:_MOST_OF_A_KIND]:
        found += assemble(other_dtype, point, choices, plain, same)
    for index, option in enumerate(space.options):
        for choice in [one for one in option if one != choices[index]][:_MOST_OF_A_KIND]:
            changed = (*choices[:index], choice, *choices[index + 1 :])
            found += assemble(dtype, point, changed, plain, same)
    others = [one for one in space.block_dims if one != case.block_dim]
    found += assemble(dtype, point, choices, plain, others[:1])
    # A call that is known to fail would fail this case too.
    return replace(case, neighbours=tuple(one for one in found if not one.xfail))


def smaller(suite: Suite, case: Case) -> Iterator[Case]:
    """Legal cases that are strictly simpler, the simplest first."""
    space, assemble = suite.space, Assembler(suite).cases
    geometry = space.geometry
    sizes = dict(case.sizes)
    steps = {size.name: _below(size, sizes[size.name]) for size in geometry.sizes}
    trials = [sizes | {name: value} for name, values in steps.items() for value in values]
    for pick in (0, -1):  # all at once, for sizes that a condition ties together
        trials.append(sizes | {name: values[pick] for name, values in steps.items() if values})
    purpose = Purpose(case.focus, case.pattern, case.twist, case.probe, case.kind)
    fewer = [
        one for one in space.block_dims if block_dim_rank(one) < block_dim_rank(case.block_dim)
    ]
    found = assemble(case.dtype, point_at(geometry, sizes), case.choices, purpose, fewer)
    for point in (point_at(geometry, trial) for trial in trials):
        if not point.faults:
            found += assemble(case.dtype, point, case.choices, purpose, [case.block_dim])
    simpler = {one.id: one for one in found if _complexity(one) < _complexity(case)}
    for one in sorted(simpler.values(), key=_complexity):
        if one.xfail == case.xfail:
            yield with_neighbours(suite, one) if case.neighbours else one


def _complexity(case: Case) -> tuple[int, ...]:
    values = [value for _, value in case.sizes]
    return (
        sum(math.prod(spec.shape) for spec in specs(case)),
        sum(len(value) for value in values if isinstance(value, tuple)),
        sum(sum(value) if isinstance(value, tuple) else value for value in values),
        block_dim_rank(case.block_dim),
    )


def _below(size: Size, value: SizeValue) -> list[SizeValue]:
    """Legal values under this one, ascending. Empty tensors are a fault of another kind."""
    if isinstance(value, int):
        return list(_lower(size.domain, value))
    found = set(size.shapes)
    for index, old in enumerate(() if size.shapes else value):
        domain = size.domain if index == len(value) - 1 else Domain()
        found |= {(*value[:index], new, *value[index + 1 :]) for new in _lower(domain, old)}
        found |= {value[:index] + value[index + 1 :], (magnitude(value),), (size.domain.least,)}
    legal = [one for one in found if size.allows(one) and 0 < magnitude(one) <= magnitude(value)]
    return sorted((one for one in legal if one != value), key=lambda one: (magnitude(one), one))


def _lower(domain: Domain, value: int) -> list[int]:
    wishes = (
        1,
        2,
        value % 32,
        value // 16,
        value // 2,
        value * 3 // 4,
        value * 15 // 16,
        value - 1,
    )
    lower = {domain.at_most(wish) for wish in (*wishes, value // 2 | 1, value - 32)}
    return sorted(one for one in lower if 0 < one < value)
