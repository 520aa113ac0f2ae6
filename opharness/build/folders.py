"""Builds a folder by its CMakeLists.txt or setup.py. The build tree is in the cache."""

import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import opharness
from opharness import cache
from opharness.build import cmake_steps, setup_steps, trees
from opharness.build.configuration import Configuration, configuration
from opharness.build.libraries import check_libraries
from opharness.build.load_order import load_order
from opharness.build.packages import StagedPackage, built_packages, stage_packages
from opharness.build.trees import Record
from opharness.cache import tools, tracing, variables
from opharness.cache.own_libraries import tracer_library
from opharness.cache.snapshot import Files, files_under
from opharness.cache.tracing import Trace
from opharness.child_lifetime import end_with_parent
from opharness.errors import UserError
from opharness.machine.target import Target

_FORMAT = "1"
_STEP = re.compile(r"\[ *(\d+)(?:/(\d+)|%)\]")  # ninja's "[3/9]", make's "[ 40%]"
_ERROR = re.compile(r"\berror\b[: ]|CMake Error|undefined reference|cannot find", re.IGNORECASE)
_LACK = re.compile(r"^(.+?): warning: (not simulated: .+)", re.MULTILINE)
_LINES_SHOWN = 20


@dataclass(frozen=True)
class Built:
    libraries: tuple[Path, ...]
    packages: tuple[StagedPackage, ...]
    sites: tuple[Path, ...]  # the folders that hold its Python modules
    tree: Path
    inputs: tuple[str, ...]  # all that the build read

    def loads(self) -> tuple[Path, ...]:
        """What to load, in order, so that all of the folder's ops are registered."""
        return (*self.libraries, *(one.init for one in self.packages if one.registers))


def build_file(folder: Path) -> Path | None:
    """The file that says how the folder is built. A package's own setup.py is just a module."""
    names = [cmake_steps.FILE, *[setup_steps.FILE] * (not (folder / "__init__.py").exists())]
    return next((folder / name for name in names if (folder / name).is_file()), None)


def build_folder(source: Path, target: Target, cmake: Mapping[str, str] | None = None) -> Built:
    """Builds in a fresh tree, unless nothing that the last build read has changed.

    `cmake` has the user's own CMake variables.
    """
    source = source.resolve()
    if not (file := build_file(source)):
        raise UserError(f"{source} has no CMakeLists.txt or setup.py. Name the folder with one.")
    config, uses_cmake = configuration(target, cmake or {}), file.name == cmake_steps.FILE
    builds = cache.section("builds")
    key = cache.digest(
        _FORMAT,
        str(file),
        str(tools.program("cmake")),
        config.generator,
        *map(str, config.definitions.items()),
    )
    with cache.locked(builds / key):
        tree, record = _Build(source, config, target, uses_cmake).current(cache.entry(builds, key))
        libraries = [*map(Path, record.libraries)]
        packages = (
            stage_packages(source, libraries, tree / "site")
            if uses_cmake
            else built_packages(setup_steps.site(tree))
        )
    if not libraries:
        raise UserError(
            f"{file} builds no shared library, so there is nothing to load. "
            "Make the library that registers the ops "
            + ("SHARED." if uses_cmake else "an extension.")
        )
    for library in libraries:
        check_libraries([library], target)
    sites = [one.init.parents[1] for one in packages] if uses_cmake else [setup_steps.site(tree)]
    return Built(tuple(libraries), tuple(packages), tuple(sites), tree, tuple(record.inputs))


@dataclass(frozen=True)
class _Build:
    source: Path
    config: Configuration
    target: Target
    uses_cmake: bool

    def current(self, home: Path) -> tuple[Path, Record]:
        files, reasons = Files(cache.section("objects")), []
        for tree in trees.existing(home):
            if record := Record.read(tree):
                reason = record.why_stale(self.config.environment, files)
                if reason is None:
                    trees.hold(tree)
                    return tree, record
                reasons.append(f", since {reason}")
        cache.prune(home.parent)
        cache.prune(cache.section("objects"))
        tree = trees.fresh(home)
        title = f"building {self.source.name} for {self.target}{''.join(reasons[:1])}"
        trees.hold(tree)
        try:
            with tools.progress(title) as progress:
                record = self._make(tree, progress)
            record.write(tree)
            _tell_lacks((tree / "build.log").read_text(encoding="utf-8"))
        except BaseException:
            trees.release(tree)
            raise
        return tree, record

    def _make(self, tree: Path, progress: tools.Progress) -> Record:
        tracer, environment = tracer_library(), self.config.environment
        steps = cmake_steps if self.uses_cmake else setup_steps
        launcher = self._write_launcher(tree, tracer)
        with tracing.trace(tracer, environment, tree) as trace:
            try:
                for command in steps.commands(
                    self.source, tree, launcher, self.config, trace.environment
                ):
                    self._run(command, tree, trace, progress)
            finally:
                accesses = trace.accesses()
                cmake_steps.forget_outside_settings(accesses.written, tree)
        files = Files(cache.section("objects"))
        inputs = accesses.snapshot(files, without=tree)
        libraries = [*map(str, load_order(steps.libraries(tree), accesses.stamps, self.config))]
        return Record(
            libraries,
            inputs,
            files.snapshot([*libraries, *files_under(tree)]),
            sorted(accesses.variables),
            variables.values(accesses.variables, environment),
            sorted(accesses.unwatched),
        )

    def _write_launcher(self, tree: Path, tracer: Path) -> Path:
        """A script, since CANN hands the launcher on to its inner projects as a single word."""
        code = (
            f"import sys; sys.path.append({str(Path(opharness.__file__).parent.parent)!r}); "
            "from opharness.cache.objects import main; main()"
        )
        python = (sys.executable, "-Xopharness-untraced", "-IS", "-c", code)
        roots = (tree, self.source, *self.config.shared_headers)
        command = shlex.join(map(str, (*python, cache.section("objects"), tracer, *roots)))
        launcher = tree / "opharness-launcher"
        launcher.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} -- "$@"\n'))
        launcher.chmod(0o755)
        return launcher

    def _run(self, command: list[str], tree: Path, trace: Trace, progress: tools.Progress) -> None:
        log = tree / "build.log"
        trace.expect(command[0])
        with (
            log.open("w", encoding="utf-8") as file,
            subprocess.Popen(
                command,
                cwd=self.source,
                env=trace.environment,
                pass_fds=[trees.hold(tree)],  # a compiler may outlive a build that is killed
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


def _tell_lacks(log: str) -> None:
    """One line for each file of which the simulator's compiler left something out."""
    by_file = {place.rpartition(":")[0]: (place, lack) for place, lack in _LACK.findall(log)[::-1]}
    for place, lack in sorted(by_file.values()):
        print(f"opharness: {place}: {lack}", file=sys.stderr)


def _end_with_parent() -> None:
    """So that killing opharness leaves no build running in a tree that is no longer locked."""
    end_with_parent(signal.SIGTERM)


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
    start = max(0, next((at - 5 for at in errors), len(lines) - _LINES_SHOWN))
    return textwrap.indent("\n".join(lines[start : start + _LINES_SHOWN]), "  ").strip("\n")
