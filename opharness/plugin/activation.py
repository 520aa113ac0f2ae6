"""Registers the plugin's parts, each in the processes that need it."""

import argparse
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from opharness.device.process import ForkServer
from opharness.errors import UserError
from opharness.plugin import EARLY_END
from opharness.project_root import find_root

_LISTINGS = (
    *("help", "version", "markers", "cacheshow", "collectonly", "setuponly", "setupplan"),
    *("showfixtures", "show_fixtures_per_test"),
)


def prepare_to_watch(config: pytest.Config) -> None:
    from opharness.plugin.state import options_of
    from opharness.plugin.watch import WATCHER
    from opharness.runner.project import Project
    from opharness.runner.watching import Watcher

    option = config.known_args_namespace
    with _as_usage_error(config):
        for_suites = ("", "_only", "_shard", "_baseline", "_against")
        for name in (f"opharness{ending}" for ending in for_suites):
            if getattr(option, name):
                raise UserError(
                    f"--{name.replace('_', '-')} is for suites, and --opharness-watch for ordinary "
                    "tests. Run them as two commands."
                )
        folder = tempfile.TemporaryDirectory(prefix="opharness-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        project = Project(_root(config, option), options_of(option))
        config.stash[WATCHER] = Watcher(project, Path(folder.name))


def activate(config: pytest.Config) -> None:
    """Importing torch takes longest, so that starts first, and our own imports go on meanwhile."""
    root, server = _root(config, config.option), None
    is_controller = config.getoption("dist", "no") != "no" and not config.option.collectonly
    if not (is_controller or config.option.opharness_watch):  # xdist's workers run the cases
        server = ForkServer(root)
        config.add_cleanup(server.close)

    from opharness.plugin import items
    from opharness.plugin.collection import Collection
    from opharness.plugin.lookahead import Lookahead
    from opharness.plugin.recorder import Recorder
    from opharness.plugin.state import STATE, State, options_of
    from opharness.plugin.terminal import Summary
    from opharness.plugin.watch import WATCHER, Watch
    from opharness.runner.project import Project

    with _as_usage_error(config):
        options, watcher = options_of(config.option), config.stash.get(WATCHER, None)
        project = watcher.project if watcher else Project(root, options, server=server)
        state = config.stash[STATE] = State(config, project)
        config.add_cleanup(state.run.close)
        parts: dict[str, object] = (
            {"watch": Watch(state, watcher)}
            if watcher
            else {"collection": Collection(state), "items": items, "lookahead": Lookahead()}
        )
    if _records(config, config.option):
        recorder = Recorder(state)
        parts |= {"recorder": recorder, "summary": Summary(state, recorder)}
    for name, part in parts.items():
        config.pluginmanager.register(part, f"opharness-{name}")


def count_cards(config: pytest.Config) -> int | None:
    """The workers for `-n auto`. On cpu, xdist's own count stands."""
    from opharness.device.cards import visible_cards
    from opharness.runner.project import Options, Project

    with _as_usage_error(config):
        target = Project(
            _root(config, config.option), Options(config.option.opharness_device)
        ).target
        return None if target.kind == "cpu" else len(visible_cards(target))


def record_early_end(config: pytest.Config, error: str) -> None:
    """Leaves a failed run as `latest`, though pytest ends before its session starts."""
    from opharness.plugin.state import options_of, terms_of
    from opharness.runner.record import open_record, write_verdict_alone
    from opharness.suite.reading.settings import load_settings

    option = config.known_args_namespace
    root = _root(config, option)
    reports = root / "reports"
    with contextlib.suppress(UserError):  # which may be the very error
        reports = load_settings(root).reports
    terms = terms_of(config, option, reports)
    is_project = option.opharness_reports or reports.is_dir() or (root / "pyproject.toml").exists()
    if is_project and _records(config, option):
        with contextlib.suppress(UserError):  # the first error matters more
            writer = open_record(root, options_of(option), terms)
            writer.add_error(error)
            writer.finish("interrupted")
            write_verdict_alone(writer)


def _records(config: pytest.Config, option: argparse.Namespace) -> bool:
    only_lists = any(getattr(option, name, False) for name in _LISTINGS)
    return not (only_lists or hasattr(config, "workerinput"))


def _root(config: pytest.Config, option: argparse.Namespace) -> Path:
    """As pytest looks: from what its paths have in common, then from each, then from here."""
    if option.rootdir or option.inifilename:
        return find_root(config.rootpath)
    here = config.invocation_params.dir
    paths = [Path(os.path.normpath(here / one.partition("::")[0])) for one in option.file_or_dir]
    folders = [one if one.is_dir() else one.parent for one in paths if one.exists()]
    return find_root(Path(os.path.commonpath(folders or [here])), *folders, here)


@contextlib.contextmanager
def _as_usage_error(config: pytest.Config) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        config.stash[EARLY_END] = str(error)
        raise pytest.UsageError(str(error)) from None
