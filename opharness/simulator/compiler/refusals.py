"""What g++ takes and the card's compiler refuses, found in g++'s dump of the functions it emits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from .outline import name_of
from .rewrite import Unit
from .source import Place

DUMP_OPTION = "-fdump-tree-ssa-lineno"

_VARIABLE = re.compile(r"^  (?:static |const |volatile )*([\w ]+) ([\w.]+)(?: \[.*| = .*)?;$", re.M)
_PARAMETER = re.compile(r"[(,] ?(?:const |volatile )*([\w ]+) (\w+)(?=[,)])")
_STATEMENT = re.compile(r"^ +\[(.*?):(\d+):\d+(?: discrim \d+)?\] (.*)$", re.MULTILINE)
_CAST = re.compile(r"\S+ = \(([\w ]+)\) ([\w.]+)(?:\(D\))?;")
_ALIAS = re.compile(r"\busing (\w+) = ([\w :]+) ;|\btypedef ([\w :]+) (\w+) ;")
_CALL = re.compile(r"(?:\S+ = )?(?:\[.*?\] )?([a-z_].*?) \((.*)\);")
_STD = re.compile(r"std::(?:__\w+::)?(\w+)")
_C_LIBRARY = re.compile(r"(exp|exp2|log|log2|log10|pow|sin|cos|tan|tanh|erf)f?|rand")
# Narrower types are left out: g++ does not tell whether their conversion is written out.
_UNSIGNED = re.compile(r"^(?:(?:long )*unsigned(?: int| long)*|uint(?:32|64)_t|size_t)$")
_IMPLICIT = re.compile(r"^(.*?):(\d+):\d+: warning: conversion (?=.*unsigned).*\bfloat", re.M)
_CAST_MEND = "go through int32_t or int64_t"
_NEEDS_NO_LIBRARY = {
    *("numeric_limits", "move", "forward", "initializer_list", "integral_constant"),
    *("min", "max", "abs", "sqrt"),  # a core has these of its own
}


def refusals(unit: Unit, dump: str, conversion_warnings: Callable[[], str]) -> list[str]:
    """One error line for each."""
    source = unit.source
    statements = defaultdict(set)  # of device code, by their lines
    for one in unit.declarations:
        first = one.start
        for at in range(one.start, one.end) if one.body and unit.is_device_code(one) else ():
            statements[source.places[at]].add(first)
            first = at if source.words[at] in (";", "{", "}") else first
    unsigned = _unsigned_aliases(" ".join(filter(None, source.words)))
    own_names = {name_of(source, one) for one in unit.declarations}
    parts = dump.split("\n;; Function ")
    problems = (one for function in parts for one in _in_function(function, unsigned, own_names))
    found = [(at, problem) for at, problem in problems if at in statements]
    implicit: set[int] = set()  # the card's compiler refuses only a cast that is written out
    if any(_CAST_MEND in problem for _, problem in found):
        for file, line in _IMPLICIT.findall(conversion_warnings()):
            implicit |= statements[Place(file, int(line))]
    return [
        str(at.error(problem))
        for at, problem in dict.fromkeys(found)
        if _CAST_MEND not in problem or implicit.isdisjoint(statements[at])
    ]


def _unsigned_aliases(text: str) -> set[str]:
    """The user's names that never stand for anything else."""
    aliases = [(a or b, _UNSIGNED.search(x or y)) for a, x, y, b in _ALIAS.findall(text)]
    return {name for name, _ in aliases} - {name for name, unsigned in aliases if not unsigned}


def _in_function(
    dump: str, unsigned: set[str], own_names: set[str | None]
) -> Iterator[tuple[Place, str]]:
    head, _, statements = dump.partition("<bb ")
    if "__static_initialization" in head:  # the host's, though it takes the file's last line
        return
    types = defaultdict(set)  # variables of different scopes may share a name
    for kind, name in _PARAMETER.findall(head) + _VARIABLE.findall(head):
        types[name].add(_family(kind, unsigned))
    for file, line, statement in _STATEMENT.findall(statements):
        if cast := _CAST.fullmatch(statement):
            origins = types.get(cast[2]) or types[cast[2].rpartition("_")[0]]  # less its version
            pair = [*origins, _family(cast[1], unsigned)]
            if sorted(pair) == ["an unsigned integer", "float"]:
                yield (
                    Place(file, int(line)),
                    f"a kernel cannot cast {' to '.join(pair)}: {_CAST_MEND}",
                )
        elif refusal := _call_problem(statement, own_names):
            yield Place(file, int(line)), refusal


def _family(kind: str, unsigned: set[str]) -> str:
    if kind in unsigned or _UNSIGNED.search(kind):
        return "an unsigned integer"
    return kind.replace("float32_t", "float")


def _call_problem(statement: str, own_names: set[str | None]) -> str | None:
    call = _CALL.fullmatch(statement)
    if call is None or call[1] in own_names:
        return None
    is_placed = "," in call[2]
    if call[1] == "malloc" or (call[1].startswith("operator new") and not is_placed):
        return "a kernel has no heap: use a fixed array, or a buffer from TPipe"
    used = _STD.match(call[1]) or _C_LIBRARY.fullmatch(call[1])
    if used and used[1] not in _NEEDS_NO_LIBRARY:
        name = used[0].replace("__cxx11::", "")
        return f"a kernel cannot use {name}: the standard library is for the host alone"
    return None
