"""Registers the plugin's parts, each in the processes that need it."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from opharness.device.process import ForkServer
from opharness.errors import UserError
from opharness.project_root import find_root


def activate(config: pytest.Config) -> None:
    """Importing torch takes longest, so that starts first, and our own imports go on meanwhile."""
    root, server = find_root(_start(config)), None
    if (
        config.getoption("dist", "no") == "no" or config.option.collectonly
    ):  # not xdist's controller
        server = ForkServer(root)
        config.add_cleanup(server.close)

    from opharness.plugin import items
    from opharness.plugin.collection import Collection
    from opharness.plugin.lookahead import Lookahead
    from opharness.plugin.recorder import Recorder
    from opharness.plugin.state import STATE, State
    from opharness.plugin.terminal import Summary

    with _as_usage_error():
        state = config.stash[STATE] = State(config, root, server)
        config.add_cleanup(state.run.close)
        parts = {"collection": Collection(state), "items": items, "lookahead": Lookahead()}
    if not hasattr(config, "workerinput"):
        recorder = Recorder(state)
        parts |= {"recorder": recorder, "summary": Summary(state, recorder)}
        if server and not config.option.collectonly:
            importlib.import_module("opharness.report.plots")  # now, while there is time to spare
    for name, part in parts.items():
        config.pluginmanager.register(part, f"opharness-{name}")


def count_cards(config: pytest.Config) -> int | None:
    """The workers for `-n auto`. On cpu, xdist's own count stands."""
    from opharness.device.cards import visible_cards
    from opharness.runner.project import Options, Project

    with _as_usage_error():
        target = Project(find_root(_start(config)), Options(config.option.opharness_device)).target
        return None if target.kind == "cpu" else len(visible_cards(target))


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
