"""Compiles tracer.cpp."""

import platform
import subprocess
import tempfile
from pathlib import Path

from opharness import cache
from opharness.cache import sealed, tools
from opharness.errors import UserError

_SOURCE = Path(__file__).with_name("tracer.cpp")
# It is loaded into every program, so it must not bring the C++ library with it.
_FLAGS = ("-std=c++17", "-O1", "-shared", "-fPIC", "-fno-exceptions", "-Wl,--as-needed")


def tracer_library() -> Path:
    key = cache.digest(_SOURCE.read_bytes(), platform.machine(), *platform.libc_ver())
    library = cache.section("tracers") / f"{key}.so"
    if sealed.read(library) is None:
        with cache.locked(library), tempfile.TemporaryDirectory() as folder:
            if sealed.read(library) is None:
                sealed.write(library, _compile(Path(folder, library.name)))
    return library


def _compile(output: Path) -> bytes:
    command = [*tools.compiler(), *_FLAGS, str(_SOURCE), "-o", str(output), "-ldl"]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode != 0 or not output.exists():
        raise UserError(
            f"{command[0]} could not compile {_SOURCE}. It needs C++17 (g++ 9 or newer) and "
            f"glibc; CXX chooses another compiler.\n\n{done.stderr[:4000]}"
        )
    return output.read_bytes()
