"""Tells each case which cases follow it, so that the device process need not wait for pytest."""

from collections.abc import Iterator

import pytest

from opharness.plugin.items import CaseItem
from opharness.suite import Case

_PER_ITEM_HOOKS = ("protocol", "setup", "call", "teardown")


class Lookahead:
    def __init__(self) -> None:
        self._places: dict[pytest.Item, int] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        hooks = (getattr(config.hook, f"pytest_runtest_{name}") for name in _PER_ITEM_HOOKS)
        authors = {_package(one.function) for hook in hooks for one in hook.get_hookimpls()}
        installed = {_package(plugin) for plugin, _ in config.pluginmanager.list_plugin_distinfo()}
        # A project's own hook may skip a case, or prepare the card for it.
        if authors <= {"_pytest", "opharness", *installed}:
            self._places = {item: place for place, item in enumerate(session.items)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if isinstance(item, CaseItem) and nextitem in self._places:
            item.upcoming = self._upcoming(item, self._places[nextitem])

    def _upcoming(self, item: CaseItem, first: int) -> Iterator[Case]:
        items = item.session.items
        # An xdist worker knows only its next item.
        end = first + 1 if hasattr(item.config, "workerinput") else len(items)
        for one in map(items.__getitem__, range(first, end)):
            if not isinstance(one, CaseItem) or one.suite is not item.suite:
                return
            if any(one.iter_markers()):  # a mark may skip it
                return
            yield one.case


def _package(code: object) -> str:
    name: str = getattr(code, "__module__", None) or getattr(code, "__name__", "")
    return name.partition(".")[0]
