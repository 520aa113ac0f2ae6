"""Puts a folder's Python packages beside its built libraries, as installing it would."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness import cache

_PLACES = ("*/__init__.py", "python/*/__init__.py", "src/*/__init__.py")
_LOADS = re.compile(rb"load_library|CDLL|from \. import .*\b_C\b|\._C import")
_REGISTERS = re.compile(rb"torch\.library|from torch import .*\blibrary\b")


@dataclass(frozen=True)
class StagedPackage:
    name: str
    init: Path
    registers: bool  # it adds Meta kernels, derivatives or ops from Python


def stage_packages(source: Path, libraries: Sequence[Path], site: Path) -> list[StagedPackage]:
    """Copies each package that loads a library, or is named after one, under `site`."""
    names = {library.name.partition(".")[0].removeprefix("lib") for library in libraries}
    staged = []
    for folder in sorted(init.parent for place in _PLACES for init in source.glob(place)):
        if not folder.name.isidentifier() or folder.name in ("test", "tests"):
            continue
        files = sorted(folder.rglob("*.py"))
        code = b"\n".join(file.read_bytes() for file in files)
        if folder.name in names or _LOADS.search(code):
            # A new place for each version: a running process may be importing the last one.
            copy = site / cache.digest(code, *map(str, (*files, *libraries))) / folder.name
            if not copy.exists():
                _copy(folder, libraries, copy)
            registers = _REGISTERS.search(code) is not None
            staged.append(StagedPackage(folder.name, copy / "__init__.py", registers))
    return staged


def _copy(folder: Path, libraries: Sequence[Path], copy: Path) -> None:
    draft = copy.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(folder, draft, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for place in (draft, draft / "lib"):
        place.mkdir(exist_ok=True)
        for library in libraries:
            (place / library.name).symlink_to(library)
    draft.rename(copy)
