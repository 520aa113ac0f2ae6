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
    root, server = _root(config), None
    is_controller = config.getoption("dist", "no") != "no" and not config.option.collectonly
    if not is_controller:  # of xdist, whose workers run the cases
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
        target = Project(_root(config), Options(config.option.opharness_device)).target
        return None if target.kind == "cpu" else len(visible_cards(target))


def _root(config: pytest.Config) -> Path:
    """As pytest looks: from what its paths have in common, then from each, then from here."""
    if config.option.rootdir or config.option.inifilename:
        return find_root(config.rootpath)
    here = config.invocation_params.dir
    given = config.args if config.args_source == config.ArgsSource.ARGS else []
    paths = [Path(os.path.normpath(here / one.partition("::")[0])) for one in given]
    folders = [one if one.is_dir() else one.parent for one in paths if one.exists()]
    return find_root(Path(os.path.commonpath(folders or [here])), *folders, here)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
