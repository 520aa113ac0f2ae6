"""What the toolkit takes from the installed torch_npu, since both vary between its releases."""

import importlib.util
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError

_CANN_SYMBOL = re.compile(r" U ((?:acl|rt[A-Z]|Hccl|Msprof|_ZN2ge)\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class TorchNpu:
    folder: Path

    @classmethod
    def find(cls) -> "TorchNpu":
        spec = importlib.util.find_spec("torch_npu")
        if spec is None or spec.origin is None:
            raise UserError(
                "The simulator runs under torch_npu, which is not installed. "
                "Install the CPU build of torch, then the torch_npu of the same version."
            )
        return cls(Path(spec.origin).parent)

    @property
    def cann_headers(self) -> Path:
        """Its copy of part of CANN's include/, which its own headers expect to find in CANN."""
        return self.folder / "include/third_party/acl/inc"

    def identity(self) -> bytes:
        return (self.folder / "version.py").read_bytes()

    def cann_symbols(self) -> list[str]:
        """The functions that must exist for torch_npu to load, though it calls few of them."""
        libraries = [*self.folder.glob("lib/lib*npu*.so"), *self.folder.glob("_C*.so")]
        try:
            listing = subprocess.check_output(["nm", "-Du", *libraries], text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UserError(
                f"`nm` could not read the libraries in {self.folder}: {error}. "
                "Install binutils, or reinstall torch_npu."
            ) from None
        return sorted(set(_CANN_SYMBOL.findall(listing)))
