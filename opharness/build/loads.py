"""Turns the entries of a `load` setting into things that the device process can load."""

import importlib.machinery
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness.build.folders import Built, build_file
from opharness.build.libraries import check_libraries
from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.ops.user_modules import SHARED_LIBRARY

_MODULE = re.compile(r"(?!lib)|\w+\.(cpython|abi3)")


@dataclass(frozen=True)
class Loads:
    # Module names, and absolute paths of .py and .so files. `__init__.py` stands for its package,
    # and a folder is for `import` to search.
    entries: tuple[str, ...]
    modules: dict[str, Path]  # what was built that can be imported

    def gives(self, origin: str) -> bool:
        """Whether a module's name, or a file's real path, is among them."""
        files = map(os.path.realpath, filter(os.path.isabs, self.entries))
        return origin.partition(".")[0] in self.modules or origin in files


def module_in_folder(entry: str) -> tuple[str, str] | None:
    """The two parts of an entry such as "engine.kernels in src"."""
    found = re.fullmatch(r"([\w.]+) in (.+)", entry)
    return (found[1], found[2]) if found else None


def find_loads(
    entries: Sequence[str], root: Path, target: Target, build: Callable[[Path], Built]
) -> Loads:
    paths = {entry: (root / Path(entry).expanduser()).resolve() for entry in entries}
    builds = {path: build(path) for path in dict.fromkeys(paths.values()) if build_file(path)}
    # A package in a folder that was just built has its library only in the built copy.
    packages = {one.name: one for built in builds.values() for one in built.packages}
    loads: list[str] = []
    for entry, path in paths.items():
        if built := builds.get(path):
            loads += map(str, (*built.sites, *built.loads()))
        elif entry in packages:
            loads.append(str(packages[entry].init))
        elif not path.exists() and (parts := module_in_folder(entry)):
            if not (folder := (root / parts[1]).resolve()).is_dir():
                raise UserError(f"load = {entry!r}: {folder} is no folder. Correct its path.")
            check_libraries(_libraries_of(parts[0].partition(".")[0], folder), target)
            loads += [str(folder), parts[0]]
        else:
            loads.append(_resolve(entry, path, root, target))
    libraries = (one for built in builds.values() for one in built.libraries)
    modules = {one.name.partition(".")[0]: one for one in libraries if _MODULE.match(one.name)}
    modules |= {name: one.init for name, one in packages.items()}
    return Loads(tuple(dict.fromkeys(loads)), modules)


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
