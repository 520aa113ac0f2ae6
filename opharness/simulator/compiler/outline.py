"""Splits a source into declarations: where each starts and ends, and where a function's body is."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from .source import Source

KERNEL, DEVICE, HOST = "__sim_global__", "__sim_aicore__", "__sim_host__"
"""What ascendc/keywords.h turns `__global__`, `__aicore__` and `__host__` into."""

MIX, WORKSPACE = "__sim_mix__", "__sim_workspace__"
_TAKES_BRACKETS = {
    *(KERNEL, MIX, "__attribute__", "__attribute", "alignas", "decltype", "__typeof__"),
    *("noexcept", "throw", "sizeof", "requires", "static_assert", "__asm__", "asm"),
}
_NEVER_IN_ANGLES = {";", KERNEL, DEVICE, HOST, "inline", "constexpr", "static", "using"}
_CLASS_KEYS = {"struct", "class", "union"}


@dataclass(frozen=True)
class Declaration:
    start: int
    end: int
    head: tuple[int, ...]  # its outer tokens up to its braces, less template arguments
    is_outermost: bool  # else it is a member
    parameters: int | None = None  # a function's opening bracket
    body: int | None = None  # a function's opening brace
    members: tuple["Declaration", ...] | None = None  # of a class

    def walk(self) -> Iterator["Declaration"]:
        yield self
        for member in self.members or ():
            yield from member.walk()


def outline(source: Source) -> list[Declaration]:
    """Every declaration outside functions. A class comes before its members."""
    top = _declarations(source, list(source.level(0, len(source.words))), True)
    return [inner for declaration in top for inner in declaration.walk()]


def head_words(source: Source, declaration: Declaration) -> list[str]:
    """With the words of `[aicore]` and `[host, aicore]` as the keywords that they stand for."""
    words: list[str] = []
    for at in declaration.head:
        spaces = execution_spaces(source, at)
        words += [f"__sim_{space}__" for space in spaces] or [source.words[at]]
    return words


def execution_spaces(source: Source, at: int) -> list[str]:
    if source.words[at] != "[":
        return []
    inside = [word for word in source.words[at + 1 : source.partners.get(at, at)] if word]
    return inside[::2] if "aicore" in inside and set(inside) <= {"host", ",", "aicore"} else []


def name_of(source: Source, declaration: Declaration) -> str | None:
    """The name that it declares or, for a member defined outside its class, the class's."""
    head = [*(source.words[at] for at in declaration.head), ";"]
    if declaration.parameters is not None:
        name = declaration.head.index(declaration.parameters) - 1
        name -= head[name - 1] == "~"
        return head[name - 2 if head[name - 1] == "::" else name]
    names = (pair for pair in itertools.pairwise(head) if pair[0].isidentifier())
    return next(
        (word for word, after in names if after in (";", "=", "[", "{", ":", "final")), None
    )


def outside_angles(source: Source, tokens: list[int]) -> Iterator[int]:
    """Leaves out template arguments and parameters."""
    words = [source.words[at] for at in tokens]
    index = 0
    while index < len(words):
        before = words[index - 1] if index else ""
        if words[index] == "<" and before.isidentifier() and before != "operator":
            index = _angles_end(words, index)
        else:
            yield tokens[index]
        index += 1


def _angles_end(words: list[str], start: int) -> int:
    """If some `<` was a comparison, the angles never close, and the last `>` stands for the end."""
    depth, last = 0, start
    for index in range(start, len(words)):
        word, before = words[index], words[index - 1]
        if word in _NEVER_IN_ANGLES or (before == "{" and word.isidentifier()):
            break
        if word == "<" and before.isidentifier():
            depth += 1
        elif word in (">", ">>"):
            depth, last = depth - len(word), index
            if depth <= 0:
                break
    return last


def _declarations(source: Source, tokens: list[int], is_outermost: bool) -> list[Declaration]:
    found: list[Declaration] = []
    outer = list(outside_angles(source, tokens))
    words = source.words
    head: list[int] = []
    parameters: int | None = None
    members: tuple[Declaration, ...] | None = None
    for at in outer:
        word, last = words[at], source.partners.get(at, at)
        seen = [words[one] for one in head] if word in ("(", "{", ":") else []
        if word == ":" and seen in (["public"], ["private"], ["protected"]):
            head = []
            continue
        if word == "(" and parameters is None and _opens_parameters(source, at, seen):
            parameters = at
        if word == "{" and ("namespace" in seen or seen == ["extern", '"C"']):
            found += _declarations(source, list(source.level(at + 1, last)), True)
        elif word == "{" and parameters is not None and not _is_initializer(seen):
            found.append(Declaration(head[0], last + 1, (*head,), is_outermost, parameters, at))
        elif word == ";":
            if head:
                declared = Declaration(
                    head[0], at + 1, (*head,), is_outermost, parameters, None, members
                )
                found.append(declared)
        else:
            if word == "{" and not _CLASS_KEYS.isdisjoint(seen) and not {"enum", "="} & {*seen}:
                members = tuple(_declarations(source, list(source.level(at + 1, last)), False))
            head.append(at)
            continue
        head, parameters, members = [], None, None
    return found


def _opens_parameters(source: Source, at: int, seen: list[str]) -> bool:
    if not seen or seen[-1] in _TAKES_BRACKETS:
        return False
    if "operator" in seen:
        return seen[-1] != "operator"  # else these are the brackets of operator()
    return "=" not in seen


def _is_initializer(seen: list[str]) -> bool:
    """Whether a brace after a function's parameters starts a member's value, and not the body."""
    after = seen[seen.index("(") :]
    return (":" in after and seen[-1].isidentifier()) or ("=" in after and "operator" not in seen)
