"""What the plugin's parts share within one pytest process."""

import contextlib
import os
import shlex
from pathlib import Path
from typing import Any

import pytest

from opharness.runner.cases import Runner
from opharness.runner.diagnosis import Diagnoser
from opharness.runner.planning import Plan
from opharness.runner.project import Options, Project


class State:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self.config = config
        self.project = project
        self.plan = Plan(project)
        self.runner = Runner(project)
        self.here = config.invocation_params.dir
        given = config.option.opharness_reports
        self.reports = self.path(given) if given else project.settings.reports
        failures = self.reports / "failures"
        self.diagnoser = Diagnoser(self.runner, failures, self.shown(failures))
        self.has_paths = config.args_source == config.ArgsSource.ARGS
        self.uncovered: list[str] = []
        self.manifest: dict[str, Any] | None = None  # until the first report takes it

    def path(self, given: str) -> Path:
        return self.here / Path(given).expanduser()

    def shown(self, path: Path) -> Path:
        return path.relative_to(self.here) if path.is_relative_to(self.here) else path

    def uncaptured(self) -> contextlib.AbstractContextManager[object]:
        """Lets a build's progress through, though pytest captures while it collects."""
        capture = self.config.pluginmanager.getplugin("capturemanager")
        return capture.global_and_fixture_disabled() if capture else contextlib.nullcontext()

    def rerun_command(self, item: pytest.Item) -> str:
        words = ["pytest", "--opharness"]
        for name, default in vars(Options()).items():
            if (value := getattr(self.project.options, name)) != default:
                words.append(f"--opharness-{name}={value}")
        within_file = item.nodeid.partition("::")[2]
        return shlex.join([*words, f"{os.path.relpath(item.path, self.here)}::{within_file}"])


STATE = pytest.StashKey[State]()
