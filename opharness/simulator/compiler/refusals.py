"""What g++ takes and the card's compiler refuses, found in g++'s dump of the functions it emits."""

import re
from collections.abc import Iterator

from .rewrite import Unit
from .source import Place

DUMP_OPTION = "-fdump-tree-cfg-lineno"

_VARIABLE = re.compile(r"^  (?:static |const |volatile )*([\w ]+) ([\w.]+)(?: \[.*| = .*)?;$", re.M)
_PARAMETER = re.compile(r"[(,] ?(?:const |volatile )*([\w ]+) (\w+)(?=[,)])")
_STATEMENT = re.compile(r"^ +\[(.*?):(\d+):\d+(?: discrim \d+)?\] (.*)$", re.MULTILINE)
_CAST = re.compile(r"[\w.]+ = \(([\w ]+)\) ([\w.]+);")
_CALL = re.compile(
    r"(?:\S+ = )?(?:\[.*?\] )?(?:std::(?:__\w+::)?(\w+).*|(operator new|malloc).*) \("
)
_UNSIGNED = re.compile(r"\bunsigned\b|^(?:uint\d+_t|size_t)$")
_FLOAT = ("float", "float32_t")
_NEEDS_NO_LIBRARY = {
    *("numeric_limits", "move", "forward", "initializer_list", "integral_constant"),
    *("min", "max", "abs", "sqrt"),  # a core has these of its own
}


def refusals(unit: Unit, dump: str) -> list[str]:
    """One error line for each."""
    source = unit.source
    functions = (one for one in unit.declarations if one.body and unit.is_device_code(one))
    on_a_core = {place for one in functions for place in source.places[one.start : one.end]}
    found = (one for function in dump.split("\n;; Function ") for one in _in_function(function))
    return list(dict.fromkeys(str(at.error(problem)) for at, problem in found if at in on_a_core))


def _in_function(dump: str) -> Iterator[tuple[Place, str]]:
    head, _, statements = dump.partition("<bb ")
    types = {name: kind for kind, name in _PARAMETER.findall(head) + _VARIABLE.findall(head)}
    for file, line, statement in _STATEMENT.findall(statements):
        if problem := _cast_problem(statement, types) or _call_problem(statement):
            yield Place(file, int(line)), problem


def _cast_problem(statement: str, types: dict[str, str]) -> str | None:
    cast = _CAST.fullmatch(statement)
    if cast is None:
        return None
    to, origin = cast[1], types.get(cast[2], "")
    if (to in _FLOAT and _UNSIGNED.search(origin)) or (origin in _FLOAT and _UNSIGNED.search(to)):
        return (
            f"a kernel cannot convert {origin} to {to} on Atlas A2 and A3: "
            "cast to int32_t or int64_t in between"
        )
    return None


def _call_problem(statement: str) -> str | None:
    call = _CALL.match(statement)
    if call is None or call[1] in _NEEDS_NO_LIBRARY:
        return None
    if call[2]:
        return "a kernel has no heap: use a fixed array, or a buffer from TPipe"
    return f"a kernel cannot use std::{call[1]}: the C++ library is for the host alone"
