"""The checks that need no device."""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from opharness import simulator
from opharness.cache import tools
from opharness.doctor.diagnosis import Diagnosis, diagnose
from opharness.errors import UserError
from opharness.machine import cann, npu_smi, torch_install
from opharness.machine.target import Target

# Named one by one: the report gets pasted in public, and other variables may hold secrets.
_VARIABLES = re.compile(
    r"ASCEND_(HOME_PATH|OPP_PATH|RT_VISIBLE_DEVICES|LAUNCH_BLOCKING)|TASK_QUEUE_ENABLE|SOC_VERSION"
    r"|PYTORCH_NPU_ALLOC_CONF|INF_NAN_MODE_\w+|OPHARNESS_(CACHE|SIM_\w+)|CXX|CXXFLAGS"
)
_CXX17_PROGRAM = "#include <filesystem>\n#include <optional>\nint main() { std::optional one = 1; }"


def examine(target: Target, system: Path = Path("/")) -> Iterator[Diagnosis]:
    version = importlib.metadata.version("opharness")
    yield Diagnosis("opharness", "ok", f"{version}, on {target}")
    yield Diagnosis("system", "ok", platform.platform())
    yield Diagnosis("python", "ok", f"{platform.python_version()} in {sys.prefix}")
    chosen = [
        f"{name}={os.environ[name]}" for name in sorted(os.environ) if _VARIABLES.fullmatch(name)
    ]
    yield Diagnosis("variables", "ok", "\n".join(chosen) or "none set")
    basics = (diagnose("torch", lambda: _torch(target)), diagnose("compiler", _compiler))
    yield from basics
    yield diagnose("cmake", lambda: _first_line(str(tools.program("cmake")), "--version"))
    if target.kind == "npu":
        yield diagnose("driver", lambda: _driver(system))
        yield from _health()
        yield diagnose("CANN", lambda: _cann(system))
    elif all(one.status == "ok" for one in basics):
        yield diagnose("CANN", lambda: f"simulated, in {simulator.toolkit()}")


def _torch(target: Target) -> str:
    torch, torch_npu = torch_install.check_torch(target), torch_install.find_package("torch_npu")
    return f"{torch.version} with torch_npu {torch_npu and torch_npu.version}"


def _compiler() -> str:
    compiler = tools.compiler()
    name = _first_line(*compiler, "--version")
    trial = [*compiler, "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    if subprocess.run(trial, input=_CXX17_PROGRAM, capture_output=True, text=True).returncode:
        raise UserError(f"{name} cannot compile C++17. Install g++ 9 or newer, or set CXX.")
    return name


def _driver(system: Path) -> str:
    nodes = sorted(system.glob("dev/davinci[0-9]*"))
    if not nodes:
        raise UserError(
            "There is no /dev/davinciN. Install the Ascend driver, or give this container "
            "--device for /dev/davinciN, /dev/davinci_manager, /dev/devmm_svm and /dev/hisi_hdc. "
            "To work without a card, choose the device `sim`."
        )
    if not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        raise UserError(
            f"This user may not open {nodes[0]}. Join the group that owns it "
            f"(`sudo usermod -aG {nodes[0].stat().st_gid} $USER`), and log in again."
        )
    version = cann.driver_version(system) or "an unknown version"
    return f"{version}, with {' '.join(node.name for node in nodes)}"


def _health() -> Iterator[Diagnosis]:
    chips = npu_smi.chips()
    if not chips:
        mend = "Run it to see why. In a container, mount /usr/local/bin/npu-smi and the driver."
        yield Diagnosis("npu-smi", "warning", f"`npu-smi info` lists no chip. {mend}")
    elif all(chip.health == "OK" for chip in chips):
        yield Diagnosis("npu-smi", "ok", f"{len(chips)} × {chips[0].name}, all healthy")
    for chip in chips:
        if chip.health != "OK":
            yield Diagnosis(
                "npu-smi",
                "warning",
                f"NPU {chip.npu_id} chip {chip.chip_id} reports {chip.health}. See `npu-smi info "
                f"-t health -i {chip.npu_id} -c {chip.chip_id}`, and leave it out of "
                "ASCEND_RT_VISIBLE_DEVICES until it is mended.",
            )


def _cann(system: Path) -> str:
    home = cann.check_cann(system)
    version = cann.cann_version(home) or "an unknown version"
    return f"{version} in {home}, building for {cann.soc_version(home)}"


def _first_line(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode != 0:
        raise UserError(f"`{' '.join(command)}` fails: {done.stderr.strip()} Reinstall it.")
    return done.stdout.partition("\n")[0]
