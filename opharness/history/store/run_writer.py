"""Records one run as its results arrive."""

import os
import secrets
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, Literal

from opharness.history.store.files import append_lines, writing
from opharness.history.store.records import (
    REMEASUREMENTS,
    RESULTS,
    RunInfo,
    point_latest,
    run_id,
    to_record,
    write_info,
)
from opharness.results import DeviceInfo, Result

_GIT_WAIT_S = 30  # a hung network disk must not hold up the run


class RunWriter:
    """Each run has a folder of its own, so runs at once need no lock."""

    def __init__(
        self,
        reports: Path,
        root: Path,
        device: DeviceInfo,
        settings: dict[str, Any],
        ops: Sequence[str],
        shard: tuple[int, int] | None = None,
        partial: bool = False,
    ) -> None:
        started = datetime.now(timezone.utc)
        commit = _git(root, "rev-parse", "--verify", "HEAD")
        self._reports = reports
        self._info = RunInfo(
            id=run_id(started, secrets.token_hex(3)),
            started=started,
            device=device,
            commit=commit,
            dirty=bool(commit and _git(root, "status", "--porcelain", "--untracked-files=no")),
            host=socket.gethostname(),
            opharness=version("opharness"),
            settings=settings,
            ops=tuple(sorted(ops)),
            partial=partial,
            shard=shard,
        )
        self.path = reports / "runs" / self._info.id
        with writing(self.path):
            self.path.mkdir(parents=True)
            (self.path / RESULTS).touch()
        write_info(self.path, self._info)
        if not (reports / "latest").exists():
            point_latest(reports, self.path)

    def append(self, result: Result) -> None:
        append_lines(self.path / RESULTS, [to_record(result)])

    def add_remeasurement(self, result: Result) -> None:
        append_lines(self.path / REMEASUREMENTS, [to_record(result)])

    def finish(self, status: Literal["complete", "interrupted"]) -> None:
        with writing(self.path / RESULTS), (self.path / RESULTS).open("ab") as results:
            os.fsync(results.fileno())
        write_info(self.path, replace(self._info, status=status))
        point_latest(self._reports, self.path)


def _git(root: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        output = subprocess.check_output(command, cwd=root, stderr=DEVNULL, timeout=_GIT_WAIT_S)
    except (OSError, subprocess.SubprocessError):
        return None
    return output.decode(errors="replace").strip()
