"""The files that this process's ops have come from, as far as it can tell."""

import functools
import mmap
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opharness.ops.discovery import VENDOR_PACKAGES
from opharness.ops.schema import OpInfo
from opharness.ops.user_modules import SHARED_LIBRARY, is_users

_opened: set[str] = set()


@functools.cache
def watch() -> None:
    """Notes each file that Python opens from now on, since an op may read a table or a setting."""
    sys.addaudithook(_note)


def read() -> frozenset[Path]:
    """All that was imported or opened, less what is installed."""
    files = {*map(_file_of, list(sys.modules)), *_opened}
    return frozenset(filter(None, map(_users_file, files)))


def holding(op: OpInfo, loads: Sequence[str]) -> frozenset[Path]:
    """Those with an op's own code in them, installed or not. A helper such as SciPy is none."""
    modules = [*loads, op.name.partition(":")[0] * op.is_function]
    files = {one if one.endswith(".py") else _file_of(one) for one in modules}
    files.add(op.registered_at.rpartition(":")[0] * (".py:" in op.registered_at))
    vendors = [_file_of(one).rpartition("/")[0] for one in VENDOR_PACKAGES]
    vendors.append(os.environ.get("ASCEND_HOME_PATH", ""))
    theirs = tuple(f"{os.path.realpath(one)}/" for one in vendors if one)
    mapped = [one for one in _mapped() if "/vendors/" in one or not one.startswith(theirs)]
    # Kernels are often in a library of their own, beside the one that registers them.
    folders = {Path(one).parent for one in mapped if _registers_ops(one)}
    files |= {one for one in mapped if Path(one).parent in folders}
    found = (Path(one).resolve() for one in files if one)
    return frozenset(
        one for one in found if "vendors" in one.parts or not str(one).startswith(theirs)
    )


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | Path):
        _opened.add(str(arguments[0]))


def _file_of(module: str) -> str:
    # Not getattr, which some of torch's modules answer for any name.
    return str(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")


@functools.cache
def _users_file(file: str) -> Path | None:
    return Path(file).resolve() if file and is_users(file) else None


def _mapped() -> set[str]:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    files = {one[one.index("/") :] for one in lines if ".so" in one and "/" in one}
    return set(filter(SHARED_LIBRARY.search, files))


@functools.cache
def _registers_ops(library: str) -> bool:
    """With torch, or with CANN as a package of custom aclnn ops."""
    with Path(library).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return "libcust_op" in library or data.find(b"\0libtorch") >= 0
