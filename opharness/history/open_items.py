"""The slowdowns and the lost coverage that are open now, on every device, and accepting them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from opharness.errors import UserError
from opharness.history.coverage import Loss, open_losses
from opharness.history.detection.timeline import Timeline
from opharness.history.judging import judge
from opharness.history.movements import open_slowdowns
from opharness.history.past import read_accepted, recorded_baseline, sound_runs, without_experiments
from opharness.history.slowdowns import Cause, Slowdown
from opharness.history.store.acceptances import Acceptance, add_acceptances
from opharness.history.store.digest import SeriesKey, qualified
from opharness.history.store.index import Index, read_index
from opharness.spelling import suggest


@dataclass(frozen=True)
class OpenItems:
    slowdowns: list[Slowdown]
    losses: list[Loss]
    series: list[SeriesKey]  # all that there are
    notes: list[str]


def read_history(reports: Path) -> Index:
    if not reports.is_dir():
        raise UserError(
            f"There is no reports folder at {reports}. Run `pytest --opharness` or "
            "`opharness import` first, or name another folder."
        )
    return read_index(reports)


def open_items(reports: Path) -> OpenItems:
    """In the history, and between each device's newest run and the baseline that it was given."""
    index, present = read_history(reports), datetime.now(timezone.utc)
    runs, flaws = sound_runs(index, present)
    runs = without_experiments(runs)
    accepted, notes = read_accepted(reports, present)
    timeline = Timeline(runs, index.keys, accepted)
    slowdowns = {(one.key, one.old_model): one for one in open_slowdowns(timeline)}
    by_device = defaultdict(list)
    for run in runs:
        by_device[run.info.device.name, run.info.device.kind].append(run)
    losses: dict[SeriesKey, Loss] = {}
    for own in by_device.values():
        losses |= {one.key: one for one in open_losses(own, accepted)}
        if own[-1].header.ops and recorded_baseline(own[-1].info):
            verdict = judge(reports, own[-1].folder)
            slowdowns |= {(one.key, one.old_model): one for one in verdict.slowdowns}
            losses |= {one.key: one for one in verdict.losses}
    return OpenItems([*slowdowns.values()], [*losses.values()], timeline.keys, [*flaws, *notes])


def accept(
    reports: Path,
    op: str | None,
    reason: str,
    case: str | None = None,
    device: str | None = None,
    cause: Cause | None = None,
) -> tuple[list[Slowdown], list[Loss]]:
    """Makes an op's present times its reference, and its present coverage all that is expected."""
    if not reason.strip():
        raise UserError("The reason is empty. Say why this is acceptable.")
    found = open_items(reports)
    keys = {*found.series, *(one.key for one in found.slowdowns), *(o.key for o in found.losses)}
    for noun, asked in (("op", op), ("case", case), ("device", device)):
        if asked is not None:
            spell = qualified if noun == "op" else str
            names = sorted({spell(getattr(key, noun)) for key in keys})
            keys = {key for key in keys if spell(getattr(key, noun)) == spell(asked)}
            if not keys:
                hint = suggest(spell(asked), names)
                raise UserError(f"{reports} has nothing open for the {noun} {asked!r}. {hint}")
    slowdowns = [one for one in found.slowdowns if one.key in keys and cause in (None, one.cause)]
    losses = [one for one in found.losses if one.key in keys and not cause]
    if not (slowdowns or losses):
        what = " ".join(filter(None, (op or str(reports), case, cause and f"for cause {cause}")))
        raise UserError(
            f"{what} has no open slowdown and no lost coverage. `opharness regressions` lists them."
        )
    now = datetime.now(timezone.utc)
    accepted = []
    for one in slowdowns:
        old = one.pair.commit if one.pair and one.cause == "code" else ""
        level = Acceptance(one.key, one.normal_from, one.change, reason, now, time_us=one.after)
        accepted.append(replace(level, paired_with=old))
    accepted += [Acceptance(one.key, one.since.started, 0, reason, now, True) for one in losses]
    add_acceptances(reports, accepted)
    return slowdowns, losses
