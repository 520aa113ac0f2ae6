"""Times two builds in turns, so that whatever the machine does, it does to both."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from opharness.check_table import OF_THE_OP
from opharness.device.faults import NoCard
from opharness.device.protocol import Job, job
from opharness.errors import UserError
from opharness.history.detection import pairs
from opharness.history.detection.policy import log_limit
from opharness.metrics import COSTS, METRICS, Metric, rule
from opharness.profiling.changes import what_changed
from opharness.results import Pair, Timing
from opharness.runner.attempt import Attempt
from opharness.runner.case_runner import CaseRunner
from opharness.runner.other_commit import OtherCommit
from opharness.runner.project import JOBS
from opharness.suite import Case, Suite

_TURNS = 4  # of each process, after one to warm up
_SHARE_OF_A_TIMING = 14  # one turn's samples are this part of those that the case took alone


@dataclass
class Contest:
    """One case, and what has come of it so far."""

    suite: Suite
    case: Case
    samples: int  # that timing it alone took
    old_suite: Suite | None = None
    ratios: list[float] = field(default_factory=list)  # one for each pair of processes, in logs
    turns: tuple[list[Timing], list[Timing]] = field(default_factory=lambda: ([], []))
    pair: Pair | None = None
    failure: Attempt | None = None  # of the new build


Enough = Callable[[Contest], bool]


def time_in_turns(
    old: OtherCommit,
    new: CaseRunner,
    contests: Sequence[Contest],
    all_in_git: bool = True,
    enough: Enough | None = None,
) -> None:
    """Gives each contest a pair. Fresh processes take turns until it is clear, or `enough`."""
    enough = enough or _is_clear
    for one in contests:
        try:
            one.old_suite = old.bound(one.suite)
        except UserError as error:
            one.pair = Pair(old.commit, str(error))
    checked = set[str]()
    going = [one for one in contests if one.pair is None]
    for count in range(1, pairs.MOST + 1):
        for runner in (old.runner, new):
            runner.stop()
            runner.project.supervisor.replace()
        for one in going:
            try:
                _take_turns(old.runner, new, one, old_first=count % 2 == 1)
                if one.old_suite and one.suite.op.name not in checked:
                    old.check_own_code(one.old_suite, all_in_git)
                    checked.add(one.suite.op.name)
            except (UserError, NoCard) as error:
                one.pair = Pair(old.commit, str(error))
        going = [one for one in going if not (one.pair and one.pair.trouble)]
        if count >= pairs.FEWEST:
            usual = pairs.usual_deviation([one.ratios for one in contests])
            for one in going:
                one.pair = _pair(old.commit, one, usual, new.project.info.clock == "model")
            going = [one for one in going if not enough(one)]
        if not going:
            break
    old.project.supervisor.replace()


def forget_if_old_is_wrong(old: OtherCommit, one: Contest) -> None:
    """A wrong answer may well be a quick one."""
    if one.old_suite and one.pair and _is_worse(one, METRICS):
        try:
            errors = old.runner.check(one.old_suite, one.case).errors
        except UserError:  # its references are not tonight's
            return
        if wrong := [error for error in errors if error.check in OF_THE_OP]:
            one.pair = Pair(old.commit, f"Its op {wrong[0].message}.")


def reading_of(one: Contest) -> pairs.Reading:
    assert one.pair is not None
    limit = log_limit(one.suite.timing.threshold)
    return pairs.reading(one.pair.change, one.pair.error, one.pair.processes, limit)


def change_in(one: Contest, metric: Metric, simulated: bool) -> float:
    """As a log. 0 if either build gave no value."""
    assert one.pair is not None
    old, new = one.pair.old, one.pair.new
    if metric == "time":
        return one.pair.change
    return rule(metric, simulated).growth(old[metric], new[metric]) if metric in old else 0.0


def _is_clear(one: Contest) -> bool:
    is_confirmed = len(one.ratios) >= pairs.CONFIRMING
    return reading_of(one) != "unclear" and (is_confirmed or not _is_worse(one, COSTS))


def _is_worse(one: Contest, metrics: Sequence[Metric]) -> bool:
    """Enough to be worth a closer look: by half of the tightest threshold."""
    assert one.pair is not None
    given = dict(one.suite.timing.thresholds) | {"time": one.suite.timing.threshold}
    return any(
        change_in(one, metric, False) >= log_limit(given.get(metric, rule(metric).threshold)) / 2
        for metric in metrics
    )


def _take_turns(old: CaseRunner, new: CaseRunner, one: Contest, old_first: bool) -> None:
    assert one.old_suite is not None
    sides = [(0, old, one.old_suite), (1, new, one.suite)][:: 1 if old_first else -1]

    def run(work: Job[Attempt], order: int) -> dict[int, Timing | None]:
        timings = {}
        for side, runner, suite in sides[::order]:
            attempt = runner.attempt(suite, work)
            if attempt.errors or attempt.skipped:
                one.failure = attempt if side and attempt.errors else None
                what = attempt.errors[0].message if attempt.errors else attempt.skipped
                raise UserError(f"{'The new' if side else 'Its'} op did not run: {what}.")
            timings[side] = attempt.timing
        return timings

    for _, runner, _ in sides:
        runner.project.supervisor.ready()  # before the lock, for which others may be waiting
    turn, ratios = job(JOBS.turn, max(one.samples // _SHARE_OF_A_TIMING, 1)), []
    with new.project.supervisor.seat.using(alone=True):
        run(job(JOBS.begin_turns, one.case, new.project.options.seed), 1)
        is_exact = new.project.info.clock == "model"
        if not is_exact:
            run(turn, 1)
        for number in range(1 if is_exact else _TURNS):
            timings = run(turn, 1 if number % 2 else -1)
            before, after = timings[0], timings[1]
            assert before and after
            if not (before.time_us and after.time_us):
                raise UserError("One of the two does no work on the device.")
            ratios.append(math.log(after.time_us / before.time_us))
            one.turns[0].append(before)
            one.turns[1].append(after)
    one.ratios.append(median(ratios))


def _pair(commit: str, one: Contest, usual: float, is_modelled: bool) -> Pair:
    is_exact = is_modelled and len(set(one.ratios)) == 1
    change, error = (one.ratios[0], 0.0) if is_exact else pairs.estimate(one.ratios, usual)
    old: dict[Metric, float] = {}
    new: dict[Metric, float] = {}
    for metric in METRICS:
        sides = [[getattr(each, rule(metric).field) for each in turns] for turns in one.turns]
        if None not in (*sides[0], *sides[1]):
            old[metric], new[metric] = (min(v) if metric == "host" else median(v) for v in sides)
    old["time"] = new["time"] / math.exp(change)  # so that the two agree with their ratio
    what = what_changed(one.turns[0][0].work, one.turns[1][0].work)
    return Pair(commit, "", len(one.ratios), change, error, old, new, what)
