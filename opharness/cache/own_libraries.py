"""Compiles the small C++ libraries that opharness itself loads."""

import platform
import subprocess
import tempfile
from pathlib import Path

from opharness import cache
from opharness.cache import sealed, tools
from opharness.errors import UserError


def tracer_library() -> Path:
    # It is loaded into every program, so it must not bring the C++ library with it.
    flags = ("-O1", "-fno-exceptions", "-Wl,--as-needed", "-ldl")
    return compiled(Path(__file__).with_name("tracer.cpp"), *flags)


def compiled(source: Path, *flags: str) -> Path:
    key = cache.digest(source.read_bytes(), platform.machine(), *platform.libc_ver())
    library = cache.section("libraries") / f"{key}.so"
    if sealed.read(library) is None:
        with cache.locked(library), tempfile.TemporaryDirectory() as folder:
            if sealed.read(library) is None:
                sealed.write(library, _compile(source, Path(folder, library.name), flags))
    return library


def _compile(source: Path, output: Path, flags: tuple[str, ...]) -> bytes:
    command = [*tools.compiler(), "-std=c++17", "-shared", "-fPIC", str(source), *flags]
    done = subprocess.run([*command, "-o", str(output)], capture_output=True, errors="replace")
    if done.returncode != 0 or not output.exists():
        raise UserError(
            f"{command[0]} could not compile {source}. It needs C++17 (g++ 9 or newer) and "
            f"glibc; CXX chooses another compiler.\n\n{done.stderr[:4000]}"
        )
    return output.read_bytes()
