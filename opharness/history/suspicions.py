"""What `opharness bisect` is to look for, going by the history."""

from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from opharness.errors import UserError
from opharness.history.open_items import open_items, read_history
from opharness.history.past import sound_runs
from opharness.history.slowdowns import Commits, Slowdown, worst_of
from opharness.history.store.digest import Entry, qualified
from opharness.history.store.records import RunInfo
from opharness.history.store.standings import PASSES
from opharness.spelling import suggest


@dataclass(frozen=True)
class Suspicion:
    op: str
    case: str
    run: RunInfo  # that showed it
    commits: Commits
    slowdown: Slowdown | None  # else it is a failure


def suspicion(reports: Path, op: str, case: str | None, device: str | None) -> Suspicion:
    """A new failure goes before a slowdown, and of those the worst is taken."""
    runs, _ = sound_runs(read_history(reports), datetime.now(timezone.utc))
    runs = [one for one in runs if not (one.info.is_watch or one.info.imported_from)]
    ops = sorted({name for run in runs for name in run.header.ops})
    if (op := qualified(op)) not in ops:
        raise UserError(f"{reports} has no run of {op}. {suggest(op, ops)}")
    devices = [one.info.device.name for one in runs if op in one.header.ops]
    if (device := device or devices[-1]) not in devices:
        raise UserError(f"{reports} has no run of {op} on {device!r}. {suggest(device, devices)}")
    runs = [one for one in runs if op in one.header.ops and one.info.device.name == device]
    cases = sorted({name for run in runs for name in run.standings.get(op, ())})
    if case and case not in cases:
        raise UserError(f"{op} has no case {case!r} in {reports}. {suggest(case, cases)}")
    if failure := _failure(runs, op, [case] if case else cases):
        return failure
    own = [
        one
        for one in open_items(reports).slowdowns
        if (one.key.op, one.key.device) == (op, device) and case in (None, one.key.case)
    ]
    if by_code := [one for one in own if one.cause != "machine"]:
        failing = [one for one in by_code if one.confirmed and not one.old_model]
        worst = worst_of(failing or by_code)
        run = next(one for one in reversed(runs) if worst.key.case in one.standings.get(op, ()))
        return Suspicion(op, worst.key.case, run.info, worst.commits, worst)
    why = "is slower because of the machine" if own else "has no open slowdown and no failure"
    what = f"{op} {case}" if case else op
    raise UserError(f"{what} {why}, so there is no commit to find.")


def _failure(runs: list[Entry], op: str, cases: list[str]) -> Suspicion | None:
    """Of the cases that failed in the op's last run, one that passed most lately."""
    found: list[tuple[int, Suspicion]] = []
    for case in cases:
        had = [run for run in runs if case in run.standings.get(op, ())]
        states = [run.standings[op][case].state for run in had]
        if states[-1] != "failed" or (len(cases) > 1 and had[-1] is not runs[-1]):
            continue
        committed = [at for at, run in enumerate(had) if not run.header.is_experiment]
        good = max((at for at in committed if states[at] in PASSES), default=-1)
        bad = had[min((at for at in committed if at > good and states[at] == "failed"), default=-1)]
        uncommitted = bad.header.is_experiment and bad.info.dirty
        last_good = had[good].info.commit if good >= 0 else bad.info.commit if uncommitted else None
        commits = Commits.between(last_good, bad.info, uncommitted)
        when = int(had[good].info.started.timestamp()) if good >= 0 else 0
        found.append((when, Suspicion(op, case, had[-1].info, commits, None)))
    return max(found, key=lambda one: one[0])[1] if found else None
