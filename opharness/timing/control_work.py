"""A fixed piece of host work, timed between samples to tell how fast the machine is just then.

A shared machine can run half as fast for minutes on end, in every process. Only a control
tells that apart from a slower op.
"""

from statistics import median
from time import perf_counter

_INTERVAL_S = 0.001


class Control:
    def __init__(self) -> None:
        self._times_us: list[float] = []
        self._due = 0.0

    def sample_if_due(self) -> None:
        if perf_counter() >= self._due:
            _work()  # untimed, so that what the op evicted does not count
            began = perf_counter()
            _work()
            ended = perf_counter()
            self._times_us.append((ended - began) * 1e6)
            self._due = ended + _INTERVAL_S

    @property
    def time_us(self) -> float | None:
        return round(median(self._times_us), 3) if self._times_us else None


def _work() -> None:
    """Changing this breaks the comparison with recorded controls."""
    sorted(map(str, range(100)))
