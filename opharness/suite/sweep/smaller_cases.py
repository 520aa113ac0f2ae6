"""The cases to which a failure can shrink."""

import math
from collections.abc import Iterator

from opharness.suite.case import Case
from opharness.suite.shapes import Domain, Size, SizeValue, magnitude
from opharness.suite.suite import Suite
from opharness.suite.sweep.assembly import Assembler, Purpose
from opharness.suite.sweep.order_cases import block_dim_rank, with_neighbours
from opharness.suite.sweep.size_solver import point_at


def smaller(suite: Suite, case: Case) -> Iterator[Case]:
    """Legal cases that are strictly simpler, the simplest first."""
    if not case.family:  # only the sweep knows which other sizes are legal
        return
    space, assemble = suite.space, Assembler(suite).cases
    geometry = space.geometry
    sizes = dict(case.sizes)
    steps = {size.name: _below(size, sizes[size.name]) for size in geometry.sizes}
    trials = [sizes | {name: value} for name, values in steps.items() for value in values]
    for pick in (0, -1):  # all at once, for sizes that a condition ties together
        trials.append(sizes | {name: values[pick] for name, values in steps.items() if values})
    purpose = Purpose(case.check, case.pattern, case.variation, case.probe, case.kind)
    fewer = [
        one for one in space.block_dims if block_dim_rank(one) < block_dim_rank(case.block_dim)
    ]
    found = assemble(case.dtype, point_at(geometry, sizes), case.choices, purpose, fewer)
    for point in (point_at(geometry, trial) for trial in trials):
        if not point.faults:
            found += assemble(case.dtype, point, case.choices, purpose, [case.block_dim])
    simpler = {one.id: one for one in found if _complexity(one) < _complexity(case)}
    for one in sorted(simpler.values(), key=_complexity):
        if (one.xfail, one.excused) == (case.xfail, case.excused):
            yield with_neighbours(suite, one) if case.neighbours else one


def _complexity(case: Case) -> tuple[int, ...]:
    """Fewer elements are easiest to read; then fewer dimensions, smaller sizes, fewer cores."""
    values = [value for _, value in case.sizes]
    return (
        sum(math.prod(spec.shape) for spec in case.tensors),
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
    shares = (value // 16, value // 2, value // 2 | 1, value * 3 // 4, value * 15 // 16)
    candidates = (1, 2, value % 32, *shares, value - 32, value - 1)
    lower = set(map(domain.at_most, candidates))
    return sorted(one for one in lower if 0 < one < value)
