"""Changes in correctness: newly failing, still failing, fixed and less accurate."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from opharness.history.store.digest import CHECK, Digest, Entry
from opharness.history.store.points import Rows
from opharness.history.store.records import RunInfo
from opharness.history.verdict import Change
from opharness.wording import counted

_WHOLE_RUNS = 3  # looked back over, with the partial runs between them
_MOST_RUNS = 60  # bounds the cost where nearly every run is partial
_LESS_ACCURATE_RATIO = 2.0  # pragmatic: one more bit of error
_LESS_ACCURATE_MARGIN = 0.1  # of the allowance, since tiny errors double for no reason


def comparable(now: RunInfo, runs: Sequence[RunInfo]) -> list[RunInfo]:
    """The earlier runs that tell how this run's cases last ended, newest first."""
    chosen: list[RunInfo] = []
    whole = 0
    for run in reversed(runs):
        alike = run.shares_device(now) and run.is_watch == now.is_watch
        if alike and run.started < now.started and not run.imported_from:
            chosen.append(run)
            whole += run.whole and same_scope(run, now) and _same(run, now, "seed")
            if whole == _WHOLE_RUNS or len(chosen) == _MOST_RUNS:
                break
    return chosen


def outcome_changes(now: Digest, earlier: Sequence[Entry]) -> Iterator[tuple[str, Change]]:
    """`earlier` is newest first."""
    info, ops = now.info, now.header.ops
    same_seed = [entry for entry in earlier if _same(entry.info, info, "seed")]
    seeded, anyhow = _EarlierChecks(same_seed, now), _EarlierChecks(earlier, now)
    # A failure whose case has left the suite is not waiting for a fix.
    elsewhere = [entry for entry in same_seed if not same_scope(entry.info, info)]
    waiting = (_EarlierChecks(elsewhere, now) if info.whole else seeded).failures()
    waiting = waiting[
        seeded.failed(waiting["case"]) & ~np.isin(waiting["case"], now.checks["case"])
    ]
    ids, failed, allowance = now.checks["case"], now.checks["failed"], now.checks["allowance"]
    failed_seeded = seeded.failed(ids)
    failed_before = np.where(seeded.has(ids), failed_seeded, anyhow.failed(ids))
    seen = anyhow.has(ids)
    # Other inputs move one case's error a lot, so those are held against the op's worst.
    usual = np.where(seeded.has(ids), seeded.worst(ids), anyhow.worst_of_op[now.checks["op"]])
    bar = np.maximum(usual * _LESS_ACCURATE_RATIO, usual + _LESS_ACCURATE_MARGIN)
    worse = seen & ~failed & ~failed_before & (allowance > bar)
    failing_ops = set(anyhow.failures()["op"].tolist())

    def cases(mask: NDArray[np.bool_]) -> tuple[str, ...]:
        return tuple(now.cases[place] for place in np.flatnonzero(mask))

    for place in np.unique(now.checks["op"][failed | failed_seeded | worse]).tolist():
        op, own = ops[place], now.checks["op"] == place
        # A case that never ran before is no news about an op that was already failing.
        still = own & failed & (failed_before | (~seen & (place in failing_ops)))
        if names := cases(own & failed & ~still):
            yield op, Change("newly failing", listed(names), names)
        if names := cases(still):
            yield op, Change("still failing", listed(names), names)
        names = cases(own & failed_seeded)
        judged = all(now.standings[op][name].state != "no_reference" for name in names)
        if names and judged and not (own & failed).any() and place not in waiting["op"]:
            yield op, Change("fixed", listed(names), names)
        if names := cases(own & worse):
            top = int(np.argmax(np.where(own & worse, allowance - usual, 0)))
            used = f"{allowance[top]:.0%} of its allowance, up from {usual[top]:.0%}"
            more = f"{len(names):,} cases; " * (len(names) > 1)
            yield op, Change("less accurate", f"{more}{now.cases[top]} uses {used}", names)


class _EarlierChecks:
    """What some earlier runs, newest first, say about each case."""

    def __init__(self, entries: Sequence[Entry], now: Digest) -> None:
        ops = now.header.ops
        places = {op: place for place, op in enumerate(ops)}
        tables = [np.array([(0, len(ops), np.nan, False)], CHECK)]  # so that none is empty
        for entry in entries:
            assert entry.checks is not None
            table = entry.checks.copy()
            renumbered = [places.get(op, len(ops)) for op in entry.header.ops]
            table["op"] = np.array(renumbered, np.int32)[table["op"]]
            if entry.info.opharness != now.info.opharness:
                table["allowance"] = np.nan  # another release may allow more, or less
            tables.append(table)
        checks = np.concatenate(tables)
        self._ids, first, group = np.unique(checks["case"], return_index=True, return_inverse=True)
        self._latest = checks[first]
        passed = np.where(checks["failed"], np.nan, checks["allowance"])
        self._worst = np.full(len(first), np.nan, np.float32)
        np.fmax.at(self._worst, group, passed)
        self.worst_of_op = np.full(len(ops) + 1, np.nan, np.float32)
        np.fmax.at(self.worst_of_op, self._latest["op"], self._worst)

    def _find(self, ids: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self._ids[:-1], ids)

    def has(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray(self._ids[self._find(ids)] == ids)

    def failed(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray(self.has(ids) & self._latest["failed"][self._find(ids)])

    def worst(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        return self._worst[self._find(ids)]

    def failures(self) -> Rows:
        return np.asarray(self._latest[self._latest["failed"]])


def same_scope(one: RunInfo, other: RunInfo) -> bool:
    """In the settings that decide which cases a whole run has."""
    return _same(one, other, "sweep", "only")


def _same(one: RunInfo, other: RunInfo, *settings: str) -> bool:
    return all(one.settings.get(each) == other.settings.get(each) for each in settings)


def listed(cases: tuple[str, ...]) -> str:
    return cases[0] if len(cases) == 1 else f"{counted(len(cases), 'case')}, such as {cases[0]}"
