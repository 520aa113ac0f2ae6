"""Builds a CMake folder. The build tree is in the cache, never in the folder."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from opharness import cache
from opharness.build.configuration import Configuration, configuration
from opharness.build.libraries import check_libraries
from opharness.build.packages import StagedPackage, stage_packages
from opharness.cache import objects, tools
from opharness.errors import UserError
from opharness.machine.target import Target

_SOURCE_NAME = re.compile(r"\.([ch](c|h|ce|pp|xx|uh?)?|asc|def|in[cl]?|[it]pp|cmake)$|^CMakeLists")
_STEP = re.compile(r"\[ *(\d+)(?:/(\d+)|%)\]")  # ninja's "[3/9]", make's "[ 40%]"
_ERROR = re.compile(r"\berror\b[: ]|CMake Error|undefined reference|cannot find", re.IGNORECASE)
_LINES_SHOWN = 20
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class Built:
    libraries: tuple[Path, ...]
    packages: tuple[StagedPackage, ...]

    def loads(self) -> tuple[Path, ...]:
        """What to load, in order, so that all of the folder's ops are registered."""
        return (*self.libraries, *(one.init for one in self.packages if one.registers))


def build_folder(source: Path, target: Target) -> Built:
    """Brings the folder's build up to date, which is quick and silent if it already is."""
    source = source.resolve()
    if not (source / "CMakeLists.txt").is_file():
        raise UserError(f"{source} has no CMakeLists.txt. Name the folder that holds it.")
    config = configuration(target)
    section = cache.section("builds")
    tree = section / cache.digest(str(source), *config.identity)
    with cache.locked(tree):
        if not tree.exists():
            cache.prune(section)
            cache.prune(cache.section("objects"))
        _Build(source, tree, config, target).update()
        libraries = _shared_libraries(tree)
        packages = stage_packages(source, libraries, tree / "site")
        cache.mark_used(tree)
    if not libraries:
        raise UserError(
            f"{source}/CMakeLists.txt builds no shared library, so there is nothing to load. "
            "Make the library that registers the ops SHARED."
        )
    for library in libraries:
        check_libraries([library], target)
    return Built(tuple(libraries), tuple(packages))


@dataclass(frozen=True)
class _Build:
    source: Path
    tree: Path
    config: Configuration
    target: Target

    def update(self) -> None:
        # The record exists only while the tree is sound: a step that is killed leaves none.
        record = self.tree / "sources.json"
        files = _source_files(self.source)
        known = json.loads(record.read_bytes()) if record.exists() else None
        if known is not None and _went_back_in_time(files, known, record.stat().st_mtime_ns):
            known = None
        if known == files and self._is_current():
            return
        record.unlink(missing_ok=True)
        with tools.progress(f"building {self.source.name} for {self.target}") as progress:
            if known is None:
                shutil.rmtree(self.tree, ignore_errors=True)
            if known is None or known.keys() != files.keys():  # the project may glob its sources
                self._run(self._configure_command(), progress)
            try:
                self._run(self._make_command(f"-j{tools.jobs()}"), progress)
            except UserError:
                objects.write_whole(record, json.dumps(files).encode())
                raise
        objects.write_whole(record, json.dumps(files).encode())

    def _is_current(self) -> bool:
        """Ninja knows of headers outside the folder too. Make can only tell by building."""
        if self.config.generator != "Ninja":
            return False
        dry_run = subprocess.run(self._make_command("-n"), capture_output=True)
        return b"no work to do" in dry_run.stdout

    def _make_command(self, option: str) -> list[str]:
        return [self.config.definitions["CMAKE_MAKE_PROGRAM"], "-C", str(self.tree), option]

    def _configure_command(self) -> list[str]:
        query = self.tree / ".cmake/api/v1/query/codemodel-v2"
        query.parent.mkdir(parents=True, exist_ok=True)
        query.touch()
        definitions = {
            **self.config.definitions,
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": str(self.tree / "lib"),
        }
        if self.target.kind != "npu":
            roots = (self.source, self.tree, *self.config.shared_headers)
            launcher = (sys.executable, "-IS", objects.__file__, cache.section("objects"), *roots)
            definitions["CMAKE_CXX_COMPILER_LAUNCHER"] = ";".join(map(str, (*launcher, "--")))
        return [
            str(tools.program("cmake")),
            *("-S", str(self.source), "-B", str(self.tree), "-G", self.config.generator),
            "--no-warn-unused-cli",
            *(f"-D{name}={value}" for name, value in definitions.items()),
        ]

    def _run(self, command: list[str], progress: tools.Progress) -> None:
        log = self.tree / "build.log"
        with (
            log.open("w", encoding="utf-8") as file,
            subprocess.Popen(
                command,
                env=self.config.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                preexec_fn=_end_with_parent,
            ) as process,
        ):
            for line in process.stdout or ():
                file.write(line)
                if step := _STEP.match(line):
                    progress(int(step[1]), int(step[2] or 100))
        if process.returncode != 0:
            raise UserError(
                f"{self.source} failed to build for {self.target}:\n\n"
                f"{_first_error(log.read_text(encoding='utf-8'))}\n\nThe whole log is in {log}"
            )


def _end_with_parent() -> None:
    """So that killing opharness leaves no build running in a tree that is no longer locked."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _source_files(source: Path) -> dict[str, list[int]]:
    """Each source's modification time, size and inode."""
    files = {}
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if Path(folder) != source and {"pyvenv.cfg", "CMakeCache.txt"} & {*names}:
            subfolders.clear()
            continue
        for name in filter(_SOURCE_NAME.search, names):
            with contextlib.suppress(OSError):  # a dangling link
                status = Path(folder, name).stat()
                files[f"{folder}/{name}"] = [status.st_mtime_ns, status.st_size, status.st_ino]
    return files


def _went_back_in_time(
    files: dict[str, list[int]], known: dict[str, list[int]], built_ns: int
) -> bool:
    """Whether a file changed but looks older than the build, as after `mv file.bak file`.

    Ninja and make would miss that, and the old code would be tested.
    """
    changed = (stamp for name, stamp in files.items() if known.get(name, stamp) != stamp)
    return any(modified_ns <= built_ns for modified_ns, *_ in changed)


def _first_error(log: str) -> str:
    """The compiler's or CMake's own words, without the build tool's long command lines."""
    lines = log.splitlines()
    failures = [at for at, line in enumerate(lines) if line.startswith("FAILED:")]
    commands = {*failures, *(at + 1 for at in failures)}
    lines = [
        line[:300]
        for at, line in enumerate(lines)
        if at not in commands
        and not _STEP.match(line)
        and not line.startswith(("--", "ninja: b", "ninja: E"))
    ]
    errors = (at for at, line in enumerate(lines) if _ERROR.search(line))
    start = max(0, next(errors, len(lines) - _LINES_SHOWN) - 5)
    return textwrap.indent("\n".join(lines[start : start + _LINES_SHOWN]), "  ").strip("\n")


def _shared_libraries(tree: Path) -> list[Path]:
    """The project's shared libraries, from CMake's file API. One that links another comes first."""
    reply = tree / ".cmake/api/v1/reply"
    index = json.loads(max(reply.glob("index-*.json")).read_bytes())
    model = json.loads((reply / index["reply"]["codemodel-v2"]["jsonFile"]).read_bytes())
    listed = model["configurations"][0]["targets"]
    targets = [json.loads((reply / one["jsonFile"]).read_bytes()) for one in listed]
    needed = {other["id"] for one in targets for other in one.get("dependencies", ())}
    paths = [
        tree / one["artifacts"][0]["path"]
        for one in sorted(targets, key=lambda one: one["id"] in needed)
        if one["type"] in ("SHARED_LIBRARY", "MODULE_LIBRARY")
    ]
    return [path for path in paths if path.exists()]  # some are not built by default
