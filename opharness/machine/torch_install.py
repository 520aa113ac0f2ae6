"""The installed torch and torch_npu, read from their files: a bad pair aborts when imported."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError
from opharness.machine.target import Target

_TESTED = "2.13.0"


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
    def series(self) -> list[str]:
        return self.release.split(".")[:2]


def find_package(name: str) -> Package | None:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent
    return Package(folder, _version_field(folder, "__version__") or "unknown")


def check_torch(target: Target) -> Package:
    """Raises unless torch, and torch_npu where it is needed, can serve the target. Gives torch."""
    torch, torch_npu = find_package("torch"), find_package("torch_npu")
    if torch is None:
        mend = install_command(torch_npu.release if torch_npu else _TESTED)
        raise UserError(
            f"torch is not installed. For an NPU or the simulator, run:\n{mend}"
            if target.uses_cann
            else "torch is not installed. Install it with `pip install torch`."
        )
    gpu_build = _version_field(torch.folder, "cuda") or _version_field(torch.folder, "hip")
    if target.kind == "cuda" and not gpu_build:
        raise UserError(f"torch {torch.version} has no CUDA support. Install a CUDA build of it.")
    if not target.uses_cann:
        return torch
    if gpu_build:
        raise UserError(
            f"torch {torch.version} in {torch.folder} is a CUDA build, beside which torch_npu "
            f"cannot run. Replace it with the CPU build:\n{install_command(torch.release)}"
        )
    if torch_npu is None:
        raise UserError(
            f"torch_npu is not installed, and {target} needs it. "
            f"Run `pip install 'torch_npu=={torch.release}.*'`."
        )
    if torch_npu.series != torch.series:
        raise UserError(
            f"torch_npu {torch_npu.version} needs torch {torch_npu.release}, but torch "
            f"{torch.version} is installed. Run:\n{install_command(torch_npu.release)}"
        )
    return torch


def uses_cxx11_abi(torch: Package) -> bool:
    """torch.compiled_with_cxx11_abi(). Releases that no longer say use the new ABI."""
    config = torch.folder / "share/cmake/Torch/TorchConfig.cmake"
    return not (config.exists() and b"_GLIBCXX_USE_CXX11_ABI=0" in config.read_bytes())


def install_command(release: str) -> str:
    return (
        f"  pip install 'torch=={release}+cpu' --index-url https://download.pytorch.org/whl/cpu\n"
        f"  pip install 'torch_npu=={release}.*'"
    )


def _version_field(folder: Path, name: str) -> str | None:
    file = folder / "version.py"
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    found = re.search(rf"""^{name}\b[^=\n]*= *['"]([^'"]+)""", text, re.MULTILINE)
    return found[1] if found else None
