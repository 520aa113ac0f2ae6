"""The installed torch and torch_npu, read from their files: a bad pair aborts when imported."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError
from opharness.machine.cann import first_match
from opharness.machine.target import Target

_TESTED = "2.13.0"
_OLDEST = "2.5.1"  # of torch_npu, and of torch on any device


@dataclass(frozen=True)
class Package:
    folder: Path
    version: str

    @property
    def release(self) -> str:
        """2.7.1, for 2.7.1+cpu and 2.7.1.post2 alike."""
        found = re.match(r"\d+(\.\d+){0,2}", self.version)
        return found[0] if found else self.version

    @property
    def too_old(self) -> bool:
        """2.5.1rc1 is older than 2.5.1. A version that cannot be read is let through."""
        ours, oldest = ([*map(int, re.findall(r"\d+", one))] for one in (self.release, _OLDEST))
        early = re.match(r"[\d.]+(a|b|rc|dev)", self.version) is not None
        return bool(ours) and (ours < oldest or (ours == oldest and early))


def find_package(name: str) -> Package | None:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent
    return Package(folder, _version_field(folder, "__version__") or "unknown")


def check_torch(target: Target) -> Package:
    """Raises unless torch, and torch_npu where it is needed, can serve the target. Gives torch."""
    torch, torch_npu = find_package("torch"), find_package("torch_npu")
    too_old = f"is too old: opharness needs {_OLDEST} or newer"
    if target.uses_cann and torch_npu and torch_npu.too_old:
        raise UserError(
            f"torch_npu {torch_npu.version} {too_old}. Install the newest that your CANN "
            f"supports, or at least:\n{_install_command(_OLDEST)}"
        )
    if torch is None or torch.too_old:
        problem = f"torch {torch.version} {too_old}" if torch else "torch is not installed"
        if not target.uses_cann:
            raise UserError(f"{problem}. Run `pip install 'torch>={_OLDEST}'`.")
        mend = _install_command(torch_npu.release if torch_npu else _TESTED)
        raise UserError(f"{problem}. For an NPU or the simulator, run:\n{mend}")
    gpu_build = _version_field(torch.folder, "cuda") or _version_field(torch.folder, "hip")
    if target.kind == "cuda" and not gpu_build:
        raise UserError(f"torch {torch.version} has no CUDA support. Install a CUDA build of it.")
    if not target.uses_cann:
        return torch
    if gpu_build:
        raise UserError(
            f"torch {torch.version} in {torch.folder} is a CUDA build, beside which torch_npu "
            f"cannot run. Replace it with the CPU build:\n{_install_command(torch.release)}"
        )
    if torch_npu is None:
        raise UserError(
            f"torch_npu is not installed, and {target} needs it. "
            f"Run `pip install 'torch_npu=={torch.release}.*'`."
        )
    if torch_npu.release.split(".")[:2] != torch.release.split(".")[:2]:
        raise UserError(
            f"torch_npu {torch_npu.version} needs torch {torch_npu.release}, but torch "
            f"{torch.version} is installed. Run:\n{_install_command(torch_npu.release)}"
        )
    return torch


def uses_cxx11_abi(torch: Package) -> bool:
    """torch.compiled_with_cxx11_abi(). 2.5.1 has the old ABI; a torch that is silent, the new."""
    config = torch.folder / "share/cmake/Torch/TorchConfig.cmake"
    return not (config.exists() and b"_GLIBCXX_USE_CXX11_ABI=0" in config.read_bytes())


def _install_command(release: str) -> str:
    return (
        f"  pip install 'torch=={release}+cpu' --index-url https://download.pytorch.org/whl/cpu\n"
        f"  pip install 'torch_npu=={release}.*'"
    )


def _version_field(folder: Path, name: str) -> str | None:
    return first_match(rf"""^{name}\b[^=\n]*= *['"]([^'"]+)""", folder / "version.py")
