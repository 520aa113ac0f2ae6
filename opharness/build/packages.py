"""Puts a folder's Python packages beside its built libraries, as installing it would."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness import cache
from opharness.cache.snapshot import Files
from opharness.errors import UserError

_PLACES = ("*/__init__.py", "python/*/__init__.py", "src/*/__init__.py")
_INNER_PROJECTS = ("*/setup.py", "*/*/setup.py", "*/pyproject.toml", "*/*/pyproject.toml")
_TESTS = ("test", "tests")
_LOADS = re.compile(rb"load_library|CDLL|from \. import .*\b_C\b|\._C import")
_REGISTERS = re.compile(rb"torch\.library|from torch import .*\blibrary\b")


@dataclass(frozen=True)
class StagedPackage:
    name: str
    init: Path
    registers: bool  # it adds Meta kernels, derivatives or ops from Python


def stage_packages(source: Path, libraries: Sequence[Path], site: Path) -> list[StagedPackage]:
    """Copies each package that loads or imports a library, or is named after one, under `site`."""
    modules = b"|".join(re.escape(os.fsencode(one.name.partition(".")[0])) for one in libraries)
    imports = re.compile(rb"(?m)^\s*(from|import)\s.*\b(%s)\b" % modules)
    names = {library.name.partition(".")[0].removeprefix("lib") for library in libraries}
    staged: list[StagedPackage] = []
    own = _packages_in(source)
    projects = {file.parent for place in _INNER_PROJECTS for file in source.glob(place)}
    for folder in sorted(own) + sorted(set().union(*map(_packages_in, projects)) - own):
        if not folder.name.isidentifier() or folder.name in (*_TESTS, *(o.name for o in staged)):
            continue
        contents = _contents(folder)
        code = b"\n".join(_read(folder / name) for name in contents if name.suffix == ".py")
        # An inner project may load a library that this build does not make.
        is_ours = folder in own or any(os.fsencode(one.name) in code for one in libraries)
        if folder.name in names or (is_ours and _LOADS.search(code)) or imports.search(code):
            copy = _stage(folder, contents, libraries, site)
            registers = _REGISTERS.search(code) is not None
            staged.append(StagedPackage(folder.name, copy / "__init__.py", registers))
    return staged


def built_packages(site: Path) -> list[StagedPackage]:
    """Those that a setup.py has put there."""
    return [
        StagedPackage(
            init.parent.name,
            init,
            any(_REGISTERS.search(_read(one)) for one in init.parent.rglob("*.py")),
        )
        for init in sorted(site.glob("*/__init__.py"))
        if init.parent.name not in _TESTS
    ]


def _packages_in(project: Path) -> set[Path]:
    return {init.parent for place in _PLACES for init in project.glob(place)}


def _contents(folder: Path) -> list[Path]:
    """Its code and its data, without what an earlier build or import left there."""
    paths = (
        Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if not name.endswith(".so") and Path(parent).name != "__pycache__"
    )
    return sorted(path.relative_to(folder) for path in paths if path.is_file())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Make it readable, or move it away.") from None


def _stage(folder: Path, contents: list[Path], libraries: Sequence[Path], site: Path) -> Path:
    files = Files(cache.section("objects"))

    def version(package: Path) -> str:
        states = (f"{name} {files.state(str((package / name).resolve()))}" for name in contents)
        return cache.digest(*states)

    # A new place for each version: a running process may be importing the last one.
    copy = cache.entry(site, version(folder)) / folder.name
    links = {place / one.name: one for place in (copy, copy / "lib") for one in libraries}
    if version(copy) == copy.parent.name and all(link.exists() for link in links):
        return copy
    cache.discard(copy)
    cache.prune(site)
    (copy / "lib").mkdir(parents=True)
    for name in contents:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(_read(folder / name))
        shutil.copymode(folder / name, copy / name)
    for link, library in links.items():
        link.unlink(missing_ok=True)
        link.symlink_to(library)
    return copy
