"""Adds other machines' runs and old timing CSVs to a reports folder. Twice adds nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from textwrap import shorten

from filelock import FileLock

from opharness.errors import UserError
from opharness.history.importing.csv_runs import store_rows
from opharness.history.importing.csv_table import Dialect, read_sheet
from opharness.history.importing.shards import join_shard
from opharness.history.store.acceptances import ACCEPTED, add_acceptances, read_acceptances
from opharness.history.store.files import writing
from opharness.history.store.marks import Mark
from opharness.history.store.records import (
    INFO,
    REMEASUREMENTS,
    RESULTS,
    DamagedRun,
    RunInfo,
    read_info,
    store_run,
)
from opharness.history.store.run_folders import point_latest, readable_runs
from opharness.wording import counted


@dataclass(frozen=True)
class Imported:
    changed: Sequence[Path]  # the runs that were added or grew, oldest first
    messages: tuple[str, ...]
    skipped: tuple[str, ...]  # the runs from elsewhere that could not be read


def import_paths(
    reports: Path, paths: Sequence[Path], dialect: Dialect, device: str | None = None
) -> Imported:
    # Everything is read before anything is written, so that a refusal leaves no half import.
    sheets = {path: read_sheet(path, dialect) for path in paths if not path.is_dir()}
    folders = [path for path in paths if path.is_dir()]
    if device and not sheets:
        raise UserError("--device is for a CSV. A run folder names its own device.")
    messages: list[str] = []
    skipped: list[str] = []
    sources = {run: info for path in folders for run, info in _runs_under(path, reports, skipped)}
    accepted = [
        each
        for path in folders
        for file in path.rglob(ACCEPTED)
        for each in read_acceptances(file.parent)
    ]
    with writing(reports):
        (reports / "runs").mkdir(parents=True, exist_ok=True)
        lock = FileLock(reports / ".import.lock").acquire()
    with lock:
        changed = _add_runs(reports, sources, messages) if sources else set()
        for path, sheet in sheets.items():
            added = store_rows(reports, sheet.rows, path.name, device)
            changed |= set(added)
            new = f"added {counted(sum(added.values()), 'timing')} in {counted(len(added), 'run')}"
            messages.append(f"{path}: {new if added else 'nothing new'}")
            if sheet.skipped:
                lines = shorten(", ".join(map(str, sheet.skipped)), 40, placeholder=" …")
                rows = counted(len(sheet.skipped), "row")
                messages.append(f"{path}: skipped {rows} with no timing, on line {lines}")
        if accepted:
            add_acceptances(reports, accepted)
        runs = standing_runs(reports)
        for path in changed:
            Mark.ALL_CLEAR.take_off(path)
        if changed and (dated := list(up_to_now(runs))):
            point_latest(reports, dated[-1])
    return Imported([path for path in runs if path in changed], tuple(messages), tuple(skipped))


def standing_runs(reports: Path) -> dict[Path, RunInfo]:
    """Oldest first, less the shards that were joined into a night."""
    runs = readable_runs(reports)
    joined = {part.id for run in runs.values() for part in run.parts}
    ordered = sorted(runs.items(), key=lambda each: each[1].started)
    return {path: run for path, run in ordered if run.id not in joined}


def up_to_now(runs: Mapping[Path, RunInfo]) -> dict[Path, RunInfo]:
    """Less those dated in the future."""
    present = datetime.now(timezone.utc)
    return {path: run for path, run in runs.items() if not run.is_after(present)}


def _runs_under(path: Path, reports: Path, skipped: list[str]) -> Iterator[tuple[Path, RunInfo]]:
    files = sorted(one for one in path.rglob(INFO) if not one.parent.name.startswith("."))
    if not files:
        raise UserError(
            f"{path} holds no run: there is no {INFO} under it. "
            "Name a run folder, a reports folder, a folder of those, or a CSV."
        )
    for file in files:
        try:
            yield file.parent, read_info(file.parent)
        except DamagedRun as error:
            if len(files) == 1:
                raise
            if not file.resolve().is_relative_to(reports.resolve()):  # the judge tells of those
                skipped.append(str(error))


def _add_runs(reports: Path, sources: dict[Path, RunInfo], messages: list[str]) -> set[Path]:
    runs = readable_runs(reports)
    homes = {run.id: path for path, run in runs.items()}
    copied, nights = set(), set()
    for folder, run in sources.items():
        home = homes.get(run.id)
        if not run.is_shard and (
            home is None or _progress(folder, run) > _progress(home, runs[home])
        ):
            files = (folder / name for name in (RESULTS, REMEASUREMENTS))
            contents = {file.name: file.read_bytes() for file in files if file.is_file()}
            homes[run.id] = home = store_run(reports, run, contents, home)
            runs[home] = run
            copied.add(home)
    # Shards that ran in this reports folder belong to their night too.
    finished = {path: run for path, run in runs.items() if run.status != "running"}
    shards = [(path, run) for path, run in (finished | sources).items() if run.is_shard]
    unsound = (path for path, run in runs.items() if run.status != "complete" or run.errors)
    retried = set(filter(Mark.GATED.is_on, unsound))
    for folder, shard in sorted(shards, key=lambda each: each[1].started):
        if joined := join_shard(reports, folder, shard, runs, retried):
            home, runs[home] = joined
            nights.add(home)
    if copied:
        messages.append(f"added {counted(len(copied), 'run')}")
    for home in sorted(nights):
        have = len({part.index for part in runs[home].parts})
        messages.append(f"joined {have} of {runs[home].part_count} shards as {home.name}")
    if not copied and not nights:
        messages.append("nothing new")
    return copied | nights


def _progress(folder: Path, run: RunInfo) -> tuple[int, ...]:
    """A run that was imported while it went on may come again, further along."""
    files = (folder / name for name in (RESULTS, REMEASUREMENTS))
    size = sum(file.stat().st_size for file in files if file.is_file())
    return len(run.parts), ("running", "interrupted", "complete").index(run.status), size
