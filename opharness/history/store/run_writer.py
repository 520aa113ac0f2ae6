"""Records one run, from before anything is loaded to its last result."""

import os
import secrets
import socket
from dataclasses import replace
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from opharness import git
from opharness.history.store.files import append_lines, writing
from opharness.history.store.records import (
    NO_DEVICE,
    REMEASUREMENTS,
    RESULTS,
    RunInfo,
    run_id,
    store_run,
    to_record,
    write_info,
)
from opharness.history.store.run_folders import point_latest
from opharness.results import Result


class RunWriter:
    """Each run has a folder of its own, so runs at once need no lock.

    It is `latest` from its start, so that a run which dies does not leave a good one there.
    """

    def __init__(
        self,
        reports: Path,
        root: Path,
        settings: dict[str, Any],
        shard: tuple[int, int] | None = None,
        suites: Path | None = None,
    ) -> None:
        started = datetime.now(timezone.utc)
        commit = git.ask(root, "rev-parse", "--verify", "HEAD")
        changed = commit and git.ask(root, "status", "--porcelain", "--untracked-files=no")
        # Other untracked files are mostly logs and builds.
        new = ("ls-files", "--others", "--exclude-standard", "*.toml")
        drafts = commit and suites and git.ask(suites, *new)
        self._reports, self._remeasured = reports, 0
        self.info = RunInfo(
            id=run_id(started, secrets.token_hex(3)),
            started=started,
            device=NO_DEVICE,
            commit=commit,
            dirty=bool(changed or drafts),
            parent=commit and git.ask(root, "rev-parse", "--verify", "HEAD^"),
            subject=git.subject(root, commit) if commit else "",
            host=socket.gethostname(),
            opharness=version("opharness"),
            settings=settings,
            shard=shard,
            planned=0,
        )
        self.path = store_run(reports, self.info, {RESULTS: b""})
        point_latest(reports, self.path)

    def describe(self, info: RunInfo) -> None:
        self.info = info
        write_info(self.path, info)

    def add_error(self, error: str) -> None:
        if error not in self.info.errors:  # every xdist worker tells of it
            self.describe(replace(self.info, errors=(*self.info.errors, error)))

    def append(self, result: Result) -> None:
        append_lines(self.path / RESULTS, [to_record(result)])

    def add_remeasurement(self, result: Result) -> None:
        append_lines(self.path / REMEASUREMENTS, [to_record(result)])
        self._remeasured += 1

    def finish(self, status: Literal["complete", "interrupted"]) -> None:
        for path in filter(Path.exists, (self.path / RESULTS, self.path / REMEASUREMENTS)):
            with writing(path), path.open("ab") as file:
                os.fsync(file.fileno())
        self.describe(replace(self.info, status=status, remeasured=self._remeasured))
        point_latest(self._reports, self.path)
