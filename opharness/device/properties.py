"""What kind of device this is."""

import os
import sys
from pathlib import Path
from typing import Any

import torch

from opharness.errors import UserError
from opharness.machine import cann
from opharness.machine.target import Target
from opharness.results import DeviceInfo

_MIB = 1 << 20
# Cube cores and L2 MiB, for a torch_npu or CANN too old to report them.
_CHIPS = {
    "Ascend910B1": (24, 192),
    "Ascend910B2": (24, 192),
    "Ascend910B3": (20, 192),
    "Ascend910B4": (20, 96),
    "Ascend910_9362": (20, 168),
    "Ascend910_937": (20, 192),
    "Ascend910_938": (24, 192),
    "Ascend910_939": (24, 192),
}


def describe(target: Target, api: Any, card: int) -> DeviceInfo:
    versions = _versions(target)
    if api is None:
        cores = os.cpu_count() or 1
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return DeviceInfo("cpu", "cpu", "wall", cores, cores, _host_cache(), memory, versions)
    chip = api.get_device_properties(card)
    memory, l2 = int(chip.total_memory), int(getattr(chip, "L2_cache_size", 0) or 0)
    if target.kind == "cuda":
        cores = int(chip.multi_processor_count)
        return DeviceInfo("cuda", chip.name, "device", cores, cores, l2, memory, versions)
    known = next((row for name, row in _CHIPS.items() if chip.name.startswith(name)), (0, 192))
    cubes = int(getattr(chip, "cube_core_num", 0) or known[0])
    if not cubes:
        raise UserError(
            f"This torch_npu does not say how many cores {chip.name} has, and opharness does not "
            "know the chip. Upgrade torch_npu."
        )
    simulated = target.kind == "sim"
    return DeviceInfo(
        target.kind,
        f"simulated {chip.name}" if simulated else chip.name,
        target.sim.clock if simulated else "device",
        cubes,
        int(getattr(chip, "vector_core_num", 0) or 2 * cubes),
        l2 or known[1] * _MIB,
        memory,
        versions,
    )


def _versions(target: Target) -> tuple[tuple[str, str], ...]:
    versions: dict[str, str] = {"torch": torch.__version__}
    if target.uses_cann:
        versions["torch_npu"] = sys.modules["torch_npu"].__version__
        real = target.kind == "npu"
        versions["cann"] = cann.cann_version(cann.find_cann()) or "unknown" if real else "simulated"
    return tuple((name, str(version)) for name, version in versions.items())


def _host_cache() -> int:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = (file.read_text().strip().removesuffix("K") for file in files)
    return max((int(size) * 1024 for size in sizes if size.isdecimal()), default=32 * _MIB)
