"""Which runs `import --gate` judges: all of tonight's, and never an earlier night's."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import get_args

from opharness.history.importing.paths import Imported, standing_runs, up_to_now
from opharness.history.importing.shards import is_wrong
from opharness.history.judging import judge
from opharness.history.store.marks import Mark
from opharness.history.store.records import NO_DEVICE, ZONES, RunInfo, read_results
from opharness.history.store.run_writer import RunWriter
from opharness.project_root import find_root
from opharness.results import Kind

NO_NEW_RUN = "The gate found no new run."
_OLDEST = timedelta(hours=23)  # last night's run began over a day before tonight's gate
_MEND = "See why tonight's jobs recorded nothing. `opharness report RUN` shows a run again."


def tonights_runs(reports: Path, imported: Imported) -> list[Path]:
    """Those that the import added, or else those that were here. Each is marked as judged."""
    dated, present = up_to_now(standing_runs(reports)), datetime.now(timezone.utc)
    gated = [run for path, run in dated.items() if Mark.GATED.is_on(path)]

    def is_new(path: Path, run: RunInfo) -> bool:
        later = (one for one in gated if one.started > run.started and one.device != NO_DEVICE)
        oldest = present - _OLDEST - ZONES * bool(run.imported_from)
        judged = Mark.GATED.is_on(path) and path not in imported.changed
        return run.started > oldest and not judged and not any(map(run.shares_device, later))

    offered = [path for path in dated if path in imported.changed] or dated
    new = {path: dated[path] for path in offered if is_new(path, dated[path])}
    tonight = [path for path in new if not _was_run_again(path, new)]
    tonight += [path for path in imported.changed if path not in dated]
    if imported.skipped:  # one may have been tonight's
        tonight.append(record_empty_night(reports, *imported.skipped))
    for path in tonight:
        Mark.GATED.put_on(path)
    return tonight


def run_for_no_night(reports: Path) -> Path:
    """A run that fails: the newest if it does, or else a record of the empty night."""
    dated = list(up_to_now(standing_runs(reports)))
    for last in dated[-1:]:
        Mark.GATED.put_on(last)
        if judge(reports, last).exit_status:
            return last
    why = f"The newest, {dated[-1].name}, is from an earlier night. " if dated else ""
    return record_empty_night(reports, f"{NO_NEW_RUN} {why}{_MEND}")


def record_empty_night(reports: Path, *errors: str) -> Path:
    writer = RunWriter(reports, find_root(Path.cwd()), {})
    for error in errors:
        writer.add_error(error)
    writer.finish("interrupted")
    Mark.GATED.put_on(writer.path)
    return writer.path


def _was_run_again(path: Path, runs: Mapping[Path, RunInfo]) -> bool:
    """Whether a later run did all that this one was for. That mends no wrong answer of its code."""
    run = runs[path]
    for later in (one for one in runs.values() if one.started > run.started):
        if run.device == NO_DEVICE:
            place = [(one.host, one.settings.get("device")) for one in (run, later)]
            same_place = place[0] == place[1]
        else:
            same_place = later.shares_device(run)
        if same_place and _does_as_much(later, run):
            wrong = (is_wrong(one) for one in filter(None, read_results(path)))
            return not (later.has_code_of(run) and any(wrong))
    return False


def _does_as_much(later: RunInfo, run: RunInfo) -> bool:
    if run.imported_from:
        return bool(later.imported_from)
    only = run.settings.get("only")
    reaches = all(later.reaches(run, kind) for kind in get_args(Kind) if only in (None, kind))
    return reaches and (later.whole or bool(run.ops and all(map(later.covers, run.ops))))
