"""What registered an op in this process, as `load` entries that would do so in another."""

import contextlib
import functools
import mmap
import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opharness.ops import dispatcher
from opharness.ops.discovery import VENDOR_PACKAGES, is_vendors
from opharness.ops.user_modules import SHARED_LIBRARY

_Globals = dict[str, Any]
_AFTER_A_NAME = (b"(", b".", b"\0", b" ")


class Origins:
    def __init__(self) -> None:
        self._modules: dict[str, list[_Globals]] = defaultdict(list)  # by op
        self._loaders: dict[str, _Globals] = {}  # by library

    def note_op(self, name: str) -> None:
        module = _being_imported()
        if not _is_vendors(module) and not any(one is module for one in self._modules[name]):
            self._modules[name].append(module)

    def note_library(self, path: str) -> None:
        if not _is_run(module := _being_imported()):
            self._loaders.setdefault(os.path.realpath(path), module)

    def is_users(self, op: str) -> bool:
        if not dispatcher.schema(op) or is_vendors(dispatcher.op_info(op)):
            return False
        return bool(self._modules.get(op.partition(".")[0]) or any(_libraries_naming(op)))

    @property
    def has_libraries(self) -> bool:
        return any(_libraries())

    def loads(self, op: str) -> list[str]:
        modules = {
            getattr(one, "__dict__", {}).get("__file__"): one for one in [*sys.modules.values()]
        }
        extensions = {os.path.realpath(file): vars(one) for file, one in modules.items() if file}
        entries = []
        for library in _libraries_naming(op):
            module = self._loaders.get(library) or extensions.get(library)
            entries += _entries(module) if module else [library]
        for module in self._modules.get(op.partition(".")[0], ()):
            entries += _entries(module)
        return list(dict.fromkeys(entries))


def _being_imported() -> _Globals:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((one.f_globals for one in frames if one.f_code.co_name == "<module>"), {})


def _is_vendors(module: _Globals) -> bool:
    package = str(module.get("__name__")).partition(".")[0]
    return package in VENDOR_PACKAGES or package.startswith("opharness_")  # the simulator's


def _is_run(module: _Globals) -> bool:
    """Whether it is a script or a test, which does more on import than register ops."""
    stem = Path(module.get("__file__") or "").stem
    is_test = stem == "conftest" or stem.startswith("test") or stem.endswith("_test")
    return is_test or module.get("__name__") in ("__main__", "__mp_main__", None)


def _entries(module: _Globals) -> list[str]:
    name, file = str(module.get("__name__")), Path(module.get("__file__") or "").absolute()
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    if name in ("__main__", "__mp_main__"):
        name = getattr(module.get("__spec__"), "name", file.stem)
        # Importing a script that has no guard would run it.
        if installed or file.suffix != ".py" or b"__main__" not in file.read_bytes():
            return []
    if installed:
        return [name]
    words = name.split(".")
    place = file.parent if file.stem == "__init__" else file.with_name(file.name.partition(".")[0])
    if list(place.parts[-len(words) :]) == words and all(map(str.isidentifier, words)):
        return [f"{name} in {place.parents[len(words) - 1].resolve()}"]
    return [str(file.resolve())] * file.is_file()


def mappings() -> Iterator[tuple[range, str]]:
    """The process's addresses, each with the file that it holds."""
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        span, *fields = line.split(maxsplit=5)
        yield range(*(int(end, 16) for end in span.split("-"))), "".join(fields[4:])


def _libraries() -> Iterator[str]:
    """Those that register ops, and are not torch's or torch_npu's."""
    inits = (getattr(sys.modules.get(name), "__file__", None) for name in VENDOR_PACKAGES)
    theirs = tuple(f"{os.path.realpath(Path(init).parent)}/" for init in inits if init)
    paths = dict.fromkeys(path for _, path in mappings() if SHARED_LIBRARY.search(path))
    return (path for path in paths if not path.startswith(theirs) and _uses_torch(path))


def _libraries_naming(op: str) -> Iterator[str]:
    """Its schema is a string in the library that defines it."""
    name = op.partition("::")[2].partition(".")[0].encode()
    return (one for one in _libraries() if any(_holds(one, name + end) for end in _AFTER_A_NAME))


@functools.cache
def _uses_torch(path: str) -> bool:
    return _holds(path, b"_ZN5torch7Library") or _holds(path, b"torch_library_")


def _holds(path: str, text: bytes) -> bool:
    with (
        contextlib.suppress(OSError),
        Path(path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(text) >= 0
    return False
