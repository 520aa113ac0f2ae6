"""How a folder with a CMakeLists.txt is built."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from opharness.build.configuration import Configuration
from opharness.cache import tools

FILE = "CMakeLists.txt"


def commands(
    source: Path, tree: Path, launcher: Path, config: Configuration, environment: dict[str, str]
) -> Iterator[list[str]]:
    """Each is run before the next is asked for, in `environment`, which this adds to."""
    query = tree / ".cmake/api/v1/query/codemodel-v2"
    query.parent.mkdir(parents=True)
    query.touch()
    definitions = {
        **{f"CMAKE_{one}_COMPILER_LAUNCHER": str(launcher) for one in ("C", "CXX", "ASC")},
        **config.definitions,
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": str(tree / "lib"),
        "OPHARNESS_LAUNCHER": str(launcher),
    }
    yield [
        str(tools.program("cmake")),
        *("-S", str(source), "-B", str(tree), "-G", config.generator),
        "--no-warn-unused-cli",
        *(f"-D{name}={value}" for name, value in definitions.items()),
    ]
    environment.update(_outdate_outside_outputs(tree))
    yield [config.definitions["CMAKE_MAKE_PROGRAM"], "-C", str(tree), f"-j{tools.jobs()}"]


def libraries(tree: Path) -> list[Path]:
    """From CMake's file API."""
    reply = tree / ".cmake/api/v1/reply"
    index = json.loads(max(reply.glob("index-*.json")).read_bytes())
    model = json.loads((reply / index["reply"]["codemodel-v2"]["jsonFile"]).read_bytes())
    listed = model["configurations"][0]["targets"]
    targets = [json.loads((reply / one["jsonFile"]).read_bytes()) for one in listed]
    paths = [
        tree / one["artifacts"][0]["path"]
        for one in targets
        if one["type"] in ("SHARED_LIBRARY", "MODULE_LIBRARY")
    ]
    return [path for path in paths if path.exists()]  # some are not built by default


def _outdate_outside_outputs(tree: Path) -> dict[str, str]:
    """Variables that have make generate anew what an earlier build wrote outside its tree.

    Such a file may look newer than its sources. Ninja needs no telling, and has no such list.
    """
    rules, makefile = tree / "CMakeFiles/CMakeRuleHashes.txt", "CMakeFiles/opharness.make"
    outputs = re.findall(rb"(?m)^\w+ (/.*)", rules.read_bytes()) if rules.exists() else []
    names = (re.sub(rb"[ #:=]", rb"\\\g<0>", output).replace(b"$", b"$$") for output in outputs)
    (tree / makefile).write_bytes(
        b"".join(b"%s: %s\n" % (name, makefile.encode()) for name in names)
    )
    return {"MAKEFILES": makefile} if outputs else {}


def forget_outside_settings(written: Iterable[str], tree: Path) -> None:
    """A sub-build in the user's folder would keep the old default of an `option()`."""
    for path in map(Path, written):
        if path.name == "CMakeCache.txt" and not path.is_relative_to(tree):
            path.unlink(missing_ok=True)
