"""What is judged of a benchmark, and how much worse each must get before it counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from opharness.wording import duration, size

Metric = Literal["time", "host", "syncs", "launches", "memory"]


@dataclass(frozen=True)
class Rule:
    """A value counts as worse once `value + slack` has grown by the threshold.

    The slack keeps a small value from tripling by chance, and gives zero a logarithm.
    """

    field: str  # of a Timing
    noun: str
    text: Callable[[float], str]
    threshold: float
    slack: float = 0.0
    exact: bool = False  # the same code gives the same value

    def growth(self, old: float, new: float) -> float:
        """As a log."""
        return math.log((new + self.slack) / (old + self.slack))

    def from_to(self, old: float, new: float) -> str:
        return f"{self.noun} {self.text(old)} → {self.text(new)}"


_RULES: dict[Metric, Rule] = {
    "time": Rule("time_us", "time", duration, 0.05),  # a few times the noise expected of a card
    "host": Rule("least_host_us", "host time", duration, 0.5, 50),
    "syncs": Rule("syncs", "synchronises", "{:,.0f}".format, 0.05, 1, exact=True),
    "launches": Rule("launches", "launches", "{:,.0f}".format, 0.05, 1, exact=True),
    # Not exact, since torch_npu's task queue frees a temporary when it gets to it.
    "memory": Rule("peak_memory_bytes", "peak memory", size, 0.25, 4 << 20),
}
# The simulator's own threads compete with the caller, and a CI runner has other users.
_SIMULATED_HOST = Rule("least_host_us", "host time", duration, 1.0, 500)

METRICS = tuple(_RULES)
COSTS = METRICS[1:]  # those besides the device's time


def rule(metric: Metric, simulated: bool = False) -> Rule:
    return _SIMULATED_HOST if simulated and metric == "host" else _RULES[metric]
