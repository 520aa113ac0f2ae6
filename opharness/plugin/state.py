"""What the plugin's parts share within one pytest process."""

import argparse
import contextlib
import dataclasses
import os
import shlex
from pathlib import Path
from typing import Any

import pydantic
import pytest

from opharness import git, history
from opharness.errors import UserError, at
from opharness.runner.manifest import Manifest
from opharness.runner.project import Options, Project
from opharness.runner.record import Terms
from opharness.runner.run import Run

MANIFEST = pydantic.TypeAdapter(Manifest)  # xdist carries only builtin types


class State:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self.config, option = config, config.option
        self.project = project
        self.here = config.invocation_params.dir
        self.picks_suites = config.args_source == config.ArgsSource.ARGS
        terms = terms_of(config, option, self.project.settings.reports)
        if terms.baseline and not hasattr(config, "workerinput"):  # which may be another machine
            terms = dataclasses.replace(terms, baseline=history.check_baseline(terms.baseline))
        if option.opharness_against is not None and not hasattr(config, "workerinput"):
            with at("--opharness-against"):
                if terms.baseline:
                    raise UserError("it takes the place of --opharness-baseline. Give only one.")
                commit = git.commit_of(project.root, option.opharness_against)
            terms = dataclasses.replace(terms, against=commit, gate=True)
        self.run = Run(self.project, terms, self._say)
        self.manifest: dict[str, Any] | None = None  # until the first report takes it

    def uncaptured(self) -> contextlib.AbstractContextManager[object]:
        """Lets a build's progress through, though pytest captures while it collects."""
        capture = self.config.pluginmanager.getplugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else contextlib.nullcontext()

    def rerun_command(self, item: pytest.Item) -> str:
        words = ["pytest", "--opharness-watch" if self.run.terms.watch else "--opharness"]
        for name, default in vars(Options()).items():
            if (value := getattr(self.project.options, name)) != default:
                words.append(f"--opharness-{name}={value}")
        within_file = item.nodeid.partition("::")[2]
        return shlex.join([*words, f"{os.path.relpath(item.path, self.here)}::{within_file}"])

    def _say(self, line: str) -> None:
        if terminal := self.config.pluginmanager.getplugin("terminalreporter"):
            terminal.write_line(f"\n{line}")


def options_of(option: argparse.Namespace) -> Options:
    return Options(option.opharness_device, option.opharness_sweep, option.opharness_seed)


def terms_of(config: pytest.Config, option: argparse.Namespace, usual_reports: Path) -> Terms:
    reports, baseline = (
        config.invocation_params.dir / Path(given).expanduser() if given else None
        for given in (option.opharness_reports, option.opharness_baseline)
    )
    return Terms(
        reports or usual_reports,
        baseline,
        option.opharness_gate,
        option.opharness_strict,
        option.opharness_only,
        option.opharness_shard,
        option.opharness_reports,
        option.opharness_watch,
    )


STATE = pytest.StashKey[State]()
