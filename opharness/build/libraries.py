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


def check_libraries(paths: Iterable[Path], target: Target) -> None:
    """Raises if the kernels were compiled for something else. One right build is enough."""
    kinds = {path: kind for path in paths if (kind := _built_for(path))}
    under = "under `opharness sim -- ...`" if target.kind == "sim" else "without `opharness sim`"
    for path, kind in kinds.items():
        if "sim" in (kind, target.kind) and target.kind not in kinds.values():
            raise UserError(
                f"{path} was built for {Target(kind)}, but this run is on {target}. "
                f"Rebuild it {under}, or set `load` to its folder and let opharness build it."
            )


def _built_for(path: Path) -> DeviceKind | None:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            for kind, signs in _SIGNS.items():
                if any(content.find(sign) >= 0 for sign in signs):
                    return kind
    except (OSError, ValueError):
        pass  # loading it will say what is wrong with it
    return None
