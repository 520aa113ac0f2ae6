"""Finds the ATen overload that can stand as an op's reference."""

from collections.abc import Sequence
from functools import cache

from opharness.ops import dispatcher
from opharness.ops.parameters import parameters
from opharness.ops.schema import Parameter

_NUMBERS = {"Scalar", "float", "int"}


def overloads(name: str) -> list[str]:
    """The ops that "ns::name" may mean, the plainest first, less the `out=` variants."""
    grouped = _first_grouping() if name.startswith("aten::") else _by_base_name()
    usable = [
        one
        for one in grouped.get(name, [])
        if (schema := dispatcher.schema(one))
        and not any(each.is_out for each in schema.arguments)
        and "Dimname" not in one
        and "names" not in one.partition(".")[2]
    ]
    return sorted(usable, key=lambda one: (one != name, not one.endswith(".Tensor"), one))


def match(name: str, given: Sequence[Parameter]) -> tuple[str, tuple[str, ...]] | None:
    """The overload of `name` that takes these arguments, and what it calls each of them."""
    for candidate in [name] if "." in name else overloads(name):
        schema = dispatcher.schema(candidate)
        if schema and (names := _pair_up(given, parameters(schema))) is not None:
            return candidate, names
    return None


def _pair_up(given: Sequence[Parameter], wanted: Sequence[Parameter]) -> tuple[str, ...] | None:
    """Pairs arguments by name where ATen has that name, and the others in order."""
    by_name = {one.name: one for one in wanted}
    given_names = {one.name for one in given}
    others = iter(one for one in wanted if one.name not in given_names)
    names = []
    for parameter in given:
        partner = by_name.get(parameter.name) or next(others, None)
        if partner is None or not _fits(parameter, partner):
            return None
        names.append(partner.name)
    return tuple(names) if all(one.has_default or one.optional for one in others) else None


def _fits(given: Parameter, wanted: Parameter) -> bool:
    ours, theirs = given.type.rstrip("?"), wanted.type.rstrip("?")
    same = ours == theirs or (ours in _NUMBERS and theirs in ("Scalar", "float"))
    return (same or (ours, theirs) == ("int", "int[]")) and given.mutated == wanted.mutated


def _by_base_name() -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name in dispatcher.op_names():
        grouped.setdefault(name.partition(".")[0], []).append(name)
    return grouped


_first_grouping = cache(_by_base_name)  # ATen's ops do not change as the user's are loaded
