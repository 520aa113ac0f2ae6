"""What bounds a launch: for each thing that could, the time that would be left without it."""

import functools
from dataclasses import dataclass

from opharness.profiling.launches import COPYING, PIPES, Launch
from opharness.results import Limit
from opharness.wording import duration

_FED, _MENDABLE = 0.9, 0.85  # pragmatic
_NEAR = 0.03  # of the time: less than this is not worth calling a gain


@dataclass(frozen=True)
class Bounds:
    """A launch beside the least traffic that its part of the op needs."""

    launch: Launch
    least_bytes: tuple[float, float]  # read and written

    @property
    def least_memory_us(self) -> float:
        costs = zip(self.least_bytes, self.launch.us_per_byte, strict=True)
        return min(sum(count * us for count, us in costs), self.launch.memory_us)

    @property
    def bound_us(self) -> float:
        """No kernel beats the launch, the least traffic, or the cube's multiplications."""
        launch = self.launch
        least = max(launch.ramp_us, self.least_memory_us, launch.spread_us("M"))
        return min(launch.fixed_us + least, launch.time_us)

    def time_with(self, cores_us: float | None = None, memory_us: float | None = None) -> float:
        """If the cores or the memory took only so long. They overlap as in the model."""
        launch = self.launch
        cores_us = launch.cores_us if cores_us is None else max(cores_us, launch.ramp_us)
        memory_us = launch.memory_us if memory_us is None else memory_us
        power = launch.overlap_power
        both_us: float = (cores_us**power + memory_us**power) ** (1 / power)
        return min(launch.fixed_us + both_us, launch.time_us)

    def saved_us(self, cores_us: float | None = None, memory_us: float | None = None) -> float:
        return self.launch.time_us - max(self.time_with(cores_us, memory_us), self.bound_us)

    @property
    def overlapped_us(self) -> float:
        """The cores' time if no pipe waited for another."""
        return max(self.launch.slowest.busy_us) + self.launch.ramp_us

    @property
    def balanced_us(self) -> float:
        """The same, if all of the chip's cores shared the work evenly."""
        launch = self.launch
        work = sum(max(one.busy_us) for one in launch.workers) / len(launch.workers)
        return launch.ramp_us + (launch.cores_us - launch.ramp_us) * work / max(
            launch.slowest.busy_us
        )

    def without_us(self, *pipes: str) -> float:
        """The same, if these pipes' work took no time."""
        busy = dict(zip(PIPES, self.launch.slowest.busy_us, strict=True))
        saved = max(map(busy.pop, pipes))
        return max(self.launch.cores_us - saved, max(busy.values()) + self.launch.ramp_us)

    @functools.cached_property
    def limit(self) -> tuple[Limit, str, float]:
        """That whose removal would save the most; its pipe; and what can be saved of it."""
        launch = self.launch
        # Where memory takes about as long as the cores do, their copying is part of that limit.
        is_fed = launch.memory_us >= _FED * (launch.cores_us - launch.ramp_us)
        without_memory = self.time_with(self.without_us(*COPYING) if is_fed else None, 0)
        left: list[tuple[float, Limit, str]] = [
            (launch.time_us - launch.fixed_us - min(launch.ramp_us, launch.cores_us), "launch", ""),
            (without_memory, "memory", ""),
            (self.time_with(self.balanced_us), "imbalance", ""),
            (self.time_with(self.overlapped_us), "waiting", ""),
        ]
        # No pipe's work can all go, and copying least of all, so what can be mended comes first.
        mended_us = min(time_us for time_us, *_ in left[2:])
        for pipe in PIPES:
            time_us = self.time_with(self.without_us(pipe))
            is_clear = time_us < _MENDABLE * mended_us and pipe not in COPYING
            if is_clear or mended_us >= _MENDABLE * launch.time_us:
                left.append((time_us, "pipe", pipe))
        time_us, limit, pipe = min(left, key=lambda one: one[0])
        if limit in ("launch", "memory"):
            time_us = 0
        return limit, pipe, launch.time_us - max(time_us, self.bound_us)


def gain(time_us: float, saved_us: float) -> str:
    if saved_us < _NEAR * time_us:
        return "almost nothing could be gained there"
    share = min(saved_us / time_us, 0.99)
    return f"at most {share:.0%} could be gained, down to {duration(time_us - saved_us)}"
