"""Runs cases in the right device process of one build."""

import contextlib
import dataclasses
import functools
import itertools
import time
import weakref
from collections import Counter, deque
from collections.abc import Generator, Iterable
from pathlib import Path

from opharness import git
from opharness.check_table import Allocator, Check
from opharness.checks.calling.suspect import Suspect
from opharness.device.cards import Card
from opharness.device.faults import DeviceFault, NoCard, ProcessLost
from opharness.device.process import DeviceProcess
from opharness.device.protocol import Batch, Job, Reply, Value, job
from opharness.device.supervisor import WORK_LIMIT_S
from opharness.results import Finding, Result
from opharness.runner.attempt import Attempt
from opharness.runner.lost_process import NEVER_RETURNED, lost
from opharness.runner.outcome import judged, unrun
from opharness.runner.project import JOBS, Project
from opharness.runner.provenance import Loaded, Provenance, WorkTree
from opharness.suite import Case, Suite
from opharness.suite.description import describe

# An op that has hung this often and for this long is holding up the night for everyone.
_MAX_HANGS = 10
_MAX_HUNG_S = 600
_MOST_AHEAD = 64  # cases in a batch; the process idles once for each batch

_Replies = Generator[Reply[Value], None, None]


class CaseRunner:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._selected = weakref.WeakKeyDictionary[DeviceProcess, Suite]()
        self._hangs: Counter[str] = Counter()
        self._stopped: dict[str, str] = {}  # why an op runs no more cases
        self._replies: _Replies[Attempt] | None = None
        self._ahead: deque[Case] = deque()  # sent with the batch that `_replies` answers
        self._window = _MOST_AHEAD
        self._provenances: dict[tuple[str, str], Provenance] = {}

    def run(self, suite: Suite, case: Case, upcoming: Iterable[Case] = ()) -> Result:
        """`upcoming` are the suite's cases that will be asked for next. They may start at once."""
        started = time.perf_counter()
        result = unrun(suite, case, self.project.info)
        if reason := self._stopped.get(suite.op.name):
            return dataclasses.replace(result, reason=reason)
        try:
            attempt = self.check(suite, case, upcoming)
            passed = not (attempt.errors or attempt.skipped or attempt.vacuous)
            if case.kind == "benchmark" and passed:
                timing = Batch([job(JOBS.time, case, self.project.options.seed)])
                timed = self._attempt(suite, self._send(suite, timing, alone=True), "stock")
                attempt = attempt.with_timing(timed)
        except NoCard as error:
            return dataclasses.replace(result, reason=str(error))
        self._note_hang(suite, case, attempt)
        result = judged(result, case, attempt, max(time.perf_counter() - started, attempt.seconds))
        if result.timing and (source := self.provenance(suite)):
            uncommitted, outside = bool(source.uncommitted), source.outside_digest
            return dataclasses.replace(result, uncommitted=uncommitted, outside=outside)
        return result

    def check(self, suite: Suite, case: Case, upcoming: Iterable[Case] = ()) -> Attempt:
        """Runs a case's checks once. Nothing is ever retried into a pass."""
        allocator = self._allocator(suite, case)
        if self._replies is None or not self._ahead or self._ahead[0] is not case:
            self._replies = self._send_ahead(suite, case, upcoming, allocator)
        self._ahead.popleft()
        attempt = self._attempt(suite, self._replies, allocator)
        return self._cleared(suite, attempt, attempt.suspect) if attempt.suspect else attempt

    def attempt(self, suite: Suite, work: Job[Attempt]) -> Attempt:
        """One job, in the process that times."""
        self.stop()
        return self._attempt(suite, self._send(suite, Batch([work])), "stock")

    @functools.cached_property
    def work_tree(self) -> WorkTree | None:
        root = self.project.root
        return WorkTree(root) if git.ask(root, "rev-parse", "--verify", "HEAD") else None

    def files(self, suite: Suite) -> Loaded:
        return self._call(suite, job(JOBS.files, self.project.supervisor.loads))

    def provenance(self, suite: Suite) -> Provenance | None:
        """Ask once the op has run, since it may import or read more at its first call."""
        name, tree = (suite.path, suite.op.name), self.work_tree
        if tree and name not in self._provenances:
            self._provenances[name] = tree.provenance(suite, self.files(suite), self.project.builds)
        return self._provenances.get(name)

    def save(self, suite: Suite, case: Case, folder: Path) -> Path:
        """Writes a case's inputs and a standalone script, and gives the script."""
        loads = self.project.supervisor.loads
        return self._call(suite, job(JOBS.save, case, self.project.options.seed, folder, loads))

    def stop(self) -> None:
        """Drops the cases that were sent ahead and never asked for."""
        if self._replies is not None:
            self._replies.close()
        self._replies = None
        self._ahead.clear()

    def _note_hang(self, suite: Suite, case: Case, attempt: Attempt) -> None:
        op = suite.op.name
        self._hangs[op] += attempt.hung
        if self._hangs[op] >= _MAX_HANGS and self._hangs[op] * suite.timeout >= _MAX_HUNG_S:
            self._stopped[op] = f"the op has already hung {self._hangs[op]} times"
        elif any(one.cause == NEVER_RETURNED for one in attempt.errors):
            self._stopped[op] = (
                f"the reference, inputs or compare function of {op} hung in {case.id}"
            )

    def _allocator(self, suite: Suite, case: Case) -> Allocator:
        return suite.allocator(case) if self.project.target.uses_cann else "stock"

    def _send_ahead(
        self, suite: Suite, case: Case, upcoming: Iterable[Case], allocator: Allocator
    ) -> _Replies[Attempt]:
        """The process stops at the first case that is not clean, so a failure runs nothing more."""

        def shares_batch(one: Case) -> bool:
            simple = one.kind == "correctness" and one.check.spec.needs != "second_card"
            return simple and self._allocator(suite, one) == allocator

        self.stop()
        needs_second = case.check.spec.needs == "second_card"
        second = self.project.supervisor.second_card() if needs_second else None
        following = itertools.islice(upcoming, self._window if shares_batch(case) else 0)
        cases = [case, *itertools.takewhile(shares_batch, following)]
        seed, card = self.project.options.seed, second.index if second else None
        batch = Batch([job(JOBS.check, one, seed, card) for one in cases], Attempt.is_clean)
        self._ahead, self._window = deque(cases), 0
        return self._send(suite, batch, allocator, second)

    def _attempt(self, suite: Suite, replies: _Replies[Attempt], allocator: Allocator) -> Attempt:
        ahead, self._ahead, seat = self._ahead, deque(), self.project.supervisor.seat
        try:
            reply = next(replies)
            attempt = dataclasses.replace(reply.value, seconds=reply.seconds)
            self._ahead = ahead if reply.more else deque()
        except (ProcessLost, DeviceFault) as error:
            attempt = lost(error, suite)
        # Twice as many as the last batch got through, so that few are sent in vain.
        self._window = min(self._window + 2, _MOST_AHEAD)
        if seat.target.kind != "cpu":
            attempt = dataclasses.replace(attempt, card=str(seat.card))
        return self._recovered(attempt, allocator) if attempt.spoiled else attempt

    def _call(self, suite: Suite, work: Job[Value]) -> Value:
        self.stop()
        return next(self._send(suite, Batch([work]))).value

    def _send(
        self,
        suite: Suite,
        batch: Batch[Value],
        allocator: Allocator = "stock",
        also: Card | None = None,
        alone: bool = False,
    ) -> _Replies[Value]:
        supervisor = self.project.supervisor
        process = supervisor.ready(allocator)
        if self._selected.get(process) is not suite:
            supervisor.call(job(JOBS.select, suite), allocator)
            self._selected[process] = suite
        limit_s = max(WORK_LIMIT_S, 10 * suite.timeout)
        yield from supervisor.send(batch, allocator, also, limit_s, alone)

    def _cleared(self, suite: Suite, attempt: Attempt, suspect: Suspect) -> Attempt:
        """Blames the call, and not the order, if it is as wrong when it comes first."""
        self.project.supervisor.replace()
        alone = self.check(suite, dataclasses.replace(suspect.case, check=Check.ORDER))
        self.project.supervisor.replace()  # later cases must not inherit its caches
        own = [one for one in alone.errors if one.check == Check.ACCURACY]
        if not own or (alone.allowance_used or 0) < suspect.as_wrong:
            return attempt
        kept = [one for one in attempt.findings if one.cause != suspect.cause]
        known = {(one.check, one.cause) for one in kept}
        on = describe(suite, suspect.case)
        added = (
            dataclasses.replace(one, message=f"{one.message} on ({on})")
            for one in own
            if (one.check, one.cause) not in known
        )
        return dataclasses.replace(attempt, findings=(*added, *kept))

    def _recovered(self, attempt: Attempt, allocator: Allocator) -> Attempt:
        """Starts a fresh process, which checks that the card still answers."""
        supervisor = self.project.supervisor
        card = supervisor.seat.card
        supervisor.replace(allocator)
        with contextlib.suppress(NoCard):  # the next case says so
            supervisor.ready(allocator)
        if card not in supervisor.seat.set_aside:
            return attempt
        # The case is not moved to another card: if it is the cause, it would take them all.
        message = f"was running when card {card.physical} stopped answering; the card is set aside"
        finding = Finding(Check.CARD, "error", message, "lost")
        others = (one for one in attempt.findings if one.cause != NEVER_RETURNED)  # it was the card
        return dataclasses.replace(attempt, findings=(finding, *others), hung=True)
