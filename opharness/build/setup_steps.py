"""How a folder with only a setup.py is built."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from opharness.build.configuration import Configuration
from opharness.cache import tools

FILE = "setup.py"
_COMPILERS = ("bisheng", "c++", "g++", "gcc")
_WRAPPER = """#!/bin/sh
PATH={path}
case " $* " in *" -c "* | *" -shared "*) exec {launcher} {compiler} "$@";; esac
exec {compiler} "$@"
"""


def commands(
    source: Path, tree: Path, launcher: Path, config: Configuration, environment: dict[str, str]
) -> Iterator[list[str]]:
    """To be run in `environment`, which this adds to."""
    path = environment.get("PATH", os.defpath)
    environment["PATH"] = os.pathsep.join([str(_wrap_compilers(tree, launcher, path)), path])
    includes = (str(config.shared_headers[0]), environment.get("CPATH"))
    environment["CPATH"] = os.pathsep.join(filter(None, includes))
    environment["MAX_JOBS"] = str(tools.jobs())
    yield [
        *(sys.executable, str(source / FILE)),
        *("egg_info", "--egg-base", str(tree)),
        *("build", "--build-base", str(tree / "build"), "--build-lib", str(site(tree))),
    ]


def site(tree: Path) -> Path:
    """What installing the folder would put in site-packages."""
    return tree / "site"


def libraries(tree: Path) -> list[Path]:
    return sorted(site(tree).rglob("*.so"))


def _wrap_compilers(tree: Path, launcher: Path, path: str) -> Path:
    """A folder for PATH whose compilers use the object cache, as setup.py takes no launcher."""
    folder = tree / "compilers"
    folder.mkdir()
    for name in _COMPILERS:
        if compiler := shutil.which(name, path=path):
            words = {"path": path, "launcher": str(launcher), "compiler": compiler}
            script = _WRAPPER.format_map({key: shlex.quote(one) for key, one in words.items()})
            (folder / name).write_bytes(os.fsencode(script))
            (folder / name).chmod(0o755)
    return folder
