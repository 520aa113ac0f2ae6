"""Which runs `import --gate` judges: tonight's, and never an earlier night's."""

from datetime import datetime, timezone
from pathlib import Path

from opharness.history.importing.paths import Imported, standing_runs
from opharness.history.judging import judge
from opharness.history.store.marks import Mark
from opharness.history.store.records import NIGHT, NO_DEVICE, RunInfo, point_latest
from opharness.history.store.run_writer import RunWriter
from opharness.project_root import find_root

_MEND = "See why tonight's jobs recorded nothing. `opharness report RUN` shows a run again."


def tonights_runs(reports: Path, imported: Imported) -> list[Path]:
    """The newest on each device. If there is none, an empty one is recorded, which fails."""
    runs, present = standing_runs(reports), datetime.now(timezone.utc)
    gated = [run for path, run in runs.items() if Mark.GATED.is_on(path)]
    gated = [run for run in gated if run.device != NO_DEVICE and not run.is_after(present)]
    dated = {path: run for path, run in runs.items() if not run.is_after(present)}

    def is_new(path: Path, run: RunInfo) -> bool:
        if any(one.shares_device(run) and one.started > run.started for one in gated):
            return False
        return path in imported.changed or not (
            Mark.GATED.is_on(path) or run.started < present - NIGHT
        )

    # What was imported comes first. Runs that were here already count only if nothing was.
    given = {path: run for path, run in dated.items() if path in imported.changed}
    offered = given or dict(list(dated.items())[-1:])
    tonight = _newest_by_device({path: run for path, run in offered.items() if is_new(path, run)})
    tonight += [path for path in imported.changed if path not in dated]
    if not tonight:
        last = next(reversed(dated), None)
        if last and Mark.GATED.is_on(last) and judge(reports, last).exit_status:
            point_latest(reports, last)
            return [last]
        why = f"The newest, {last.name}, is from an earlier night." if last else "There is none."
        tonight = [record_empty_night(reports, f"The gate found no new run. {why} {_MEND}")]
    if imported.skipped:  # one may have been tonight's
        tonight.append(record_empty_night(reports, *imported.skipped))
    for path in tonight:
        Mark.GATED.put_on(path)
    return tonight


def record_empty_night(reports: Path, *errors: str) -> Path:
    writer = RunWriter(reports, find_root(Path.cwd()), {})
    for error in errors:
        writer.add_error(error)
    writer.finish("interrupted")
    return writer.path


def _newest_by_device(runs: dict[Path, RunInfo]) -> list[Path]:
    """`runs` is oldest first. One that never opened a device may have been retried on any."""
    newest = {run.device.name: path for path, run in runs.items()}
    last = next(reversed(runs.values()), None)
    return [
        path
        for path, run in runs.items()
        if last and path in newest.values() and run.started > last.started - NIGHT
        if run.device != NO_DEVICE or not _was_retried(run, runs)
    ]


def _was_retried(dead: RunInfo, runs: dict[Path, RunInfo]) -> bool:
    return any(run.started > dead.started and run.host == dead.host for run in runs.values())
