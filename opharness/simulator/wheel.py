"""What the toolkit takes from the installed torch_npu, since both vary between its releases."""

import importlib.util
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError

_CANN_SYMBOL = re.compile(r" U ((?:acl|rt[A-Z]|Hccl|Msprof|_ZN2ge)\w+)$", re.MULTILINE)
_NOT_CODE = re.compile(
    r'/\*.*?\*/|//[^\n]*|"[^"\n]*"|^[ \t]*#(?:\\\r?\n|[^\n])*', re.DOTALL | re.MULTILINE
)
_DECLARATION = re.compile(r"\b(?!return\b)(\w+[\s*]+)(acl\w+)\s*\((?!\s*\*)[^;{}]*\)\s*;")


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

    def stubs(self) -> str:
        """C++ that defines every CANN function, for the runtime's own definitions to override."""
        returns_status, linked = self._declared_functions(), self._cann_symbols()
        lines = (
            f"{'LINKED' if name in linked else 'DECLARED'}"
            f"({name}, {'lack' if returns_status.get(name, True) else 'throw_lack'})"
            for name in sorted({*returns_status, *linked})
        )
        return "\n".join(['#include "missing.h"', *lines, ""])

    def _declared_functions(self) -> dict[str, bool]:
        headers = (path.read_text("latin-1") for path in self.cann_headers.glob("acl/**/*.h"))
        found = (one for text in headers for one in _DECLARATION.findall(_NOT_CODE.sub("", text)))
        return {name: returned.strip() == "aclError" for returned, name in found}

    def _cann_symbols(self) -> set[str]:
        """The functions that must exist for torch_npu to load, though it calls few of them."""
        libraries = [*self.folder.glob("lib/lib*npu*.so"), *self.folder.glob("_C*.so")]
        try:
            listing = subprocess.check_output(["nm", "-Du", *libraries], text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UserError(
                f"`nm` could not read the libraries in {self.folder}: {error}. "
                "Install binutils, or reinstall torch_npu."
            ) from None
        return set(_CANN_SYMBOL.findall(listing))
