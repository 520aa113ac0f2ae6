"""Turns the entries of a `load` setting into things that the device process can load."""

import importlib.machinery
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from opharness.build.folders import build_file, build_folder
from opharness.build.libraries import check_libraries
from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.ops.user_modules import SHARED_LIBRARY


def resolve_loads(
    entries: Sequence[str], root: Path, target: Target, cmake: Mapping[str, str] | None = None
) -> tuple[str, ...]:
    """Module names, and absolute paths of .py and .so files, in order. Builds folders.

    A path that ends in `__init__.py` stands for the package that it is in. A folder holds
    Python modules that were built, and is for `import` to search.
    """
    paths = {entry: (root / Path(entry).expanduser()).resolve() for entry in entries}
    builds = {
        path: build_folder(path, target, cmake)
        for path in dict.fromkeys(paths.values())
        if build_file(path)
    }
    # A package in a folder that was just built has its library only in the built copy.
    packages = {one.name: one for built in builds.values() for one in built.packages}
    loads: list[str] = []
    for entry, path in paths.items():
        if built := builds.get(path):
            loads += map(str, (*built.sites, *built.loads()))
        elif entry in packages:
            loads.append(str(packages[entry].init))
        else:
            loads.append(_resolve(entry, path, root, target))
    return tuple(dict.fromkeys(loads))


def _resolve(entry: str, path: Path, root: Path, target: Target) -> str:
    is_file_name = entry.endswith(".py") or SHARED_LIBRARY.search(entry)
    if is_file_name and path.is_file():
        if path.suffix != ".py":
            check_libraries([path], target)
        return str(path)
    if not is_file_name and all(part.isidentifier() for part in entry.split(".")):
        check_libraries(_libraries_of(entry.partition(".")[0], root), target)
        return entry
    if (path / "__init__.py").is_file():
        check_libraries(path.rglob("*.so"), target)
        return str(path / "__init__.py")
    if path.is_dir():
        problem = "is a folder with neither a CMakeLists.txt, a setup.py nor an __init__.py"
    else:
        problem = "is not a .py or .so file" if path.exists() else "does not exist"
    raise UserError(
        f"load = {entry!r}: {path} {problem}. Give a module's name, or the path from "
        f"{root} of a .py file, a .so file or a folder to build."
    )


def _libraries_of(module: str, root: Path) -> list[Path]:
    """The libraries that a top-level module ships, found without importing it."""
    spec = importlib.machinery.PathFinder.find_spec(module, [str(root), *sys.path])
    if spec is None or module in ("torch", "torch_npu", "opharness"):
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin and SHARED_LIBRARY.search(spec.origin) else []
    return [path for one in spec.submodule_search_locations for path in Path(one).rglob("*.so")]
