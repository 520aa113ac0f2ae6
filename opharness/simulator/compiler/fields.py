"""Lets a failure show a tiling by the names of its fields."""

import itertools
import re

from .outline import Declaration
from .source import Source

_NOT_FIELDS = {"using", "typedef", "friend", "static", "template", "enum", "struct", "union"}
_NOT_A_NAME = {"struct", "union", "class", "__attribute__", "alignas", "(", "["}


def name_fields(source: Source, struct: Declaration) -> None:
    """Adds the method that sim/print_value.h looks for."""
    head = [source.words[at] for at in struct.head]
    brace = head.index("{")
    if _NOT_A_NAME.issuperset(head[head[0] in ("const", "static") : brace]):
        return  # one with no name may have no functions
    fields = [name for member in struct.members or () for name in _field_names(source, member)]
    calls = "".join(f'sim_printer.field("{name}", this->{name}); ' for name in fields)
    method = f"public: void sim_fields(::sim::Printer& sim_printer) const {{ {calls}}}"
    if fields:
        source.prepend(source.partners[struct.head[brace]], method)


def _field_names(source: Source, member: Declaration) -> list[str]:
    """Of the plain forms `T a, b[8] = {}, c{1};` alone."""
    shape = "".join(
        "n" if source.words[at].isidentifier() else source.words[at] for at in member.head
    )
    words = [source.words[at] for at in member.head]
    if member.parameters is not None or member.members is not None or _NOT_FIELDS & {*words}:
        return []
    declared, _, _ = shape.partition("=")
    if not re.fullmatch(r"(?:(?:::)?n)+n\[*\{?(?:,n\[*\{?)*", declared) or "class" in words:
        return []
    if any(source.words[at : at + 2] in (["[", "]"], ["[", "0"]) for at in member.head):
        return []
    words = [*words[: words.index("=") if "=" in words else None], ","]
    ends = itertools.pairwise(words)
    return [word for word, after in ends if word.isidentifier() and after in (",", "[", "{")]
