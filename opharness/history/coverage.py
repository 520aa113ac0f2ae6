"""Lost coverage: what was once checked, is not now, and was neither mended nor accepted."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import Entry, SeriesKey
from opharness.history.store.records import RunInfo
from opharness.history.store.standings import PASSES, Standings, State
from opharness.results import Kind

_WORDS: dict[State, str] = {
    "refused": "the op now refuses it",
    "skipped": "is now skipped",
    "not_simulated": "no longer runs",
    "zeros_pass": "zeros would now pass it",
    "untimed": "is no longer timed",
}
_FORGETFUL = "0.1."  # the releases that kept no loss open, so that nobody could accept one


@dataclass(frozen=True)
class Loss:
    op: str
    case: str  # as it was last called; empty if the whole op is gone
    kind: Kind
    had: tuple[RunInfo, ...]  # the runs that had it, from the last in which it passed
    since: RunInfo  # the first that lacked it
    what: str

    @property
    def key(self) -> SeriesKey:
        device = self.since.device
        return SeriesKey(self.op, self.case, device.name, device.clock, device.simulated)

    @property
    def text(self) -> str:
        return f"{self.case} {self.what}".strip()


def open_losses(runs: Sequence[Entry], acceptances: Sequence[Acceptance]) -> list[Loss]:
    """As of the last of these runs, which are of one kind of device, and oldest first."""
    runs = [run for run in runs if not run.info.imported_from]
    if not runs:
        return []
    last = runs[-1].info
    accepted: dict[tuple[str, str], datetime] = {}
    for one in sorted(acceptances, key=lambda one: one.normal_from):
        if one.lost and one.key.device == last.device.name:
            accepted[one.key.op, one.key.case] = one.normal_from
    # Runs share their standings, so there are few to look through.
    distinct: dict[str, dict[int, Standings]] = defaultdict(dict)
    for run in runs:
        for op, cases in run.standings.items():
            distinct[op][id(cases)] = cases

    def since(*dates: datetime | None) -> Iterator[Entry]:
        start = max(filter(None, dates), default=runs[0].info.started)
        return (run for run in reversed(runs) if run.info.started >= start)

    losses = []
    for op in sorted({*distinct, *(op for run in runs for op in run.info.ops)}):
        whole_op = accepted.get((op, ""))
        if gone := _gone(op, since(whole_op)):
            losses.append(gone)
            continue
        seen = {pair for cases in distinct[op].values() for pair in cases.items()}
        passed = {one.call for _, one in seen if one.state in PASSES}
        changed = {one.call for _, one in seen if one.state not in PASSES} & passed
        ids = defaultdict(set)
        for case, standing in seen:
            ids[standing.call].add(case)
        for call in sorted(changed):
            dates = (accepted.get((op, case)) for case in ids[call])
            losses += filter(None, [_lost(op, call, ids[call], since(whole_op, *dates))])
    if last.opharness.startswith(_FORGETFUL):
        return losses
    return [one for one in losses if not one.since.opharness.startswith(_FORGETFUL)]


def would_run(run: RunInfo, earlier: RunInfo, kind: Kind) -> bool:
    """Whether an op that had cases of that kind should have any. Every sweep gives it some."""
    return run.whole and (not run.settings.get("only") or run.reaches(earlier, kind))


def _gone(op: str, runs: Iterator[Entry]) -> Loss | None:
    """`runs` is newest first. Only one that collected every suite can tell that an op is gone."""
    without: list[RunInfo] = []  # those since it last had a case, newest first
    registered = False  # in any of them
    for run in runs:
        info, cases = run.info, run.standings.get(op, {})
        if cases and not without:
            return None
        if run.header.damage or not info.knows_every_op:
            continue
        day = info.started.date()
        for later in reversed(without) if cases or op in info.ops else ():
            # Another release may find other ops, or guess no suite for one.
            same_release = later.opharness == info.opharness
            if not registered and (cases or same_release):
                what = f"was there on {day}, and is gone"
                return Loss(op, "", "correctness", (info,), later, what)
            for kind in sorted({one.kind for one in cases.values()}):
                if would_run(later, info, kind) and (same_release or op not in info.inferred):
                    return Loss(op, "", kind, (info,), later, f"ran on {day}, and has no case now")
        if cases:
            return None
        registered |= op in info.ops
        without.append(info)
    return None


def _lost(op: str, call: str, ids: Collection[str], runs: Iterator[Entry]) -> Loss | None:
    """`runs` is newest first. `ids` are all that the call has gone by."""
    later: list[tuple[Entry, State | None]] = []
    name = ""
    for run in runs:
        cases = run.standings.get(op, {})
        case = next((one for one in ids if one in cases and cases[one].call == call), "")
        name = name or case
        if case and cases[case].state in PASSES:
            break
        later.append((run, cases[case].state if case else None))
    else:
        return None
    passed, kind, excused = run.info, cases[case].kind, set[State]()
    had = (passed, *(run.info for run, state in later if state))
    failed: list[RunInfo] = []
    for run, state in reversed(later):
        info, what = run.info, ""
        if state in ("failed", "xfailed"):
            failed = [*failed, info] if state == "failed" else []
        elif state is None:
            alike = (one for one in failed if info.reaches(one, kind) and one.reaches(info, kind))
            if run.covers(op) and any(one.opharness == info.opharness for one in alike):
                what = "left the suite while it was failing"
        elif state == "zeros_pass" and info.settings.get("seed") != passed.settings.get("seed"):
            continue  # other inputs, which may be small by chance
        elif state in _WORDS and state not in excused:
            if _by_upgrade(state, passed, info):
                excused.add(state)
            else:
                what = _WORDS[state]
        if what:
            return Loss(op, name, kind, had, info, f"passed on {passed.started.date()}, and {what}")
    return None


def _by_upgrade(state: State, passed: RunInfo, now: RunInfo) -> bool:
    """A release may skip other cases. A refusal is the op's own, unless the op is as it was."""
    is_the_ops = state in ("refused", "not_simulated") and not now.has_code_of(passed)
    return passed.opharness != now.opharness and not is_the_ops
