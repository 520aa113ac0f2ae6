"""Turns Ascend C into the C++ of one side: the host, a vector core or a cube core.

A kernel's function becomes a stub that queues a launch. On a core's side, its body moves into a
local class, and a `sim::Code` record points to that. So g++ sees to templates and overloads.
"""

import itertools
import re
from dataclasses import dataclass

from .fields import name_fields
from .kernels import Cores, Kernel, find_kernels
from .launches import rewrite_launches
from .outline import (
    DEVICE,
    HOST,
    KERNEL,
    MIX,
    WORKSPACE,
    Declaration,
    execution_spaces,
    head_words,
    name_of,
    outline,
)
from .source import Source
from .static_buffers import place_static_buffers
from .tools import DEBUG

HOST_ONLY = "sim_host_only_"
"""On a core's side, a host function starts by calling this, with the index of its first token."""

# gdb ignores a local class's variables if the linker has dropped the function around it.
_KEEP_FUNCTION = (
    "{ sim_here: static const ::sim::Code sim_code __attribute__((used)) = "
    "{nullptr, false, (::sim::Entry)&&sim_here, 0}; }"
)
_INLINE = ("inline", "__inline", "__inline__")
_BEFORE_SPECIFIERS = {"extern", '"C"', "[", "(", "__attribute__", DEVICE, MIX}


@dataclass(frozen=True)
class Side:
    name: str  # "host", "vector" or "cube"
    launches: bool  # whether the stubs are here

    def runs(self, cores: Cores) -> bool:
        return {"host": False, "vector": cores.vectors > 0, "cube": cores.cube}[self.name]


class Unit:
    """A source with its outline."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.declarations = outline(source)
        self.kernels = find_kernels(source, self.declarations)

    def is_device_code(self, declaration: Declaration) -> bool:
        return not {KERNEL, DEVICE}.isdisjoint(head_words(self.source, declaration))


def rewrite(unit: Unit, side: Side, cores: dict[Kernel, Cores], has_launchers: bool) -> None:
    _remove_keywords(unit)
    plain = [kernel.name for kernel in unit.kernels if has_launchers and not kernel.is_template]
    rewrite_launches(unit.source, {name for name in plain if plain.count(name) == 1})
    for declaration in unit.declarations:
        if declaration.body is not None:
            _keep_to_its_side(unit, declaration, declaration.body, side)
        elif declaration.members and not any(map(unit.is_device_code, declaration.members)):
            name_fields(unit.source, declaration)
    for kernel in unit.kernels:
        _rewrite_kernel(unit.source, kernel, side, cores[kernel])
    _declare_templates(unit)


def code_record(side: Side, key: str, entry: str, argument_bytes: str = "0") -> str:
    fields = f"{key}, {int(side.name == 'cube')}, {entry}, {argument_bytes}"
    return f"static const ::sim::Code sim_code __attribute__((used)) = {{{fields}}};"


def launch(kernel: Kernel, cores: Cores, line: int, key: str, with_arguments: bool = True) -> str:
    """The statements of a stub."""
    parameters = kernel.parameters if with_arguments else ()
    names = "".join(f'"{one.name}", ' for one in parameters)
    values = "".join(f", {one.name}{'...' * ('...' in one.type_words)}" for one in parameters)
    workspace = f'"{kernel.workspace}"' if kernel.workspace and with_arguments else "nullptr"
    auto_sync = "SIM_NO_AUTO_SYNC" not in kernel.switches
    stub = (
        f'"{kernel.name}", __builtin_FILE(), {line}, {int(cores.cube)}, {cores.vectors}, '
        f"sim_names, {workspace}, {int(auto_sync)}, {key}, sim_code_begin, sim_code_end"
    )
    return (
        f"static const char* const sim_names[] = {{{names}nullptr}}; "
        f"static const auto& sim_kernel = ::sim::describe({{{stub}}}{values}); "
        f"::sim::launch_stub(sim_kernel{values});"
    )


def _rewrite_kernel(source: Source, kernel: Kernel, side: Side, cores: Cores) -> None:
    for parameter in kernel.parameters:
        if parameter.name_goes_after is not None:
            source.append(parameter.name_goes_after, parameter.name)
    close = kernel.declaration.end - 1
    line = source.places[kernel.parameter_list].line
    stub = launch(kernel, cores, line, "__PRETTY_FUNCTION__") if side.launches else ""
    if not side.runs(cores):
        source.replace(kernel.body, close + 1, f"{{ {stub} }}")
        return
    keyword = next(at for at in kernel.declaration.head if source.words[at] == KERNEL)
    source.append(keyword, "__attribute__((used))")  # only dead code may call it
    parameters = source.text(kernel.parameter_list, source.partners[kernel.parameter_list] + 1)
    source.prepend(kernel.body, f"{{ {stub} struct sim_core {{ static void sim_run{parameters}")
    unpack = "::sim::Unpack<sim_core>"
    record = code_record(
        side, "__PRETTY_FUNCTION__", f"{unpack}::entry", f"{unpack}::Packed::bytes"
    )
    source.append(close, f"}}; {record} {_KEEP_FUNCTION * DEBUG} }}")


def _remove_keywords(unit: Unit) -> None:
    source = unit.source
    place_static_buffers(source, unit.declarations)
    heads = {at for one in unit.declarations if one.parameters for at in one.head}
    for at, word in enumerate(source.words):
        if word in (DEVICE, HOST, WORKSPACE):
            source.replace(at, at + 1)
        elif word == "__bf16":
            source.replace(at, at + 1, "::bfloat16_t")
        elif word in (KERNEL, MIX):
            source.replace(at, source.partners[next(source.level(at + 1, at + 9))] + 1)
        elif execution_spaces(source, at) and (at in heads or _follows_capture(source, at)):
            source.replace(at, source.partners[at] + 1)
    for declaration in unit.declarations:
        # clang lets a word such as __forceinline__ repeat `inline`.
        for at in [at for at in declaration.head if source.words[at] in _INLINE][1:]:
            source.replace(at, at + 1)


def _follows_capture(source: Source, at: int) -> bool:
    """Whether it is in a lambda's head, and so no subscript."""
    return source.words[at - 1] in ("]", ")") and source.words[source.partners[at] + 1] in (
        "(",
        "{",
    )


def _keep_to_its_side(unit: Unit, function: Declaration, body: int, side: Side) -> None:
    source, head = unit.source, head_words(unit.source, function)
    if not {KERNEL, "constexpr", "consteval"}.isdisjoint(head) or {HOST, DEVICE} <= {*head}:
        return
    if side.name == "host" and DEVICE in head:
        if set(_INLINE).isdisjoint(head) and "template" not in head:
            starts = (at for at in function.head if source.words[at] not in _BEFORE_SPECIFIERS)
            source.prepend(next(starts, function.start), "inline")
        if {"auto", "decltype"}.isdisjoint(head):  # else the body gives the return type
            source.replace(body, function.end, "{ ::sim::called_on_host(__PRETTY_FUNCTION__); }")
    elif side.name != "host" and DEVICE not in head:
        # The rest is dead code. It still instantiates the kernels that it launches.
        name = f"{HOST_ONLY}{function.start}"
        source.append(body, f"void {name}() __attribute__((noreturn)); {name}();")


def _declare_templates(unit: Unit) -> None:
    """The card's compiler finds AscendC's `Add<float>(...)` by its arguments, with no `using`.

    In C++17, g++ does so only if some template of that name is in sight.
    """
    source = unit.source
    words = list(filter(None, source.words))
    called = {
        name
        for before, name, after in zip(words, words[1:], words[2:], strict=False)
        if after == "<" and before in (";", "{", "}", ")", ":", "else")
    }
    if not called:
        return
    api = re.findall(r"\bvoid\s+(\w+)\(\s*const (?:Local|Global)Tensor", source.libraries())
    taken = {name_of(source, one) for one in unit.declarations if one.parameters is None}
    taken |= {name for before, name in itertools.pairwise(words) if before == "namespace"}
    for name in sorted(called.intersection(api) - taken):
        source.prepend(0, f"template <class> void {name}(struct sim_never*);")
