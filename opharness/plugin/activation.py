"""Registers the plugin's parts, each in the processes that need it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from opharness.device.cards import visible_cards
from opharness.errors import UserError
from opharness.plugin import items
from opharness.plugin.collection import Collection
from opharness.plugin.lookahead import Lookahead
from opharness.plugin.state import STATE, State
from opharness.project_root import find_root
from opharness.runner.project import Options, Project


def activate(config: pytest.Config) -> None:
    with _as_usage_error():
        state = config.stash[STATE] = State(config, _project(config))
        config.add_cleanup(state.run.close)
        config.pluginmanager.register(Collection(state), "opharness-collection")
        config.pluginmanager.register(items, "opharness-items")
        config.pluginmanager.register(Lookahead(), "opharness-lookahead")
        if not hasattr(config, "workerinput"):
            from opharness.plugin.recorder import Recorder
            from opharness.plugin.terminal import Summary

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
    return Project(find_root(_start(config)), options)


def _start(config: pytest.Config) -> Path:
    """Where to look for the project: in what pytest was pointed at, or else here."""
    if config.option.rootdir or config.option.inifilename:
        return config.rootpath
    here = config.invocation_params.dir
    given = config.args if config.args_source == config.ArgsSource.ARGS else []
    paths = [os.path.normpath(here / one.partition("::")[0]) for one in given]
    common = Path(os.path.commonpath([*filter(os.path.exists, paths)] or [str(here)]))
    return common if common.is_dir() else common.parent


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
