"""What a build is told for each target."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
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
# Where CANN's releases keep `bisheng`, and what `find_package(ASC)` looks for.
_COMPILER_FOLDERS = ("bin", "compiler/ccec_compiler/bin")
_CMAKE_FOLDERS = ("lib64/cmake", "compiler/tikcpp/ascendc_kernel_cmake")


@dataclass(frozen=True)
class Configuration:
    generator: str
    definitions: dict[str, str]
    environment: dict[str, str]
    shared_headers: tuple[Path, ...]  # folders outside the project that may move


def configuration(target: Target, own_definitions: Mapping[str, str]) -> Configuration:
    torch = torch_install.check_torch(target)
    headers = [Path(opharness.__file__).with_name("include")]
    environment = variables.for_build(os.environ) | _ALWAYS_SET
    compiler, *options = tools.compiler()
    if environment.get("CXX") and not Path(compiler).is_absolute():  # CMake runs in another folder
        environment["CXX"] = " ".join([str(Path(compiler).absolute()), *options])
    prefixes = [str(torch.folder / "share/cmake")]
    definitions = {
        "TORCH_PATH": str(torch.folder),
        "GLIBCXX_USE_CXX11_ABI": str(int(torch_install.uses_cxx11_abi(torch))),
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_DEBUG": "-g1",  # enough for a backtrace; all of ATen's types are slow
        **{f"CMAKE_{one}_STANDARD_INCLUDE_DIRECTORIES": str(headers[0]) for one in ("CXX", "ASC")},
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
            folders = [environment.get("PATH", os.defpath), *_existing(home, _COMPILER_FOLDERS)]
            environment["PATH"] = os.pathsep.join(folders)
        prefixes += _existing(home, _CMAKE_FOLDERS)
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
    definitions |= own_definitions
    prefixes = [own_definitions.get("CMAKE_PREFIX_PATH", ""), *prefixes]
    definitions["CMAKE_PREFIX_PATH"] = ";".join(filter(None, prefixes))
    return Configuration(generator, definitions, environment, tuple(headers))


def _existing(home: Path, folders: tuple[str, ...]) -> list[str]:
    return [str(home / folder) for folder in folders if (home / folder).is_dir()]
