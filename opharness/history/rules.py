"""The one judge: from a run's record and its past to its verdict and exit status. It is pure."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from opharness.history.coverage import Loss, open_losses, would_run
from opharness.history.movements import (
    Movement,
    most_telling_first,
    movements,
    timing_changes,
    untimed_slowdowns,
)
from opharness.history.notes import against, is_first, notes, unpaired
from opharness.history.outcomes import outcome_changes
from opharness.history.past import Past, future_date
from opharness.history.slowdowns import Slowdown
from opharness.history.store.digest import Digest
from opharness.history.store.standings import PASSES, State
from opharness.history.verdict import STATUSES, Change, OpVerdict, Problem, Status, Verdict
from opharness.wording import counted

_LIKELY_Z = 3.0  # standard errors of a pair
_ONE_SHARD = "This is one shard. `opharness import --gate` judges the whole night."


def decide(past: Past, gate: bool = False) -> Verdict:
    """`gate` adds one to a run that was made without."""
    now, info = past.now, past.now.info
    gate, strict = gate or bool(info.settings.get("gate")), bool(info.settings.get("strict"))
    moved = [one for key in now.series for one in movements(past.timeline, key)]
    moved += untimed_slowdowns(past)
    slowdowns = tuple(each.slowdown for each in moved if each.slowdown)
    every_loss = open_losses([*past.alike, now], past.acceptances)
    losses = [one for one in every_loss if _is_due(one, now)]
    checked = [entry for entry in reversed(past.earlier) if entry.checks is not None]
    changes = [
        *outcome_changes(now, checked),
        *_without_evidence(now),
        *_loss_changes(losses, now),
        *timing_changes(moved),
    ]
    gaps = list(_gaps(past, moved))
    problems = [*_run_problems(past), *_op_problems(now, changes, gate, strict)]
    problems += [*_slowdown_problems(now, slowdowns), *gaps] * gate
    doubts = [
        *(one.text for one in gaps if not gate),
        *unpaired(now),
        *_unclear_pairs(moved),
        *[_ONE_SHARD] * info.is_shard,
    ]
    return Verdict(
        against=against(past),
        is_first=is_first(past),
        ops=_by_op(now, changes),
        slowdowns=slowdowns,
        losses=tuple(losses),
        pairs=tuple((each.key, each.pair) for each in moved if each.pair),
        problems=tuple(problems),
        doubts=tuple(doubts),
        notes=(*notes(past, every_loss, len(every_loss) - len(losses)), *past.notes),
        series=most_telling_first(moved),
        timeline=past.timeline,
    )


def _run_problems(past: Past) -> Iterator[Problem]:
    """What fails any run."""
    now, info = past.now, past.now.info
    yield from (Problem(error, counted(len(info.errors), "error")) for error in info.errors)
    yield from (Problem(fault, "damaged record") for fault in now.header.faults(now.folder))
    if info.is_after(past.present):
        yield Problem(future_date(now), "dated in the future")
    states = (one.state for cases in now.standings.values() for one in cases.values())
    undone = Counter(states)["not_run"] + max((info.planned or 0) - now.header.results, 0)
    if absent := sorted(set(range(1, info.part_count + 1)) - {part.index for part in info.parts}):
        text = f"Of {info.part_count} shards, this night lacks {', '.join(map(str, absent))}."
        yield Problem(f"{text} Run each, and import it.", "incomplete")
    elif info.status == "running":
        text = "The run was killed, or is still going. `opharness report` shows what it recorded."
        yield Problem(text, "unfinished")
    elif info.status != "complete" and not info.errors:
        yield Problem("The run did not finish.", "unfinished")
    elif info.is_watch and not (info.errors or _checked_any(now)):
        text = (
            "No call to one of your ops was checked. Select tests that call one through torch.ops."
        )
        yield Problem(text, "no results")
    elif not (now.header.ops or info.errors or info.is_shard):
        yield Problem("No case was run. Check what selects the cases.", "no results")
    if undone and not now.header.damage:
        yield Problem(f"No result for {counted(undone, 'case')}.", f"{undone:,} not run")


def _checked_any(now: Digest) -> bool:
    states = {one.state for cases in now.standings.values() for one in cases.values()}
    return not states.isdisjoint({*PASSES, "failed", "xfailed"})


def _op_problems(
    now: Digest, changes: Sequence[tuple[str, Change]], gate: bool, strict: bool
) -> Iterator[Problem]:
    ops: dict[Status, list[str]] = defaultdict(list)
    for op, change in changes:
        # A guessed suite may be at fault itself.
        if gate or strict or change.status != "unchecked" or op not in now.info.inferred:
            ops[change.status].append(op)
    if ops["newly failing"] or ops["still failing"]:
        yield Problem("")
    rules: list[tuple[Status, bool, str]] = [
        ("unchecked", True, "No case vouches for {}. Mend the op, or its suite."),
        ("missing", gate or strict, "{} vanished. Bring it back, or run {}."),
        ("lost coverage", gate or strict, "Coverage of {} was lost. Mend it, or run {}."),
        ("values not compared", strict, "--opharness-strict: give {} a reference."),
        ("not simulated", strict, "--opharness-strict: check {} on a card, and deselect it here."),
        ("uncovered", strict, "--opharness-strict: give {} a suite."),
    ]
    for status, fails, text in rules:
        if fails and (names := ops[status]):
            yield Problem(text.format(_some_of(names), _accept_command(now, names[0])))


def _slowdown_problems(now: Digest, slowdowns: Sequence[Slowdown]) -> Iterator[Problem]:
    real = [one for one in slowdowns if not one.is_harmless]
    if own := [one for one in real if one.cause in ("code", "unknown")]:
        ops = list(dict.fromkeys(one.key.op for one in own))
        text = (
            f"A slowdown is open in {_some_of(ops)}. Fix it, or run {_accept_command(now, ops[0])}."
        )
        yield Problem(text + _bisect_hint(now, own))
    if shared := [one for one in real if one.cause == "shared"]:
        yield Problem(
            "Many ops slowed together, and no pair shows whether code or the machine did it. "
            f"Fix it, or run {_accept_command(now, '--cause=shared')}.{_bisect_hint(now, shared)}"
        )
    if upgraded := [one for one in real if one.cause == "machine"]:
        changes = dict.fromkeys(f"{name} {text}" for one in upgraded for name, text in one.changed)
        yield Problem(
            f"The same code is slower since {', '.join(changes)}. "
            f"Go back, or run {_accept_command(now, '--cause=machine')}."
        )


def _bisect_hint(now: Digest, slowdowns: Sequence[Slowdown]) -> str:
    ops = (one.key.op for one in slowdowns if one.commits.range and not one.commits.culprit)
    return next((f" {_command(now, 'bisect', op)} finds the commit." for op in ops), "")


def _unclear_pairs(moved: Sequence[Movement]) -> Iterator[str]:
    """They fail nothing, since a busy machine makes them too, but they are no clean pass."""
    unclear = (
        (one.key.op, one.pair) for one in moved if one.pair and one.pair.reading == "unclear"
    )
    if ops := sorted({op for op, pair in unclear if pair.change > _LIKELY_Z * pair.error}):
        yield f"{_some_of(ops)} may be slower. Run again when the machine is quiet."


def _some_of(ops: Sequence[str]) -> str:
    return ops[0] + f" and {counted(len(ops) - 1, 'other op')}" * (len(ops) > 1)


def _gaps(past: Past, moved: Sequence[Movement]) -> Iterator[Problem]:
    """Evidence that a gate needs, and lacks."""
    now = past.now
    yield from (Problem(flaw, "history in doubt") for flaw in past.flaws)
    if now.header.ops and not (_checked_any(now) or now.info.is_shard or now.info.imported_from):
        yield Problem("Every case was refused or skipped.", "nothing passed")
    for each in (one for one in moved if not one.pair):
        last = past.timeline.points(each.key)[0][-1]
        if each.status == "noisy" and each.change > 0 and last["attempts"] > last["repeats"] == 0:
            why = now.reasons.get((each.key.op, each.key.case)) or "it gave no time"
            text = f"{each.key.op} {each.key.case} looks slower, and could not be timed again"
            yield Problem(f"{text}: {why}", "slowdown in doubt")
    if past.is_baseline and now.header.ops and (which := _not_in_baseline(past)):
        old = past.earlier[0]
        has = f"{counted(len(old.points), 'timing')} on {old.info.device.name}"
        yield Problem(
            f"The baseline {old.folder} has nothing to compare with {which}: it has {has}, "
            f"{old.info.device.clock} clock. Name a whole run on the same kind of device.",
            "nothing compared",
        )


def _not_in_baseline(past: Past) -> str:
    """What the baseline cannot speak for. An op that a whole one lacks is just new."""
    now, old = past.now, past.earlier[0]
    if not now.series:
        return "" if past.alike else "this run"
    common = {key.op for key in now.series if len(past.timeline.points(key)[1]) > 1}
    kinds = {key[2:] for key in past.keys.values()}
    # A shard's few benchmarks may all be new.
    if not (common or (now.info.is_shard and now.series[0][2:] in kinds)):
        return "this run"
    return next((key.op for key in now.series if not (key.op in common or old.covers(key.op))), "")


def _without_evidence(now: Digest) -> Iterator[tuple[str, Change]]:
    for op, cases in now.standings.items():
        states = Counter(one.state for one in cases.values())
        if states["no_reference"]:
            text = "has no reference, so its calls were only held to each other"
            yield op, Change("values not compared", text)
        if states["not_simulated"]:
            yield op, _not_simulated(now, op)
        # Neither an xfail nor an answer of zeros makes up for cases that zeros would pass.
        loose = states["zeros_pass"]
        answers: tuple[State, ...] = ("compared", "no_reference", "failed", "not_run")
        answered = any(states[one] for one in answers) or (states["zeros"] and not loose)
        if answered or states["not_simulated"] or not now.covers(op):
            continue
        if (states["xfailed"] or states["untimed"]) and not loose:
            yield op, Change("only xfailed", "passed no case that compares values")
        else:
            reasons = Counter(filter(None, (now.reasons.get((op, case)) for case in cases)))
            why = max(reasons, key=reasons.__getitem__, default="none had values to compare")
            yield op, Change("unchecked", f"was judged in no case: {why}")
    for op in now.info.uncovered:
        yield op, Change("uncovered", uncovered_text(op))


def _not_simulated(now: Digest, op: str) -> Change:
    cases = tuple(case for case, one in now.standings[op].items() if one.state == "not_simulated")
    reasons = dict.fromkeys(now.reasons.get((op, case), "") for case in cases)
    lacks = "; ".join(reason.removeprefix("not simulated: ") for reason in reasons)
    return Change("not simulated", f"{counted(len(cases), 'case')}: {lacks}", cases)


def uncovered_text(op: str) -> str:
    return f"has no suite and no reference. Run `opharness init {shlex.quote(op)}`."


def _is_due(loss: Loss, now: Digest) -> bool:
    """A narrow run answers for what it was asked to run. The rest stays open."""
    if loss.case in now.standings.get(loss.op, ()):
        return True
    info = now.info
    if loss.case:
        return now.covers(loss.op) and any(info.reaches(one, loss.kind) for one in loss.had)
    if loss.op in info.ops:
        return would_run(info, loss.had[0], loss.kind)
    # A nightly that always leaves a case out is as whole as it ever was.
    return info.whole or (info.knows_every_op and loss.had[0].partial)


def _loss_changes(losses: Sequence[Loss], now: Digest) -> Iterator[tuple[str, Change]]:
    by_op = defaultdict(list)
    for loss in losses:
        by_op[loss.op].append(loss)
    for op, (first, *others) in by_op.items():
        cases = tuple(one.case for one in (first, *others))
        if not first.case:
            yield op, Change("missing", first.what)
            continue
        why = now.reasons.get((op, first.case))
        text = f"{f'{len(cases):,} cases; ' * bool(others)}{first.text}{f': {why}' * bool(why)}"
        yield op, Change("lost coverage", text, cases)


def _by_op(now: Digest, changes: Sequence[tuple[str, Change]]) -> tuple[OpVerdict, ...]:
    found: dict[str, list[Change]] = {op: [] for op in now.header.ops}
    for op, change in sorted(changes, key=lambda pair: STATUSES.index(pair[1].status)):
        found.setdefault(op, []).append(change)

    def rank(op: str) -> tuple[int, str]:
        return STATUSES.index(found[op][0].status) if found[op] else len(STATUSES), op

    return tuple(OpVerdict(op, tuple(found[op])) for op in sorted(found, key=rank))


def _accept_command(now: Digest, op: str) -> str:
    return _command(now, "accept", op, "--reason", "TEXT")


def _command(now: Digest, name: str, op: str, *more: str) -> str:
    given = now.info.settings.get("reports")
    reports = ["--reports", str(given)] * bool(given)
    return f"`{shlex.join(['opharness', name, op, *reports, *more])}`"
