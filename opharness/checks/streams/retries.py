"""Repeats a queued call until its backlog has held. A call that met no backlog proves nothing."""

from collections.abc import Callable

from opharness.checks.calling.examination import Examination
from opharness.checks.streams.queued_call import QueuedCall
from opharness.device.faults import Inconclusive, Skip

_HOLD_S = 0.01  # far longer than a launch takes
_LONGER_HOLDS_S = (0.1, 0.3, 0.3)  # and than a busy host stalls


class Retries:
    def __init__(self, exam: Examination) -> None:
        self._exam = exam
        self._always_waits: bool | None = None  # for its stream, as the first call shows
        self._missed = False

    def passes(self, attempt: Callable[[float], QueuedCall | None]) -> bool:
        """`attempt` calls the op behind a backlog of so many seconds. It gives None for a fault."""
        for longer_s in (None, *_LONGER_HOLDS_S):
            hold_s = longer_s + 2 * self._exam.subject.host_s if longer_s else _HOLD_S
            if (queued := attempt(hold_s)) is None:
                return False
            # An op that outlasts even a long backlog waits for it. No backlog could do more.
            waits = not queued.stayed_behind and bool(longer_s or self._always_waits)
            if queued.stayed_behind or (queued.was_behind and waits):
                if self._always_waits is None:
                    self._always_waits = waits
                return True
        self._missed, self._always_waits = True, bool(self._always_waits)
        return True

    def conclude(self) -> None:
        """Call it once no fault has been found."""
        if self._missed:
            raise Inconclusive("the device caught up before the op was called, as on a busy host")


def require_queues(exam: Examination) -> None:
    if not exam.device.asynchronous:
        raise Skip(f"{exam.device.info.name} has no streams")
    if ("launch_blocking", "on") in exam.device.info.modes:
        raise Skip("under ASCEND_LAUNCH_BLOCKING=1 nothing stays queued")
