"""What the plugin's parts share within one pytest process."""

import contextlib
import os
import shlex
from pathlib import Path
from typing import Any

import pydantic
import pytest

from opharness import history
from opharness.device.process import ForkServer
from opharness.runner.manifest import Manifest
from opharness.runner.project import Options, Project
from opharness.runner.run import Run, Terms

MANIFEST = pydantic.TypeAdapter(Manifest)  # xdist carries only builtin types


class State:
    def __init__(self, config: pytest.Config, root: Path, server: ForkServer | None) -> None:
        self.config, option = config, config.option
        options = Options(option.opharness_device, option.opharness_sweep, option.opharness_seed)
        self.project = Project(root, options, server=server)
        self.here = config.invocation_params.dir
        self.run = Run(self.project, self._terms(), self._say)
        self.uncovered: list[str] = []
        self.manifest: dict[str, Any] | None = None  # until the first report takes it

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

    def _terms(self) -> Terms:
        config, option = self.config, self.config.option
        reports, baseline = (
            self.here / Path(given).expanduser() if given else None
            for given in (option.opharness_reports, option.opharness_baseline)
        )
        records = not hasattr(config, "workerinput")  # a worker may be on another machine
        filters = (option.keyword, option.markexpr, option.deselect, getattr(option, "lf", False))
        return Terms(
            reports or self.project.settings.reports,
            history.check_baseline(baseline) if baseline and records else None,
            option.opharness_gate,
            option.opharness_strict,
            option.opharness_only,
            option.opharness_shard,
            picks_suites=config.args_source == config.ArgsSource.ARGS,
            picks_cases=any(filters) or any("::" in path for path in config.args),
        )

    def _say(self, line: str) -> None:
        if terminal := self.config.pluginmanager.getplugin("terminalreporter"):
            terminal.write_line(f"\n{line}")


STATE = pytest.StashKey[State]()
