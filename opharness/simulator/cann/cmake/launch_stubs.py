"""Finds the entry points in an Ascend C file, and writes the C++ that launches them.

ascendc.cmake runs it as a script, on the standard library alone. It writes OUTPUT.vector.cpp and
OUTPUT.cube.cpp, which each include the user's file, and an aclrtlaunch_NAME.h for each kernel.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SIMULATOR_HEADER = re.compile(r'/include/(ascendc/(vector/|matmul/)?|sim/)\w+\.h"$')
LINE_MARK = re.compile(r'# (\d+) (".*")([ \d]*)$')
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|\d[\w.']*|'(?:\\.|[^'\\])*'|\w+|::|<<<|\S""")
SCAN_FLAGS = (
    "-D__global__=sim_entry",
    "-D__vector__=sim_type(KERNEL_TYPE_AIV_ONLY)",
    "-D__cube__=sim_type(KERNEL_TYPE_AIC_ONLY)",
)


@dataclass(frozen=True)
class Cores:
    """What one block of a kernel runs on."""

    cube: bool
    vectors: int


KERNEL_TYPES = {
    "KERNEL_TYPE_AIV_ONLY": Cores(False, 1),
    "KERNEL_TYPE_MIX_AIV_1_0": Cores(False, 1),
    "KERNEL_TYPE_AIC_ONLY": Cores(True, 0),
    "KERNEL_TYPE_MIX_AIC_1_0": Cores(True, 0),
    "KERNEL_TYPE_MIX_AIC_1_1": Cores(True, 1),
    "KERNEL_TYPE_MIX_AIC_1_2": Cores(True, 2),
}


@dataclass(frozen=True)
class Token:
    text: str
    file: str  # as a C string
    line: int


@dataclass(frozen=True)
class Parameter:
    name: str
    host_type: str
    is_pointer: bool
    is_struct: bool  # the host passes its address, as with CANN


@dataclass(frozen=True)
class Kernel:
    name: str
    qualified_name: str
    start: Token
    parameters: tuple[Parameter, ...]
    words: frozenset[str]  # of its declaration and body


class SourceError(Exception):
    def __init__(self, token: Token, problem: str) -> None:
        super().__init__(f"{token.file[1:-1]}:{token.line}: error: {problem}")


def user_tokens(preprocessed: str) -> Iterator[Token]:
    file, number, is_users = '""', 0, False
    libraries: set[str] = set()
    for line in preprocessed.split("\n"):
        if mark := LINE_MARK.match(line):
            file, number = mark[2], int(mark[1])
            # Flag 3 also marks a system header's macro within the user's file, but never on entry.
            if {"1", "3"} <= set(mark[3].split()) or SIMULATOR_HEADER.search(file):
                libraries.add(file)
            is_users = file not in libraries
            continue
        if is_users and not line.startswith("#"):
            yield from (Token(text, file, number) for text in TOKEN.findall(line))
        number += 1


def closing(words: list[str], start: int) -> int:
    """The place of the bracket that closes the one at `start`."""
    opener, closer = words[start], {"(": ")", "{": "}"}[words[start]]
    depth = 0
    for at in range(start, len(words)):
        depth += (words[at] == opener) - (words[at] == closer)
        if depth == 0:
            return at
    return len(words) - 1  # the compiler will say what is wrong


def without_attributes(words: list[str]) -> list[str]:
    words = list(words)
    while "__attribute__" in words:
        at = words.index("__attribute__")
        del words[at : closing(words, at + 1) + 1]
    return " ".join(words).replace("[ [ maybe_unused ] ]", "").split()


def parse_parameters(words: list[str], structs: set[str]) -> Iterator[Parameter]:
    groups: list[list[str]] = [[]]
    depth = 0
    for word in without_attributes(words):
        depth += (word in ("<", "(", "{")) - (word in (">", ")", "}"))
        if word == "," and depth == 0:
            groups.append([])
        elif word not in ("const", "volatile", "__restrict", "__restrict__", "&"):
            groups[-1].append(word)
    for index, group in enumerate(groups):
        declared = group[: group.index("=")] if "=" in group else group
        if declared in ([], ["void"]):
            continue
        is_named = len(declared) > 1 and declared[-1].isidentifier() and declared[-2] != "::"
        name, kind = (declared[-1], declared[:-1]) if is_named else (f"argument{index}", declared)
        is_pointer = "*" in kind
        is_struct = not is_pointer and not structs.isdisjoint(kind)
        host_type = "void*" if is_pointer else "const void*" if is_struct else " ".join(kind)
        yield Parameter(name, host_type, is_pointer, is_struct)


def struct_names(words: list[str]) -> set[str]:
    """The names of structs and classes, and of their aliases."""
    text = " ".join(words)
    names = set(re.findall(r"(?<!enum )\b(?:struct|class) (?:alignas \( \w+ \) )?(\w+) [{:]", text))
    for at, word in enumerate(words[:-3]):
        if word == "typedef" and words[at + 1] == "struct" and "{" in words[at + 2 : at + 4]:
            names.update(words[closing(words, words.index("{", at)) + 1 :][:1])
    aliases = re.findall(r"\busing (\w+) = (?:\w+ :: )*(\w+)", text)
    return names | {alias for alias, meaning in aliases if meaning in names}


def find_kernels(tokens: list[Token]) -> Iterator[Kernel]:
    words = [token.text for token in tokens]
    structs = struct_names(words)
    scopes: list[str] = []  # for each open brace, the namespace that it opens or ""
    statement = 0
    for at, word in enumerate(words):
        if word == "<<<":
            raise SourceError(tokens[at], "<<<>>> is not simulated: use ACLRT_LAUNCH_KERNEL")
        if word == "{":
            head = words[statement:at]
            scopes.append("".join(head[1:]) if head[:1] == ["namespace"] else "")
            if "sim_entry" in head:
                declaration = tokens[statement:at]
                body = words[at : closing(words, at)]
                yield parse_kernel(declaration, body, list(filter(None, scopes)), structs)
        elif word == "}":
            del scopes[-1:]
        if word in ("{", "}", ";"):
            statement = at + 1


def parse_kernel(
    declaration: list[Token], body: list[str], namespaces: list[str], structs: set[str]
) -> Kernel:
    start = next(token for token in declaration if token.text == "sim_entry")
    words = without_attributes([token.text for token in declaration])
    if "template" in words:
        raise SourceError(
            start, "a template entry point is not simulated: call the template from a plain one"
        )
    opening = next(
        (at for at, w in enumerate(words) if w == "(" and words[at - 1] != "sim_type"), 0
    )
    if "void" not in words[:opening]:
        raise SourceError(start, "a __global__ function must return void")
    name = words[opening - 1]
    parameters = parse_parameters(words[opening + 1 : closing(words, opening)], structs)
    qualified = "::".join(["", *namespaces, name])
    return Kernel(name, qualified, start, tuple(parameters), frozenset(words + body))


def choose_cores(
    kernel: Kernel, all_kernels: list[Kernel], words: set[str], cube_only: bool
) -> Cores:
    """A sign in one entry point speaks for it alone, and one anywhere else for the whole file."""
    signs = kernel.words | words.difference(*(other.words for other in all_kernels))
    for place in (kernel.words, signs):
        for name, cores in KERNEL_TYPES.items():
            if name in place:
                return cores
    if "uses_matmul" in signs:
        return Cores(True, 0 if cube_only else 2)
    return Cores(False, 1)


def template_hints(words: list[str], preprocessed: str) -> str:
    """The card's compiler finds AscendC's `Add<float>(...)` by its arguments, with no `using`.

    In C++17, g++ does so only if some template of that name is in sight.
    """
    api = set(re.findall(r"\bvoid\s+(\w+)\(\s*const (?:Local|Global)Tensor", preprocessed))
    called = {
        name
        for before, name, after in zip(words, words[1:], words[2:], strict=False)
        if after == "<" and before in (";", "{", "}", ")", ":", "else")
    }
    names = sorted(api & called - struct_names(words))
    return "".join(f"template <class> void {name}(struct sim_never*);\n" for name in names)


def launch_signature(kernel: Kernel) -> str:
    parameters = "".join(f", {p.host_type} {p.name}" for p in kernel.parameters)
    return f"uint32_t aclrtlaunch_{kernel.name}(uint32_t sim_blocks, void* sim_stream{parameters})"


def header(kernel: Kernel) -> str:
    return f"""#pragma once
#include "acl/acl_base.h"
#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif
extern "C" {launch_signature(kernel)};
"""


def entry(kernel: Kernel, side: str) -> str:
    """The packed arguments, and a function that calls the kernel with them."""
    fields = "".join(
        f"  ::sim::Parameter<{index}, decltype({kernel.qualified_name})>::type {p.name};\n"
        for index, p in enumerate(kernel.parameters)
    )
    arguments = ", ".join(f"arguments.{p.name}" for p in kernel.parameters)
    linkage = "SIM_EXPORT" if side == "cube" else "[[maybe_unused]] static"
    return f"""
struct sim_arguments_{kernel.name} {{
{fields}}};
{linkage} void sim_{side}_{kernel.name}(const void* packed) {{
  [[maybe_unused]] auto arguments = *static_cast<const sim_arguments_{kernel.name}*>(packed);
  {kernel.qualified_name}({arguments});
}}
"""


def launcher(kernel: Kernel, cores: Cores, macros: set[str]) -> str:
    name, packed = kernel.name, f"sim_arguments_{kernel.name}"
    pointers = "".join(
        f'{{"{p.name}", offsetof({packed}, {p.name})}}, ' for p in kernel.parameters if p.is_pointer
    )
    values = ", ".join(
        f"*static_cast<const decltype({packed}::{p.name})*>({p.name})"
        if p.is_struct
        else f"static_cast<decltype({packed}::{p.name})>({p.name})"
        for p in kernel.parameters
    )
    workspace = "nullptr"
    if "HAVE_WORKSPACE" in macros and kernel.parameters:
        last = kernel.parameters[-2:][0] if "HAVE_TILING" in macros else kernel.parameters[-1]
        workspace = f'"{last.name}"'
    auto_sync = "false" if "SIM_NO_AUTO_SYNC" in macros else "true"
    cube = f"sim_cube_{name}" if cores.cube else "nullptr"
    vector = f"sim_vector_{name}" if cores.vectors else "nullptr"
    return f"""
void sim_cube_{name}(const void*);
extern "C" SIM_EXPORT {launch_signature(kernel)} {{
  static const ::sim::PointerParameter sim_pointers[] = {{{pointers}{{nullptr, 0}}}};
#line {kernel.start.line} {kernel.start.file}
  static const ::sim::KernelInfo sim_kernel{{"{name}", __FILE__, __LINE__,
      {cube}, {vector}, {cores.vectors}, sim_pointers, {workspace}, {auto_sync}}};
  const {packed} sim_packed{{{values}}};
  return ::sim::launch_kernel(sim_kernel, sim_blocks, sim_stream, &sim_packed, sizeof sim_packed);
}}
"""


def generate(source: Path, preprocessed: str, output: Path, headers: Path) -> None:
    tokens = list(user_tokens(preprocessed))
    kernels = list(find_kernels(tokens))
    words = {token.text for token in tokens}
    macros = set(re.findall(r"^#define (\w+)", preprocessed, re.MULTILINE))
    cores = {k: choose_cores(k, kernels, words, "ASCENDC_CUBE_ONLY" in macros) for k in kernels}

    included = json.dumps(str(source), ensure_ascii=False)
    hints = template_hints([token.text for token in tokens], preprocessed)
    prologue = (
        f'#include "ascendc/keywords.h"\n{hints}#include {included}\n#include "sim/launch.h"\n'
    )
    vector = "".join(entry(k, "vector") + launcher(k, cores[k], macros) for k in kernels)
    cube = "".join(entry(k, "cube") for k in kernels if cores[k].cube)
    output.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{output}.vector.cpp").write_text(prologue + vector, "utf-8")
    Path(f"{output}.cube.cpp").write_text(
        cube and f"#define __DAV_C220_CUBE__\n{prologue}{cube}", "utf-8"
    )

    headers.mkdir(parents=True, exist_ok=True)
    for kernel in kernels:
        path = headers / f"aclrtlaunch_{kernel.name}.h"
        # Touching it would recompile the host code, which takes far longer than the kernel.
        if not path.exists() or path.read_text("utf-8") != header(kernel):
            path.write_text(header(kernel), "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("headers", type=Path, help="the folder for aclrtlaunch_NAME.h")
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="with its -I and -D options")
    options = parser.parse_args()
    scan = [*filter(None, options.compiler), *SCAN_FLAGS, "-include", "ascendc/keywords.h"]
    done = subprocess.run([*scan, "-E", "-dD", "-xc++", options.source], stdout=subprocess.PIPE)
    if done.returncode != 0:
        return done.returncode
    try:
        generate(
            options.source, done.stdout.decode(errors="replace"), options.output, options.headers
        )
    except SourceError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
