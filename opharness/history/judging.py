"""Holds one run against the history before it, or against a baseline run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opharness.history.detection.policy import assess
from opharness.history.detection.timeline import Timeline
from opharness.history.outcomes import comparable, missing_ops, outcome_changes
from opharness.history.slowdowns import Slowdown, describe, summarise
from opharness.history.store.acceptances import read_acceptances
from opharness.history.store.digest import Digest, Entry, SeriesKey, digest, series_id
from opharness.history.store.index import read_index
from opharness.history.verdict import STATUSES, Change, OpVerdict, Status, Verdict
from opharness.wording import counted


@dataclass(frozen=True)
class _Past:
    timeline: Timeline  # ends with the run being judged
    checked: Sequence[Entry]  # earlier runs with their checks, newest first
    against: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Movement:
    key: SeriesKey
    status: Status | None
    change: float = 0.0
    slowdown: Slowdown | None = None


def suspects(reports: Path, run: Path, baseline: Path | None = None) -> list[tuple[str, str]]:
    """The (op, case) pairs to measure once more in a fresh process. Ask until none is left."""
    now = digest(run)
    attempts = now.points["attempts"]
    # After the first round, only those in every round so far can still be in doubt.
    keys = [now.series[place] for place, tries in enumerate(attempts) if tries == attempts.max()]
    if not keys:
        return []
    timeline = _past(reports, now, baseline).timeline
    return [(key.op, key.case) for key in keys if assess(timeline.series(key)).measure_again]


def judge(reports: Path, run: Path, baseline: Path | None = None) -> Verdict:
    now = digest(run)
    past = _past(reports, now, baseline)
    movements = [_movement(past.timeline, key) for key in now.series]
    changes: dict[str, list[Change]] = {op: [] for op in now.header.ops}
    for op, change in (
        *outcome_changes(now, past.checked),
        *missing_ops(now, past.checked),
        *_timing_changes(movements),
    ):
        changes.setdefault(op, []).append(change)
    ops = [
        OpVerdict(op, tuple(sorted(found, key=lambda change: _rank(change.status))))
        for op, found in changes.items()
    ]
    ops.sort(key=lambda each: (_rank(each.changes[0].status if each.changes else None), each.op))
    return Verdict(
        against=past.against,
        ops=tuple(ops),
        slowdowns=tuple(each.slowdown for each in movements if each.slowdown),
        notes=(*_notes(now), *past.notes),
        series=_most_telling_first(movements),
        timeline=past.timeline,
    )


def _past(reports: Path, now: Digest, baseline: Path | None) -> _Past:
    info = now.info
    own_keys = {series_id(key): key for key in now.series}
    if baseline is not None:
        old = digest(baseline)
        keys = {series_id(key): key for key in old.series}
        notes: tuple[str, ...] = ()
        if keys and own_keys and not keys.keys() & own_keys.keys():
            where = f"{old.info.device.name}, {old.info.device.clock} clock"
            notes = (f"no timing was compared: the baseline ({where}) has none of these series",)
        timeline = Timeline([old, now], keys | own_keys)
        return _Past(timeline, [old], f"the baseline {old.info.id}", notes)
    index = read_index(reports, lambda runs: comparable(info, runs))
    earlier = [entry for entry in index.entries if entry.info.started < info.started]
    earlier = [entry for entry in earlier if info.id not in (part.id for part in entry.info.parts)]
    count = sum(entry.info.device.name == info.device.name for entry in earlier)
    return _Past(
        Timeline([*earlier, now], index.keys | own_keys, read_acceptances(reports)),
        [entry for entry in reversed(earlier) if entry.checks is not None],
        counted(count, "earlier run") if count else "no earlier run",
        index.problems,
    )


def _movement(timeline: Timeline, key: SeriesKey) -> _Movement:
    series = timeline.series(key)
    found = assess(series)
    if found.rise:
        slowdown = describe(timeline, series, found.rise)
        # Where nobody could measure again, the history has the last word.
        unasked = found.rise.certain and not series.points["attempts"][-1]
        if slowdown.confirmed or unasked or timeline.runs[-1].imported_from:
            return _Movement(key, "slower", slowdown.change, slowdown)
        return _Movement(key, "noisy", slowdown.change)
    if found.gain is not None:
        return _Movement(key, "faster", math.expm1(found.gain))
    if found.doubt is not None and not timeline.runs[-1].imported_from:
        return _Movement(key, "noisy", math.expm1(found.doubt))
    return _Movement(key, "noisy" if series.points["noisy"][-1] else None)


def _timing_changes(movements: Sequence[_Movement]) -> Iterator[tuple[str, Change]]:
    groups = defaultdict(list)
    for each in movements:
        if each.status:
            groups[each.key.op, each.status].append(each)
    for (op, status), group in groups.items():
        top = max(group, key=lambda each: abs(each.change))
        many = f"{len(group):,} cases, " * (len(group) > 1)
        if status == "slower":
            text = summarise([each.slowdown for each in group if each.slowdown])
        elif status == "faster":
            text = f"{many}{'at best ' * bool(many)}{top.change:+.1%} in {top.key.case}"
        elif top.change:
            text = f"{many}{top.change:+.1%} in {top.key.case}, not confirmed"
        else:
            text = f"{many}{'such as ' * bool(many)}{top.key.case}: the median did not settle"
        yield op, Change(status, text, tuple(each.key.case for each in group))


def _most_telling_first(
    movements: Sequence[_Movement],
) -> tuple[tuple[SeriesKey, Status | None], ...]:
    """Changed series before steady ones, and within those, ops take turns."""
    order: dict[Status | None, int] = {"slower": 0, "faster": 1, "noisy": 2, None: 3}
    turns: Counter[tuple[str, Status | None]] = Counter()
    ranked = []
    for each in sorted(movements, key=lambda each: (-abs(each.change), each.key)):
        turns[each.key.op, each.status] += 1
        ranked.append((order[each.status], turns[each.key.op, each.status], each))
    ranked.sort(key=lambda row: row[:2])
    return tuple((each.key, each.status) for _, _, each in ranked)


def _notes(now: Digest) -> Iterator[str]:
    info = now.info
    if absent := sorted(set(range(1, info.part_count + 1)) - {part.index for part in info.parts}):
        yield f"of {info.part_count} shards, this night lacks {', '.join(map(str, absent))}"
    elif info.status != "complete":
        yield "the run did not finish, so some cases have no result"
    if now.header.damaged_lines:
        yield f"{counted(now.header.damaged_lines, 'damaged line')} in results.jsonl left out"


def _rank(status: Status | None) -> int:
    return STATUSES.index(status) if status else len(STATUSES)
