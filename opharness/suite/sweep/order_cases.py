"""The calls to make between two of a case's own, each unlike it in one respect."""

from dataclasses import replace

from opharness.check_table import Check
from opharness.suite.case import Case
from opharness.suite.space import BlockDim
from opharness.suite.suite import Suite
from opharness.suite.sweep.assembly import Assembler, Purpose
from opharness.suite.sweep.size_plan import plan_for
from opharness.suite.sweep.size_solver import point_at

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
    plan = plan_for(space.geometry)
    others = plan.neighbours(point)
    if case.check.spec.cases == "captured":
        # A larger call's tiling can still cover this one's data. A smaller call's cannot.
        others.insert(0, plan.balanced(1 << 8, odd=True))
    for other in others:
        found += assemble(dtype, other, choices, plain, same)
    if case.check.spec.cases == "traced":  # it needs each size to change
        return replace(case, neighbours=sound(found, case))
    if case.check.spec.cases == "other_sizes":  # it needs only allocations of other sizes
        return replace(case, neighbours=sound(found, case)[:_MOST_OF_A_KIND])
    for other_dtype in [one for one in space.dtypes if one != dtype][:_MOST_OF_A_KIND]:
        found += assemble(other_dtype, point, choices, plain, same)
    for index, option in enumerate(space.options):
        for choice in [one for one in option if one != choices[index]][:_MOST_OF_A_KIND]:
            changed = (*choices[:index], choice, *choices[index + 1 :])
            found += assemble(dtype, point, changed, plain, same)
    block_dims = [one for one in space.block_dims if one != case.block_dim]
    found += assemble(dtype, point, choices, plain, block_dims[:1])
    return replace(case, neighbours=sound(found, case))


def sound(calls: list[Case], case: Case) -> tuple[Case, ...]:
    """Less those that are known to fail, which would fail this case too."""

    def faults(one: Case) -> set[str]:
        return {name for name, _ in one.excused} - {check for check in Check if check.spec.module}

    return tuple(one for one in calls if not one.xfail and faults(one) <= faults(case))
