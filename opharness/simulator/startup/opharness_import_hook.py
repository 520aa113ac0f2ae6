"""Registers the simulator's kernels as soon as torch_npu has been imported."""

import importlib
import importlib.machinery
import sys
from types import ModuleType


class _TorchNpuLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        prefix = f"{__package__}." if __package__ else ""
        for name in ("opharness_host_ops", "opharness_npu_ops"):
            importlib.import_module(prefix + name).register()


class _TorchNpuFinder:
    opharness_simulator = True

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "torch_npu":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name)
        if spec is not None and spec.origin is not None:
            spec.loader = _TorchNpuLoader(name, spec.origin)
        return spec


def is_installed() -> bool:
    # Not isinstance: this file is imported under one name at start-up and another by opharness.
    return any(hasattr(finder, "opharness_simulator") for finder in sys.meta_path)


def install() -> None:
    if not is_installed():
        sys.meta_path.insert(0, _TorchNpuFinder())
