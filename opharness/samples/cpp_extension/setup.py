"""Builds the extension with CMake: `pip wheel --no-build-isolation --no-deps .`"""

import os
import shutil
import subprocess
from pathlib import Path

import torch
import torch_npu
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent


def soc_version() -> str:
    """The chip to compile for: SOC_VERSION if it is set, else the one in this machine."""
    if chosen := os.environ.get("SOC_VERSION"):
        return chosen
    if not torch.npu.is_available():
        raise SystemExit("No NPU here to ask for its name: set SOC_VERSION, such as Ascend910B4")
    return torch.npu.get_device_name()


class CMakeBuild(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        """A plain shared library, not a Python module, so its name takes no ABI tag."""
        return str(Path(*fullname.split(".")).with_suffix(".so"))

    def build_extension(self, ext: Extension) -> None:
        settings = {
            "SOC_VERSION": soc_version(),
            "TORCH_PATH": Path(torch.__file__).parent,
            "TORCH_NPU_PATH": Path(torch_npu.__file__).parent,
            "GLIBCXX_USE_CXX11_ABI": int(torch.compiled_with_cxx11_abi()),
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": Path(self.get_ext_fullpath(ext.name))
            .resolve()
            .parent,
            "CMAKE_SKIP_RPATH": "ON",  # the wheel must not point into this machine's folders
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        shutil.rmtree(self.build_temp, ignore_errors=True)  # CANN cannot make one tree twice
        subprocess.run(["cmake", "-S", SOURCE, "-B", self.build_temp, *options], check=True)
        subprocess.run(["cmake", "--build", self.build_temp, "--parallel"], check=True)


setup(
    name="op_extension",
    version="0.1.0",
    description="Two sample Ascend C ops for torch_npu",
    packages=["op_extension"],
    ext_modules=[Extension("op_extension.lib.libop_extension", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
