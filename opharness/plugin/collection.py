"""Suites, and ops that have none, as pytest collectors."""

import gc
import os
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from opharness.errors import UserError
from opharness.history.rules import uncovered_text
from opharness.ops.schema import OpInfo
from opharness.plugin.items import CaseItem
from opharness.plugin.state import MANIFEST, STATE, State
from opharness.runner.named_case import INFERRED
from opharness.runner.record import Terms
from opharness.suite import Case, Suite


class Collection:
    def __init__(self, state: State) -> None:
        self._state = state
        self._project = project = state.project
        # An op with no suite has no file of its own, so its cases hang on this one.
        anchors = [project.root / "pyproject.toml", *project.suite_paths]
        self._anchor = next(filter(Path.is_file, anchors), None)
        if not state.picks_suites:
            if self._anchor is None:
                raise UserError(
                    f"{project.root} has no suite in {project.settings.suites.name}/ and no "
                    "pyproject.toml. Run pytest in your project's folder, or start one with "
                    "`opharness init --sample`."
                )
            folder = project.settings.suites
            paths = [folder] if project.suite_paths else []
            paths += [] if self._anchor.is_relative_to(folder) else [self._anchor]
            state.config.args = [str(path) for path in paths]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        config = self._state.config
        if not config.pluginmanager.has_plugin("dsession"):  # workers collect
            try:
                self._project.start()
            except UserError as error:
                if hasattr(config, "workeroutput"):
                    config.workeroutput["opharness_error"] = str(error)
                raise pytest.UsageError(str(error)) from None
        gc.disable()  # it would walk the growing heap of items again and again
        try:
            return (yield)
        finally:
            gc.freeze()
            gc.enable()

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """A suite counts as covering its op, so it runs even from a folder named `build`."""
        if config.option.ignore or config.option.ignore_glob or not collection_path.is_dir():
            return None
        holds = (path.is_relative_to(collection_path) for path in self._project.suite_paths)
        return False if any(holds) else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        named = parent.session.isinitpath(file_path)
        in_folder = file_path.is_relative_to(self._project.settings.suites)
        if self._project.is_suite(file_path) and (named or in_folder):
            return SuiteCollector.at(file_path, parent)
        return None

    @pytest.hookimpl(specname="pytest_collect_file")
    def pytest_collect_inferred(
        self, file_path: Path, parent: pytest.Collector
    ) -> pytest.File | None:
        if file_path != self._anchor:
            return None
        asked = any(f"::{INFERRED}" in argument for argument in parent.config.args)
        if self._state.picks_suites and file_path.name != "pyproject.toml" and not asked:
            return None
        return OpsWithoutSuites.at(file_path, parent)

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        terms = self._state.run.terms
        if not (terms.only or terms.shard):
            return
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            (kept if _is_wanted(item, terms) else dropped).append(item)
        items[:] = kept
        config.hook.pytest_deselected(items=dropped)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.config.option.collectonly or (session.testsfailed and not session.items):
            return
        state, items = self._state, (one for one in session.items if isinstance(one, CaseItem))
        cases = {item.nodeid: (item.suite, item.case) for item in items}
        manifest = state.run.plan.manifest(cases, state.run.terms.wants)
        state.manifest = MANIFEST.dump_python(manifest, mode="json")
        if not session.items and hasattr(session.config, "workeroutput"):
            session.config.workeroutput["opharness_manifest"] = self._state.manifest


class _Collector(pytest.Collector):
    def collect(self) -> list[pytest.Item | pytest.Collector]:
        try:
            with self.config.stash[STATE].uncaptured():
                return list(self._children())
        except UserError as error:
            raise self.CollectError(str(error)) from None

    def _children(self) -> Iterator[pytest.Item | pytest.Collector]:
        raise NotImplementedError

    def _items(self, suite: Suite, cases: dict[str, Case]) -> Iterator[pytest.Item]:
        self.extra_keyword_matches.add(suite.op.name)
        for name, case in cases.items():
            yield CaseItem.from_parent(self, name=name, suite=suite, case=case)


class _FileCollector(_Collector, pytest.File):
    @classmethod
    def at(cls, path: Path, parent: pytest.Collector) -> pytest.File:
        # Outside its rootdir, pytest gives every file that it was named the same, empty node id.
        nodeid = os.path.relpath(path, parent.config.rootpath)
        return cls.from_parent(parent, path=path, nodeid=nodeid)


class SuiteCollector(_FileCollector):
    def _children(self) -> Iterator[pytest.Item]:
        state = self.config.stash[STATE]
        suite = state.project.suite(self.path)
        return self._items(suite, state.run.plan.cases(suite, self.path))


class OpsWithoutSuites(_FileCollector):
    def _children(self) -> Iterator[pytest.Collector]:
        for op in self.config.stash[STATE].run.plan.ops_without_suites():
            name = INFERRED + op.name.replace("::", ".")
            yield OpWithoutSuite.from_parent(self, name=name, op=op)


class OpWithoutSuite(_Collector):
    def __init__(self, *, op: OpInfo, **node: Any) -> None:
        super().__init__(**node)
        self._op = op

    def _children(self) -> Iterator[pytest.Item]:
        state = self.config.stash[STATE]
        if suite := state.run.plan.inferred(self._op):
            yield from self._items(suite, state.run.plan.cases(suite))
        elif self.config.option.opharness_strict:
            yield Uncovered.from_parent(self, name="uncovered", op=self._op.name)


class Uncovered(pytest.Item):
    def __init__(self, *, op: str, **node: Any) -> None:
        super().__init__(**node)
        self._op = op

    def runtest(self) -> None:
        pytest.fail(f"{self._op} {uncovered_text(self._op)}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self._op


def _is_wanted(item: pytest.Item, terms: Terms) -> bool:
    if isinstance(item, CaseItem):
        return terms.wants(item.suite, item.case)
    index, count = terms.shard or (1, 1)
    return zlib.crc32(item.nodeid.encode()) % count + 1 == index
