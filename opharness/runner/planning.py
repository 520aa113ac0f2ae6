"""Which cases a run has, and which machine runs each."""

import dataclasses
import functools
import os
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from opharness.errors import UserError
from opharness.ops.schema import OpInfo
from opharness.runner.manifest import Manifest, Planned
from opharness.runner.project import Project
from opharness.suite import Case, Suite
from opharness.suite.sweep.all_cases import all_cases


class Plan:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._files_by_op: dict[str, list[Path]] = defaultdict(list)
        self._without_files: dict[str, Suite] = {}
        self._unreadable = False
        for path in project.suite_paths:
            try:
                self._files_by_op[project.read(path).op].append(path)
            except UserError:  # reported where that suite is collected
                self._unreadable = True

    def cases(self, suite: Suite, path: Path | None = None) -> dict[str, Case]:
        """By the name of their pytest item. `path` is the suite's file, if it has one."""
        cases = all_cases(suite, self._project.options.sweep)
        if path is None:
            self._without_files[suite.path] = suite
        if path is None or path == self._main_file(self._project.read(path).op, path):
            return {case.id: case for case in cases}
        # Two suites of one op may use one id for different calls, which must not share a series.
        return {case.id: dataclasses.replace(case, id=f"{path.stem}/{case.id}") for case in cases}

    def manifest(
        self, cases: Mapping[str, tuple[Suite, Case]], every_op: bool, uncovered: Sequence[str] = ()
    ) -> Manifest:
        """A run of some suites loads no other's extension, so it cannot list `every_op`."""
        thresholds = {suite.op.name: suite.timing.threshold for suite, _ in cases.values()}
        found = {op.name for op in self._discovered} | self._covered if every_op else ()
        planned = {key: Planned.of(*one) for key, one in cases.items()}
        ops = sorted({*thresholds, *found})
        return Manifest(self._project.info, ops, list(uncovered), thresholds, planned)

    def find(self, planned: Planned) -> tuple[Suite, Case]:
        """A case that was planned by another process, or for another build."""
        project = self._project
        suite, path = self._without_files.get(planned.source), None
        if suite is None and planned.inferred:
            project.discover()  # which loads what the other suites name
            suite = project.inferred(project.describe(planned.op))
        elif suite is None:
            suite = project.suite(path := Path(os.path.normpath(project.root / planned.source)))
        cases = {case.id: case for case in self.cases(suite, path).values()} if suite else {}
        if suite and planned.case in cases:
            return suite, cases[planned.case]
        raise UserError(f"{project.root} has no case {planned.case} of {planned.op}.")

    def ops_without_suites(self) -> list[OpInfo]:
        if self._unreadable:  # that file may be their suite
            return []
        return [op for op in self._discovered if op.name not in self._covered]

    @functools.cached_property
    def _discovered(self) -> list[OpInfo]:
        return self._project.discover()

    @functools.cached_property
    def _covered(self) -> set[str]:
        names = set()
        for path, *_ in self._files_by_op.values():
            try:
                names.add(self._project.suite(path).op.name)
            except UserError:
                names.add(self._project.read(path).op)
        return names

    def _main_file(self, op: str, path: Path) -> Path:
        """The file named after the op, else the one with the shortest name."""
        files = self._files_by_op.get(op) or [path]
        return min(files, key=lambda file: (not op.endswith(f"::{file.stem}"), len(file.stem)))


def shard_of(op: str, case: Case, count: int) -> int:
    """From 1. A case's blockDims stay together, to share a reference and be compared."""
    return zlib.crc32(f"{op} {case.dtype} {case.sizes} {case.check}".encode()) % count + 1
