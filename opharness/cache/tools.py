"""The programs that a build needs, and its progress display."""

import contextlib
import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from opharness.errors import UserError

Progress = Callable[[int, int], None]
"""Takes how many steps are done, and how many there are."""


def compiler() -> list[str]:
    """The C++ compiler's command: CXX, else the first of the usual ones."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    if chosen and not shutil.which(chosen[0]):
        raise UserError(f"CXX names {chosen[0]}, which is not a program. Correct it or unset it.")
    for command in [chosen] if chosen else [["g++"], ["c++"], ["clang++"]]:
        if found := shutil.which(command[0]):
            return [found, *command[1:]]
    raise UserError(
        "No C++ compiler was found on PATH. Install g++ 9 or newer "
        "(`apt install g++`, `dnf install gcc-c++`), or set CXX."
    )


def program(name: str) -> Path:
    """`cmake` or `ninja`: the one that came with opharness, whose folder need not be on PATH."""
    package = importlib.import_module(name) if importlib.util.find_spec(name) else None
    folder = getattr(package, "CMAKE_BIN_DIR", None) or getattr(package, "BIN_DIR", None)
    found = shutil.which(name, path=folder) or shutil.which(name)
    if found is None:
        raise UserError(f"{name} was not found. Install it with `pip install {name}`.")
    return Path(found)


def jobs() -> int:
    """How many compilers run at once. One that reads ATen takes about 1 GB."""
    chosen = os.environ.get("MAX_JOBS", "")
    return max(1, int(chosen)) if chosen.isdecimal() else min(len(os.sched_getaffinity(0)), 8)


@contextlib.contextmanager
def progress(title: str) -> Iterator[Progress]:
    """Shows a bar on a terminal, and one line elsewhere."""
    if not sys.stderr.isatty():
        print(f"opharness: {title}", file=sys.stderr, flush=True)
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(title), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
