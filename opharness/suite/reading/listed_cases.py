"""Checks the [[case]], [[benchmark]] and [[xfail]] entries."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from opharness.check_table import checks_named
from opharness.errors import UserError, at
from opharness.ops.schema import OpInfo, Parameter
from opharness.spelling import suggest
from opharness.suite.expression import Expression, parse
from opharness.suite.limits import MAX_LIST_ITEMS, check_case_count
from opharness.suite.reading.args_table import expressions, lengths, presence, scalar_choices
from opharness.suite.reading.document import ListedTable, XfailTable, as_list
from opharness.suite.reading.sizes import check_names, shape_of, whole_numbers
from opharness.suite.shapes import Size, SizeValue
from opharness.suite.space import BlockDim, Choices, KnownFailure, ListedCase, Space


def block_dims(given: Sequence[int | str]) -> tuple[BlockDim, ...]:
    return tuple(dict.fromkeys(None if one == "default" else one for one in given))


def condition(text: str, space: Space) -> Expression:
    """An expression of sizes, non-tensor arguments and `dtype`."""
    expression = parse(text)
    scalars = [option[0].argument for option in space.options if option[0].aspect == "value"]
    check_names(expression, [*space.geometry.names, *scalars, "dtype"])
    return expression


def listed_cases(
    title: str, tables: Sequence[ListedTable] | None, space: Space, op: OpInfo
) -> tuple[ListedCase, ...]:
    entries: list[ListedCase] = []
    for number, table in enumerate(tables or (), start=1):
        with at(f"[[{title}]] number {number}"):
            entries += _entries(table, space, op, first_only=title == "benchmark")
            check_case_count(len(entries))
    return tuple(entries)


def known_failure(table: XfailTable, space: Space) -> KnownFailure:
    fields = {
        "dtype": table.dtype,
        "block_dim": table.block_dim and block_dims(table.block_dim),
        "pattern": table.values,
    }
    return KnownFailure(
        table.reason,
        matches=tuple((field, tuple(values)) for field, values in fields.items() if values),
        names=frozenset(one for name in table.check or () for one in (name, *checks_named(name))),
        layouts=tuple(table.layout or ()),
        ids=tuple(table.case or ()),
        when=condition(table.when, space) if table.when else None,
    )


def _entries(table: ListedTable, space: Space, op: OpInfo, first_only: bool) -> list[ListedCase]:
    sizes = {size.name: size for size in space.geometry.sizes}
    parameters = {one.name: one for one in op.parameters if one.name in space.names}
    values: dict[str, Sequence[SizeValue]] = {}
    options = [option[:1] if first_only else option for option in space.options]
    for key, given in (table.model_extra or {}).items():
        with at(key):
            if key in sizes:
                values[key] = _size_values(sizes[key], given)
            elif key in space.geometry.names:
                raise UserError("it is computed from other sizes. Give those.")
            elif key in parameters:
                options = _replaced(options, _choices(parameters[key], given, space))
            else:
                known = [*sizes, *parameters, *ListedTable.model_fields]
                raise UserError(f"it is neither a size nor an argument. {suggest(key, known)}")
    dtypes = tuple(dict.fromkeys(table.dtype or space.dtypes))
    blocks = block_dims(table.block_dim) if table.block_dim else space.block_dims
    check_case_count(math.prod(map(len, [*values.values(), dtypes, blocks])))
    return [
        ListedCase(tuple(zip(values, row, strict=True)), dtypes, blocks, tuple(options))
        for row in product(*values.values())
    ]


def _size_values(size: Size, given: Any) -> Sequence[SizeValue]:
    if not size.starred:
        if given == []:
            raise UserError("the list is empty.")
        return whole_numbers(given)
    several = isinstance(given, list) and any(isinstance(one, list) for one in given)
    return [shape_of(one) for one in (given if several else [given])]


def _choices(parameter: Parameter, given: Any, space: Space) -> Choices:
    name, values = parameter.name, as_list(given)
    if parameter.kind == "other":
        # Unlike in [args], [0, 1] can only be one value of an int[].
        flat = isinstance(given, list) and not any(isinstance(one, list) for one in given)
        choices = scalar_choices(parameter, [given] if flat and "[]" in parameter.type else given)
        for expression in expressions(tuple(choice.value for choice in choices)):
            check_names(expression, space.geometry.names)
        return choices
    aspects = {option[0].aspect for option in space.options if option[0].argument == name}
    if values and "present" in aspects and all(type(one) is bool for one in values):
        return presence(name, list(dict.fromkeys(values)))
    if values and "count" in aspects and max(whole_numbers(given)) <= MAX_LIST_ITEMS:
        return lengths(name, values)
    raise UserError(
        "give a tensor's sizes by their names. Here it takes only true or false, if it is "
        f"optional, or its length (up to {MAX_LIST_ITEMS:,}), if it is a list."
    )


def _replaced(options: list[Choices], new: Choices) -> list[Choices]:
    key = (new[0].argument, new[0].aspect)
    return [new if (old[0].argument, old[0].aspect) == key else old for old in options]
