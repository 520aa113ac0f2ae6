"""Finding runs in a reports folder, and its `latest` link."""

import secrets
from contextlib import suppress
from pathlib import Path

from opharness.errors import UserError
from opharness.history.store.files import writing
from opharness.history.store.records import INFO, RESULTS, DamagedRun, RunInfo, read_info


def run_folders(reports: Path) -> list[Path]:
    """With those that have lost their run.json, which are damaged."""
    files = (path for name in (INFO, RESULTS) for path in (reports / "runs").glob(f"[!.]*/{name}"))
    return sorted({path.parent for path in files if path.name == INFO or path.stat().st_size})


def readable_runs(reports: Path) -> dict[Path, RunInfo]:
    runs = {}
    for folder in run_folders(reports):
        with suppress(DamagedRun):  # the verdict tells of these
            runs[folder] = read_info(folder)
    return runs


def find_run(reports: Path, name: str | Path = "latest") -> Path:
    """The folder of a run given by path, id, the start of an id, `latest` or `previous`."""
    name = str(name)
    if name not in ("latest", "previous") and (Path(name) / INFO).is_file():
        return Path(name).resolve()
    folders = [folder.resolve() for folder in run_folders(reports)]
    if not folders:
        raise UserError(f"There is no run in {reports}. Run `pytest --opharness` first.")
    if name in ("latest", "previous"):
        pointed = (reports / "latest").resolve()
        latest = pointed if pointed in folders else folders[-1]
        if name == "latest":
            return latest
        runs, limit = readable_runs(reports), read_info(latest).started
        if earlier := [folder for folder, run in runs.items() if run.started < limit]:
            return max(earlier, key=lambda folder: runs[folder].started).resolve()
        raise UserError(f"There is no run before {latest.name} in {reports}.")
    matches = [folder for folder in folders if folder.name == name] or [
        folder for folder in folders if folder.name.startswith(name)
    ]
    if len(matches) == 1:
        return matches[0]
    problem = "fits several runs" if matches else "is not a run folder or a run's id"
    newest = ", ".join(folder.name for folder in (matches or folders)[-3:])
    raise UserError(f"{name!r} {problem} in {reports}. The newest are {newest}.")


def check_baseline(path: Path) -> Path:
    """The baseline's real folder, since `latest` moves when a run starts."""
    if not (path / INFO).is_file():
        raise UserError(
            f"The baseline {path} is not a run folder: it has no {INFO}. "
            "Name a folder under reports/runs/, or reports/latest."
        )
    info = read_info(path)
    if path.name == "latest" and (info.status == "running" or info.planned == 0 or info.is_shard):
        # The job that makes baselines may be running at this moment.
        runs = readable_runs(path.parent)
        ended = [one for one, run in runs.items() if run.whole and run.started < info.started]
        path = max(ended, key=lambda one: runs[one].started, default=path)
    return path.resolve()


def point_latest(reports: Path, folder: Path) -> None:
    latest, draft = reports / "latest", reports / f".latest.{secrets.token_hex(4)}"
    with writing(latest):
        if latest.is_dir() and not latest.is_symlink():
            # Archives and CI caches turn the link into a copy. It is the user's, so it is kept.
            latest.rename(reports / f"latest.copy-{secrets.token_hex(4)}")
        draft.symlink_to(Path("runs", folder.name))
        draft.replace(latest)
