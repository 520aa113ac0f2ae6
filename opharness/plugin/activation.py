"""Registers the plugin's parts, each in the processes that need it."""

import contextlib
from collections.abc import Iterator

import pytest

from opharness.device.cards import visible_cards
from opharness.errors import UserError
from opharness.plugin import items
from opharness.plugin.collection import Collection
from opharness.plugin.state import STATE, State
from opharness.runner.project import Options, Project


def activate(config: pytest.Config) -> None:
    with _as_usage_error():
        state = config.stash[STATE] = State(config, _project(config))
        config.add_cleanup(state.project.close)
        config.pluginmanager.register(Collection(state), "opharness-collection")
        config.pluginmanager.register(items, "opharness-items")
        if not hasattr(config, "workerinput"):
            from opharness.plugin.recorder import Recorder
            from opharness.plugin.summary import Summary

            recorder = Recorder(state)
            config.pluginmanager.register(recorder, "opharness-recorder")
            config.pluginmanager.register(Summary(state, recorder), "opharness-summary")


def count_cards(config: pytest.Config) -> int | None:
    """The workers for `-n auto`. On cpu, xdist's own count stands."""
    with _as_usage_error():
        target = _project(config).target
        return None if target.kind == "cpu" else len(visible_cards(target))


def _project(config: pytest.Config) -> Project:
    option = config.option
    options = Options(option.opharness_device, option.opharness_sweep, option.opharness_seed)
    return Project(config.rootpath, options)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
