"""What kind of device this is."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

import torch

from opharness.errors import UserError
from opharness.machine import cann
from opharness.machine.target import Target
from opharness.results import Clock, DeviceInfo
from opharness.simulator import MODEL_VERSION

_USUAL_HOST_CACHE = 32 << 20
_CAPABILITIES = ("cube cores", "vector cores", "L2 size")  # in the order of CANN's aclDeviceInfo


def describe(target: Target, api: Any, card: int) -> DeviceInfo:
    versions = _versions(target)
    if api is None:
        cores = os.cpu_count() or 1
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return DeviceInfo("cpu", "cpu", "wall", cores, cores, _host_cache(), memory, versions)
    chip = api.get_device_properties(card)
    name, memory = chip.name, int(chip.total_memory)
    if target.kind == "cuda":
        cores, l2 = int(chip.multi_processor_count), int(chip.L2_cache_size)
        return DeviceInfo("cuda", name, "device", cores, cores, l2, memory, versions)
    cubes, vectors, l2 = (_ask_cann(card, what) for what in _CAPABILITIES)
    if target.kind == "sim":
        name = f"simulated {name}"
    clock: Clock = target.sim.clock if target.kind == "sim" else "device"
    return DeviceInfo(target.kind, name, clock, cubes, vectors, l2, memory, versions)


def _ask_cann(card: int, what: str) -> int:
    """Newer torch_npu gives these answers among a card's properties, but 2.5.1 does not."""
    value, runtime = ctypes.c_int64(), ctypes.CDLL("libascendcl.so")
    ask = getattr(runtime, "aclGetDeviceCapability", None)
    if ask is None or ask(card, _CAPABILITIES.index(what), ctypes.byref(value)):
        raise UserError(f"This CANN does not give card {card}'s {what}. Upgrade CANN.")
    return value.value


def _versions(target: Target) -> tuple[tuple[str, str], ...]:
    versions: dict[str, str] = {"torch": torch.__version__}
    if target.uses_cann:
        versions["torch_npu"] = sys.modules["torch_npu"].__version__
        real = target.kind == "npu"
        versions["cann"] = cann.cann_version(cann.find_cann()) or "unknown" if real else "simulated"
        if real and (driver := cann.driver_version()):
            versions["driver"] = driver
        if not real and target.sim.clock == "model":
            versions["model"] = MODEL_VERSION
    return tuple((name, str(version)) for name, version in versions.items())


def _host_cache() -> int:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = (file.read_text().strip().removesuffix("K") for file in files)
    return max((int(size) * 1024 for size in sizes if size.isdecimal()), default=_USUAL_HOST_CACHE)
