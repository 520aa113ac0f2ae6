"""The real Ascend software on this machine, found without opening a device."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from opharness.errors import UserError
from opharness.machine import npu_smi
from opharness.simulator import is_toolkit

_HOME_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")
_USUAL_HOMES = ("Ascend/cann", "Ascend/ascend-toolkit/latest")
_VERSION = r"(?i)^version=(\S+)"
_DRIVER_SIGNS = ("dev/davinci*", "usr/local/Ascend/driver", "etc/ascend_install.info")

# In a process of its own, since a damaged CANN may crash or hang whoever loads it.
_ASK_RUNTIME = """
import ctypes, sys
ask = ctypes.CDLL(sys.argv[1]).aclrtGetSocName
ask.restype = ctypes.c_char_p
print((ask() or b"").decode())
"""


def has_ascend(system: Path = Path("/")) -> bool:
    """Whether there is any sign of a driver or a real CANN, working or not."""
    smi = shutil.which("npu-smi")
    return bool(
        any(path for sign in _DRIVER_SIGNS for path in system.glob(sign))
        or (smi and not is_toolkit(Path(smi).parents[1]))
        or _candidates(system)
    )


def under_simulator() -> bool:
    """Whether this process was started by `opharness sim`, or has activated the simulator."""
    home = os.environ.get("ASCEND_HOME_PATH")
    return home is not None and is_toolkit(Path(home))


def find_cann(system: Path = Path("/")) -> Path:
    """The real CANN toolkit: the one that the environment names, else one in a usual place."""
    candidates = _candidates(system)
    if not candidates:
        raise UserError(
            "No CANN toolkit was found. Install it and run `source <its folder>/set_env.sh`, "
            "or choose the simulator with the device `sim`."
        )
    if not (candidates[0] / "lib64/libascendcl.so").exists():
        raise UserError(
            f"{candidates[0]} is not a whole CANN toolkit: it has no lib64/libascendcl.so. "
            "Reinstall it, or source the set_env.sh of another."
        )
    return candidates[0]


def check_cann(system: Path = Path("/")) -> Path:
    """The CANN that torch_npu will load here. Raises unless it is a real one and is set up."""
    if under_simulator():
        raise UserError(
            "A card was asked for under `opharness sim`, where CANN is the simulator. "
            "Run the command without `opharness sim`."
        )
    home = find_cann(system)
    for variable in ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH"):
        if not os.environ.get(variable):
            scripts = (home / "set_env.sh", home.parent / "set_env.sh")
            script = next(filter(Path.exists, scripts), scripts[0])
            raise UserError(f"CANN is in {home}, but {variable} is not set. Run `source {script}`.")
    return home


def cann_version(home: Path) -> str | None:
    record = home / f"{platform.machine()}-linux/ascend_toolkit_install.info"
    return first_match(_VERSION, record, home / "runtime/version.info")


def driver_version(system: Path = Path("/")) -> str | None:
    return first_match(_VERSION, system / "usr/local/Ascend/driver/version.info")


def soc_version(home: Path) -> str:
    """The chip to compile for: SOC_VERSION, else what the runtime says, else npu-smi."""
    chip = os.environ.get("SOC_VERSION") or _ask_runtime(home) or npu_smi.soc_version()
    if not chip:
        raise UserError(
            "Neither CANN's runtime nor npu-smi names a chip to compile for. Set SOC_VERSION, "
            "such as Ascend910B4, or run `opharness doctor` if this machine should have a card."
        )
    return chip


def first_match(pattern: str, *files: Path) -> str | None:
    """The pattern's group, from the first of the files that can be read and has it."""
    texts = (file.read_text("utf-8", "replace") for file in files if os.access(file, os.R_OK))
    found = re.search(pattern, "\n".join(texts), re.MULTILINE)
    return found[1] if found else None


def _candidates(system: Path) -> list[Path]:
    named = [Path(value) for name in _HOME_VARIABLES if (value := os.environ.get(name))]
    folders = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    linked = [folder.parent for folder in folders if _exists(folder / "libascendcl.so")]
    prefixes = (system / "usr/local", Path("~").expanduser())
    usual = [prefix / home for prefix in prefixes for home in _USUAL_HOMES]
    return [home for home in (*named, *linked, *filter(_exists, usual)) if not is_toolkit(home)]


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # unlike Path.exists, false in a folder that we cannot enter


def _ask_runtime(home: Path) -> str | None:
    library = str(home / "lib64/libascendcl.so")
    answer = npu_smi.output_of(sys.executable, "-I", "-S", "-c", _ASK_RUNTIME, library)
    found = re.search(r"^Ascend\w[\w-]*$", answer, re.MULTILINE)  # CANN may log to stdout too
    return found[0] if found else None
