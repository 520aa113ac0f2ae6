"""Which cases a run has, and which machine runs each."""

import contextlib
import dataclasses
import functools
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from opharness.errors import UserError
from opharness.history.store.digest import qualified
from opharness.history.store.records import threshold_name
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
        self._made: dict[str, tuple[Suite, Iterable[Case]]] = {}  # by the suite's path
        self._guessed: dict[str, Suite | None] = {}
        self._unreadable = False
        for path in project.suite_paths:
            try:
                self._files_by_op[project.read(path).op].append(path)
            except UserError:  # reported where that suite is collected
                self._unreadable = True

    def cases(self, suite: Suite, path: Path | None = None) -> dict[str, Case]:
        """By the name of their pytest item. `path` is the suite's file, if it has one."""
        cases = all_cases(suite, self._project.options.sweep)
        self._made[suite.path] = suite, cases
        if path is None:
            self._without_files[suite.path] = suite
        if path is None or path == self._main_file(path):
            return {case.id: case for case in cases}
        # Two suites of one op may use one id for different calls, which must not share a series.
        return {case.id: dataclasses.replace(case, id=f"{path.stem}/{case.id}") for case in cases}

    def inferred(self, op: OpInfo) -> Suite | None:
        if op.name not in self._guessed:
            self._guessed[op.name] = self._project.inferred(op)
        return self._guessed[op.name]

    def manifest(
        self, cases: Mapping[str, tuple[Suite, Case]], wanted: Callable[[Suite, Case], bool]
    ) -> Manifest:
        """A run is whole if it has every `wanted` case, however it came by them."""
        planned = {key: Planned.of(*one) for key, one in cases.items()}
        counts = Counter(source for source, _ in {(p.source, p.case) for p in planned.values()})
        whole = {
            source: suite.op.name
            for source, (suite, made) in self._made.items()
            if counts[source] == sum(wanted(suite, case) for case in made)
        }
        sources = [
            [self._project.read(path).path for path in paths]
            for paths in self._files_by_op.values()
        ]
        done = [own for own in sources if whole.keys() >= set(own)]
        whole_ops = {whole[own[0]] for own in done}
        whole_ops |= {op for source, op in whole.items() if source in self._without_files}
        ops, uncovered = {one.op for one in planned.values()}, []
        # A run of some suites loads no other's extension, so it cannot know what else exists.
        every_op = not self._unreadable and all(self._made.keys() >= set(own) for own in sources)
        if every_op:
            ops |= {op.name for op in self._discovered} | self._covered
        partial = not every_op or len(done) < len(sources)
        if not partial:
            bare = (op for op in self.ops_without_suites() if op.name not in whole_ops)
            uncovered = [op.name for op in bare if self._is_uncovered(op)]
            ran = {one.op for one in planned.values() if not one.inferred}
            partial = not ops <= {*whole_ops, *uncovered, *ran}
        return Manifest(
            device=self._project.info,
            cases=planned,
            thresholds=_thresholds(cases.values()),
            ops=sorted(ops),
            every_op=every_op,
            partial=partial,
            whole_ops=sorted(whole_ops) if partial else [],
            uncovered=[] if partial else uncovered,
        )

    def find(self, planned: Planned) -> tuple[Suite, Case]:
        """A case that was planned by another process, or for another build."""
        project = self._project
        suite, path = self._without_files.get(planned.source), None
        if suite is None and planned.inferred:
            project.discover()  # which loads what the other suites name
            suite = self.inferred(project.describe(planned.op))
        elif suite is None:
            suite = project.suite(path := Path(os.path.normpath(project.root / planned.source)))
        cases = {case.id: case for case in self.cases(suite, path).values()} if suite else {}
        if suite and planned.case in cases:
            return suite, cases[planned.case]
        raise UserError(f"{project.root} has no case {planned.case} of {planned.op}.")

    def every_benchmark(self) -> list[tuple[Suite, Case]]:
        suites = ((self._project.suite(path), path) for path in self._project.suite_paths)
        made = (
            (suite, case) for suite, path in suites for case in self.cases(suite, path).values()
        )
        return [one for one in made if one[1].kind == "benchmark"]

    def case_of(self, op: str, case: str) -> tuple[Suite, Case]:
        """One that a stored result names."""
        project = self._project
        names = (name for name in self._files_by_op if may_name(name, op))
        paths = [path for name in names for path in self._files_by_op[name]]
        sources = [
            (project.read(one).path, False) for one in paths if project.suite(one).op.name == op
        ]
        for source, inferred in sources or [("", True)]:
            with contextlib.suppress(UserError):  # it may be another suite's
                return self.find(Planned(op, case, "correctness", "", None, source, inferred))
        raise UserError(f"{project.root} has no case {case} of {op}.")

    def ops_without_suites(self) -> list[OpInfo]:
        if self._unreadable:  # that file may be their suite
            return []
        return [op for op in self._discovered if op.name not in self._covered]

    def _is_uncovered(self, op: OpInfo) -> bool:
        try:
            return self.inferred(op) is None
        except UserError:  # reported where that op is collected
            return False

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

    def _main_file(self, path: Path) -> Path:
        op = self._project.read(path).op
        return main_file(op, self._files_by_op.get(op) or [path])


def may_name(written: str, op: str) -> bool:
    """A suite may leave out its op's overload."""
    return f"{op}.".startswith(f"{qualified(written)}.")


def main_file(op: str, files: Iterable[Path]) -> Path:
    """Of an op's suites, the one that is named after it, else the one with the shortest name."""
    return min(files, key=lambda file: (not op.endswith(f":{file.stem}"), len(file.stem)))


def _thresholds(cases: Iterable[tuple[Suite, Case]]) -> dict[str, float]:
    found: dict[str, float] = {}
    for suite, case in cases:
        op, own = suite.op.name, suite.timing.threshold
        if found.setdefault(op, own) != own and case.kind == "benchmark":
            found[f"{op} {case.id}"] = own
        for metric, own in suite.timing.thresholds if case.kind == "benchmark" else ():
            found[f"{threshold_name(op, metric)} {case.id}"] = own
    return found


def shard_of(op: str, case: Case, count: int) -> int:
    """From 1. A case's blockDims stay together, to share a reference and be compared."""
    return zlib.crc32(f"{op} {case.dtype} {case.sizes} {case.check}".encode()) % count + 1
