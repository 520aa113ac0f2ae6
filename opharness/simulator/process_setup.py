"""Puts the simulator under a process: this one, or one that is yet to start."""

import ctypes
import os
import sys
from pathlib import Path

from opharness.cache import tools
from opharness.errors import UserError
from opharness.simulator import toolkit_folder
from opharness.simulator.settings import SimSettings
from opharness.simulator.startup import opharness_import_hook


def environment(settings: SimSettings) -> dict[str, str]:
    """The variables that make the simulator a child process's CANN."""
    home = toolkit_folder.toolkit()
    tool_folders = [str(tools.program(name).parent) for name in ("cmake", "ninja")]
    return {
        **settings.variables(),
        "ASCEND_HOME_PATH": str(home),
        "ASCEND_TOOLKIT_HOME": str(home),
        "ASCEND_CANN_PACKAGE_PATH": str(home),
        "ASCEND_OPP_PATH": str(home / "opp"),
        "SOC_VERSION": settings.chip,
        "OPHARNESS_PYTHON": sys.executable,
        "LD_LIBRARY_PATH": _joined(str(home / "lib64"), *_entries("LD_LIBRARY_PATH")),
        "LIBRARY_PATH": _joined(str(home / "lib64"), *_entries("LIBRARY_PATH")),
        "PYTHONPATH": _joined(str(Path(__file__).with_name("startup")), *_entries("PYTHONPATH")),
        "CMAKE_PREFIX_PATH": _joined(str(home / "lib64/cmake"), *_entries("CMAKE_PREFIX_PATH")),
        "PATH": _joined(str(home / "bin"), *_entries("PATH"), *tool_folders),
    }


def activate(settings: SimSettings) -> None:
    """Makes the simulator the CANN of this process and its children. Opens no device.

    Call it before torch_npu is imported, which `import torch` does too.
    """
    if "torch_npu" in sys.modules:
        if opharness_import_hook.is_installed() and SimSettings.from_environment() == settings:
            return
        raise UserError("The simulator must be activated before torch and torch_npu are imported.")
    variables = environment(settings)
    os.environ.update(variables)
    sys.path.append(str(Path(__file__).with_name("startup")))  # some children inherit it instead
    # The loader has read LD_LIBRARY_PATH already, but it finds what is loaded by its soname.
    for name in (*toolkit_folder.COMPILED, *toolkit_folder.EMPTY):
        ctypes.CDLL(f"{variables['ASCEND_HOME_PATH']}/lib64/lib{name}.so", ctypes.RTLD_GLOBAL)
    opharness_import_hook.install()


def _entries(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _joined(*entries: str) -> str:
    return os.pathsep.join(dict.fromkeys(entries))
