"""What a verdict says of a run's place in the history, none of which fails it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from opharness.git import short
from opharness.history.coverage import Loss
from opharness.history.outcomes import listed, same_scope
from opharness.history.past import Past
from opharness.history.store.digest import Digest
from opharness.history.store.points import Unfit
from opharness.wording import counted


def notes(past: Past, losses: Sequence[Loss], elsewhere: int) -> Iterator[str]:
    now, info = past.now, past.now.info
    yield from info.notes
    if info.is_watch:  # which times nothing, and has no whole to be a part of
        return
    if is_first(past):
        yield f"This is the first run on {info.device.name}, so nothing could be found slower."
    elif (new := _new_series(past)) and not info.imported_from:
        yield f"No earlier time is known for {new:,} of {counted(len(now.series), 'timing')}."
    yield from _new_model(past)
    if (now.points["unfit"] & Unfit.UNCOMMITTED).any():
        yield "What was timed has uncommitted changes, so this run sets no reference."
    if info.partial and now.header.ops and not (info.imported_from or info.errors):
        yield "Only the selected cases ran."
    if elsewhere and now.header.ops:
        yield f"Lost coverage is still open in {counted(elsewhere, 'case')} outside this run."
    yield from _removals(past, {(one.op, one.case) for one in losses})


def _new_model(past: Past) -> Iterator[str]:
    timeline, new = past.timeline, past.now.info.model
    changed = [key for key in past.now.series if len(timeline.models(key)) > 1]
    if not (fresh := [key for key in changed if len(timeline.series(key).runs) == 1]):
        return
    old = timeline.models(fresh[0])[-2]
    if past.is_baseline:
        yield (
            f"The baseline's times are from model {old} of the simulator's clock and these from "
            f"model {new}, so only a pair can compare them. Make a new baseline."
        )
    else:
        yield (
            f"The simulator's clock has a new model ({old} → {new}), so a new series starts for "
            f"{counted(len(fresh), 'timing')}."
        )


def _removals(past: Past, lost: set[tuple[str, str]]) -> Iterator[str]:
    now = past.now
    alike = [one for one in past.alike if same_scope(one.info, now.info)]
    for op in filter(now.covers, now.standings):
        last = next((one for one in reversed(alike) if one.covers(op)), None)
        calls = {one.call for one in now.standings[op].values()}
        before = last.standings.get(op, {}) if last else {}
        gone = (case for case, one in before.items() if one.call not in calls)
        if cases := tuple(sorted(case for case in gone if (op, case) not in lost)):
            yield f"{op} no longer has {listed(cases)}."


def is_first(past: Past) -> bool:
    now = past.now
    same_clock = any(one.info.device.clock == now.info.device.clock for one in past.alike)
    return bool(now.header.ops) and not (
        same_clock or past.is_baseline or past.flaws or _paired(now)
    )


def against(past: Past) -> str:
    runs = counted(len(past.alike), "earlier run") if past.alike else ""
    runs = f"the baseline {past.earlier[0].info.id}" if past.is_baseline else runs
    commits = _paired(past.now)
    named = f"commit {short(commits[0])}" if len(commits) == 1 else f"{len(commits)} commits"
    return (
        ", and ".join(filter(None, [runs, f"{named} in turns" * bool(commits)])) or "no earlier run"
    )


def unpaired(now: Digest) -> Iterator[str]:
    groups = defaultdict(list)
    for (op, _), pair in now.unpaired.items():
        groups[pair.commit, pair.trouble].append(op)
    for (commit, trouble), ops in groups.items():
        what = f"{counted(len(ops), 'timing')}{f' of {ops[0]}' * (len(set(ops)) == 1)}"
        yield f"Commit {short(commit)} was not timed, so history alone judges {what}. {trouble}"


def _paired(now: Digest) -> list[str]:
    places = set(now.points["paired_with"][now.points["processes"] > 0].tolist())
    return [now.header.paired_with[place] for place in sorted(places)]


def _new_series(past: Past) -> int:
    tracks = (past.timeline.points(key)[0] for key in past.now.series)
    return sum(len(points) == 1 and not points["processes"][0] for points in tracks)
