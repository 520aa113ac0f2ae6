"""Keeps a library of simulated kernels off a card, and a card's kernels off the simulator.

The second matters most: CANN's launch stub returns success when its kernel failed to register.
"""

import mmap
from collections.abc import Iterable
from pathlib import Path

from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.results import DeviceKind

_SIGNS: dict[DeviceKind, tuple[bytes, ...]] = {
    "npu": (b"\0.ascend.kernel.", b"\0.aicore_binary"),  # the sections that hold device code
    "sim": (b"libascendc_core.so\0", b"\0_ZN3sim6launch"),  # what it needs from the simulator
}


def check_library(path: Path, target: Target) -> None:
    """Raises if the library's kernels were compiled for something else."""
    built_for = _built_for(path)
    if built_for is not None and built_for != target.kind and "sim" in (built_for, target.kind):
        under = (
            "under `opharness sim -- ...`" if target.kind == "sim" else "without `opharness sim`"
        )
        raise UserError(
            f"{path} was built for {Target(built_for)}, but this run is on {target}. "
            f"Rebuild it {under}, or set `load` to its CMake folder and let opharness build it."
        )


def check_libraries(paths: Iterable[Path], target: Target) -> None:
    """The same for a package's libraries, among which one right build is enough."""
    kinds = {path: _built_for(path) for path in paths}
    if target.kind not in kinds.values():
        for path in kinds:
            check_library(path, target)


def _built_for(path: Path) -> DeviceKind | None:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            for kind, signs in _SIGNS.items():
                if any(content.find(sign) >= 0 for sign in signs):
                    return kind
    except (OSError, ValueError):
        pass  # loading it will say what is wrong with it
    return None
