"""The shared libraries of a build tree, in an order in which each finds those that it needs.

CANN turns RPATH off. The loader then finds a dependency only if it is already loaded.
"""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from opharness.build.configuration import Configuration
from opharness.errors import UserError
from opharness.ops.user_modules import SHARED_LIBRARY

_NEEDS = re.compile(r"^\t(.+?) => (?:not found|(.+) \(0x\w+\))$", re.MULTILINE)
_LOADED = ("TORCH_PATH", "TORCH_NPU_PATH", "ASCEND_HOME_PATH")  # by importing torch_npu


def load_order(built: list[Path], read: Iterable[str], config: Configuration) -> list[Path]:
    """`read` is what the build read. It shows where the linker found any prebuilt library."""
    loaded = [Path(config.definitions[n]).resolve() for n in _LOADED if n in config.definitions]
    linked = [
        path
        for path in (Path(name) for name in read if SHARED_LIBRARY.search(name))
        if path.is_file() and not any(map(path.resolve().is_relative_to, loaded))
    ]
    needs = {library: _needs(library, config) for library in built}
    order: list[Path] = []

    def add(library: Path) -> None:
        for name, found in needs.pop(library, {}).items():
            # A built library also goes first if the loader would find some older copy of it.
            meant = _called(name, built) or (None if found else _called(name, linked))
            if meant and not (found and meant.samefile(found)):
                if meant not in built and meant not in order:
                    needs.setdefault(meant, _needs(meant, config))
                add(meant)
        order.append(library)

    # Otherwise a library goes before those that it links, which may count on its symbols.
    for library in sorted(built, key=lambda one: -len(needs[one])):
        add(library)
    return [*dict.fromkeys(order)]


def _called(name: str, libraries: list[Path]) -> Path | None:
    """The library that a dependent knows by this name, which may be that of a link beside it."""
    for library in libraries:
        if (beside := library.parent / name).exists() and beside.samefile(library):
            return library
    return None


def _needs(library: Path, config: Configuration) -> dict[str, str]:
    """Each dependency's name, and where the loader finds it, if it does."""
    try:
        listing = subprocess.run(
            ["ldd", library], env=config.environment, capture_output=True, errors="surrogateescape"
        )
    except OSError as error:
        raise UserError(f"`ldd` could not read {library}: {error}. Put it on PATH.") from None
    return dict(_NEEDS.findall(listing.stdout))
