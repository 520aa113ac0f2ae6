"""Puts the C API's `__ubuf__ T name[n];` in the unified buffer, and not on the host's stack."""

from .outline import Declaration
from .source import Source

_MARK = "__sim_ubuf__"
_BINDING = "= ::sim::StaticBuffer{[] { static char key; return &key; }(), ::sim::Site::here()}"


def place_static_buffers(source: Source, declarations: list[Declaration]) -> None:
    for at, word in enumerate(source.words):
        if word != _MARK:
            continue
        source.replace(at, at + 1)
        bracket = at
        while source.words[bracket].isidentifier() or source.words[bracket] in ("::", ""):
            bracket += 1
        end = bracket
        while source.words[end] == "[":
            end = source.partners[end] + 1
        in_function = any(one.body is not None and one.body < at < one.end for one in declarations)
        if end > bracket and source.words[end] == ";" and in_function:
            source.replace(bracket - 1, bracket, f"(&{source.words[bracket - 1]})")
            source.prepend(end, _BINDING)
