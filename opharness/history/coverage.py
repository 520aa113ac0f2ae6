"""Lost coverage: what was once checked, is not now, and was neither mended nor accepted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import Entry, SeriesKey
from opharness.history.store.records import RunInfo
from opharness.history.store.standings import PASSES, State
from opharness.results import Kind

_WORDS: dict[State, str] = {
    "refused": "the op now refuses it",
    "skipped": "is now skipped",
    "zeros_pass": "zeros would now pass it",
    "untimed": "is no longer timed",
}
_FORGETFUL = "0.1."  # the releases that kept no loss open, so that nobody could accept one


@dataclass(frozen=True)
class Loss:
    op: str
    case: str  # empty if the whole op is gone
    kind: Kind
    had: RunInfo  # the last run that had it
    since: RunInfo  # the first that did not
    what: str  # reads on from "passed on 2025-03-01, and"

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
    having = defaultdict(list)
    for run in runs:
        for op, cases in run.standings.items():
            having[op].append(cases)

    def since_accepted(op: str, case: str) -> Iterator[Entry]:
        dates = list(filter(None, (accepted.get((op, case)), accepted.get((op, "")))))
        return (run for run in reversed(runs) if all(run.info.started >= one for one in dates))

    losses = []
    for op in sorted({*having, *(op for run in runs for op in run.info.ops)}):
        if gone := _gone(op, since_accepted(op, "")):
            losses.append(gone)
            continue
        # Runs share their standings, so there are few to look through.
        distinct = {id(cases): cases for cases in having[op]}.values()
        ends = {(case, one.state in PASSES) for cases in distinct for case, one in cases.items()}
        changed = sorted(case for case, passed in ends if not passed and (case, True) in ends)
        losses += filter(None, (_lost(op, case, since_accepted(op, case)) for case in changed))
    if last.opharness.startswith(_FORGETFUL):
        return losses
    return [one for one in losses if not one.since.opharness.startswith(_FORGETFUL)]


def _gone(op: str, runs: Iterator[Entry]) -> Loss | None:
    """`runs` is newest first. Only a whole run can tell that an op is gone."""
    without: list[RunInfo] = []
    registered = False
    for run in runs:
        info, cases = run.info, run.standings.get(op)
        if cases and not without:
            return None
        if not run.whole:
            continue
        day = info.started.date()
        for later in without[::-1] if cases or (op in info.ops and not registered) else ():
            # Another release may find other ops, or guess no suite for one.
            same_release = later.opharness == info.opharness
            if op not in later.ops and not registered and (cases or same_release):
                return Loss(op, "", "correctness", info, later, f"was there on {day}, and is gone")
            for kind in {one.kind for one in (cases or {}).values()}:
                if later.reaches(info, kind) and (same_release or op not in info.inferred):
                    return Loss(op, "", kind, info, later, f"ran on {day}, and has no case now")
        if cases:
            return None
        registered |= op in info.ops
        without.append(info)
    return None


def _lost(op: str, case: str, runs: Iterator[Entry]) -> Loss | None:
    """`runs` is newest first."""
    later: list[tuple[Entry, State | None]] = []
    for run in runs:
        standing = run.standings.get(op, {}).get(case)
        if standing and standing.state in PASSES:
            break
        later.append((run, standing and standing.state))
    else:
        return None
    had, kind, failing, excused = run.info, standing.kind, False, set[State]()
    for run, state in reversed(later):
        info, what = run.info, ""
        if state in ("failed", "xfailed"):
            failing = state == "failed"
        elif state is None:
            removed = run.covers(op) and info.reaches(had, kind) and had.reaches(info, kind)
            if failing and removed and info.opharness == had.opharness:
                what = "left the suite while it was failing"
        elif state == "zeros_pass" and info.settings.get("seed") != had.settings.get("seed"):
            continue  # other inputs, which may be small by chance
        elif state in _WORDS and state not in excused:
            if _by_upgrade(state, had, info):
                excused.add(state)
            else:
                what = _WORDS[state]
        if what:
            return Loss(op, case, kind, had, info, f"passed on {had.started.date()}, and {what}")
    return None


def _by_upgrade(state: State, had: RunInfo, now: RunInfo) -> bool:
    """A release may skip other cases. A refusal is the op's own, unless the op is as it was."""
    same_code = bool(had.commit) and had.commit == now.commit and not (had.dirty or now.dirty)
    return had.opharness != now.opharness and (state != "refused" or same_code)
