"""What CMake is told for each target."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import opharness
from opharness import simulator
from opharness.cache import tools
from opharness.errors import UserError
from opharness.machine import cann, torch_install
from opharness.machine.target import Target

_FLAG_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")


@dataclass(frozen=True)
class Configuration:
    generator: str
    definitions: dict[str, str]
    environment: dict[str, str]
    shared_headers: tuple[Path, ...]  # folders outside the project that count by their content
    identity: tuple[str, ...]  # two builds of a folder share a build tree if this is the same


def configuration(target: Target) -> Configuration:
    torch = torch_install.check_torch(target)
    headers = [Path(opharness.__file__).with_name("include")]
    versions = [torch.version, *tools.compiler()]  # their files can change in place
    environment = dict(os.environ)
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
            versions += [str(home.resolve()), cann.cann_version(home) or ""]
        versions.append(torch_npu.version)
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
    flags = [environment.get(name, "") for name in _FLAG_VARIABLES]
    identity = (generator, *map(str, definitions.items()), *flags, *versions)
    return Configuration(generator, definitions, environment, tuple(headers), identity)
