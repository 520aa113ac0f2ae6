"""The device as the user's own tests see it, in the pytest process. Imports no torch itself."""

import os
import sys
from pathlib import Path

from opharness import simulator
from opharness.device import faults
from opharness.device.sanitizer_findings import as_finding
from opharness.machine.cann import check_cann
from opharness.machine.target import Target
from opharness.machine.torch_install import check_torch
from opharness.results import Finding


def variables(target: Target) -> dict[str, str]:
    """With which `import torch` finds this device, and does not look for another."""
    check_torch(target)
    if target.kind == "sim":
        return simulator.environment(target.sim)
    if target.kind == "npu":
        check_cann()
        return {}
    return {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}


class OwnDevice:
    def __init__(self, target: Target, folder: Path) -> None:
        """Before torch is imported. The sanitizer's findings pass through `folder`."""
        self._target, self._folder = target, folder
        folder.mkdir()
        os.environ.update(variables(target), **{simulator.FINDINGS_FOLDER: str(folder)})
        if target.kind == "sim":
            simulator.activate(target.sim)

    def wait(self) -> str:
        """For the kernels that are still queued. Gives the device's error, if there is one."""
        api = getattr(sys.modules.get("torch"), self._target.torch_type, None)
        try:
            if api and self._target.kind != "cpu" and api.is_initialized():
                api.synchronize()
        except RuntimeError as error:
            return str(faults.as_fault(error))
        return ""

    def take_findings(self) -> list[tuple[str, Finding]]:
        """Each with its kernel's name. Those of child processes too."""
        return [(one.kernel, as_finding(one)) for one in simulator.findings_in(self._folder)]

    def take_kernels(self) -> set[str]:
        """Those that were launched. Only the simulator knows them."""
        launches = simulator.take_launches() if self._target.kind == "sim" else ()
        return {kernel for kernel, _ in launches}
