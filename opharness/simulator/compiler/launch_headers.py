"""`aclrtlaunch_NAME` and its header, for the kernels of an `ascendc_library`."""

from pathlib import Path

from .kernels import Kernel, Parameter
from .rewrite import Unit

_EXPORT = '__attribute__((externally_visible, visibility("default")))'  # despite -fwhole-program


def write_headers(unit: Unit, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for kernel in _launchable(unit):
        header = f"""#pragma once
#include "acl/acl_base.h"
#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif
extern "C" {_signature(kernel.name, _host_parameters(unit, kernel))};
"""
        path = folder / f"aclrtlaunch_{kernel.name}.h"
        # Touching it would recompile the host code, which takes far longer than the kernel.
        if not path.exists() or path.read_text("utf-8") != header:
            path.write_text(header, "utf-8")


def add_launchers(unit: Unit) -> None:
    for kernel in _launchable(unit):
        parameters = _host_parameters(unit, kernel)
        values = "".join(f", {one.name}" for one in kernel.parameters)
        call = f"::sim::call_from_c({kernel.name}{values});"
        unit.source.append(kernel.declaration.end - 1, launcher(kernel.name, parameters, call))


def launcher(name: str, parameters: str, statements: str) -> str:
    return (
        f'extern "C" {_EXPORT} {_signature(name, parameters)} {{ '
        "::sim::Configuration sim_launch(sim_blocks, 0, sim_stream); "
        f"{statements} return sim_launch.take_status(); }}"
    )


def _launchable(unit: Unit) -> list[Kernel]:
    return [kernel for kernel in unit.kernels if not kernel.is_template]


def _signature(name: str, parameters: str) -> str:
    return f"uint32_t aclrtlaunch_{name}(uint32_t sim_blocks, void* sim_stream{parameters})"


def _host_parameters(unit: Unit, kernel: Kernel) -> str:
    structs = _struct_names(unit)
    return "".join(f", {_host_type(one, structs)} {one.name}" for one in kernel.parameters)


def _host_type(parameter: Parameter, structs: set[str]) -> str:
    if "*" in parameter.type_words:
        return "void*"
    if structs.intersection(parameter.type_words):
        return "const void*"  # the host passes its address, as with CANN
    return " ".join(word for word in parameter.type_words if word != "&")


def _struct_names(unit: Unit) -> set[str]:
    """With their aliases, and the toolkit's own tilings."""
    names = {word for word in set(unit.source.words) if word.endswith("Tiling")}
    for declaration in unit.declarations:
        words = [unit.source.words[at] for at in declaration.head]
        is_alias = words[0] in ("using", "typedef") and not names.isdisjoint(words)
        if declaration.members is not None or is_alias:
            names.update(filter(str.isidentifier, words))
    return names
