"""What CMake is told for each target."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import opharness
from opharness import simulator
from opharness.cache import tools, variables
from opharness.errors import UserError
from opharness.machine import cann, torch_install
from opharness.machine.target import Target

_ALWAYS_SET = {
    "PYTHONDONTWRITEBYTECODE": "1",  # bytecode hides an edit that keeps a script's size and time
    "CMAKE_CONFIG_DIR": "/nonexistent",  # or CMake reads HOME, for queries meant for an editor
    "CCACHE_NODIRECT": "1",  # in its direct mode, ccache misses a header that shadows another
}


@dataclass(frozen=True)
class Configuration:
    generator: str
    definitions: dict[str, str]
    environment: dict[str, str]
    shared_headers: tuple[Path, ...]  # folders outside the project that may move


def configuration(target: Target) -> Configuration:
    torch = torch_install.check_torch(target)
    headers = [Path(opharness.__file__).with_name("include")]
    environment = variables.for_build(os.environ) | _ALWAYS_SET
    compiler, *options = tools.compiler()
    if environment.get("CXX") and not Path(compiler).is_absolute():  # CMake runs in another folder
        environment["CXX"] = " ".join([str(Path(compiler).absolute()), *options])
    definitions = {
        "TORCH_PATH": str(torch.folder),
        "GLIBCXX_USE_CXX11_ABI": str(int(torch_install.uses_cxx11_abi(torch))),
        "CMAKE_PREFIX_PATH": str(torch.folder / "share/cmake"),
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_DEBUG": "-g1",  # enough for a backtrace; all of ATen's types are slow
        "CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES": str(headers[0]),
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # or CMake 4 refuses older projects
        **{f"{name}_EXECUTABLE": sys.executable for name in ("Python", "Python3", "PYTHON")},
    }
    if target.uses_cann and (torch_npu := torch_install.find_package("torch_npu")):
        if target.kind == "sim":
            environment |= simulator.environment(target.sim)
            home, chip = Path(environment["ASCEND_HOME_PATH"]), target.sim.chip
            headers.append(home)
            if flags := simulator.extra_flags():
                environment["CXXFLAGS"] = f"{environment.get('CXXFLAGS', '')} {shlex.join(flags)}"
        else:
            home = cann.check_cann() if cann.under_simulator() else cann.find_cann()
            chip = cann.soc_version(home)
            environment["ASCEND_HOME_PATH"] = str(home)
        definitions |= {
            "TORCH_NPU_PATH": str(torch_npu.folder),
            "SOC_VERSION": chip,
            "ASCEND_CANN_PACKAGE_PATH": str(home),
            "ASCEND_HOME_PATH": str(home),
        }
    # CANN's own ascendc.cmake is known to work only with make.
    generator = "Unix Makefiles" if target.kind == "npu" else "Ninja"
    make = shutil.which("make") if target.kind == "npu" else tools.program("ninja")
    if make is None:
        raise UserError("Building for a card needs `make`, which is not on PATH. Install it.")
    definitions["CMAKE_MAKE_PROGRAM"] = str(make)
    return Configuration(generator, definitions, environment, tuple(headers))
