"""One call of an op on a card, as torch_npu's profiler saw it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from opharness.profiling.kernel_details import CardKernel
from opharness.profiling.launches import PIPE_NAMES
from opharness.profiling.limits import gain
from opharness.results import Limit

# All are pragmatic, and none has been tried on a card.
_LAUNCH_US = 5.0  # a kernel this short is mostly its own start
_FULL = 0.8  # of the time, or of the measured bandwidth
_FEW_CORES = 0.5


@dataclass(frozen=True)
class CardCall:
    kernels: list[CardKernel]
    least: tuple[int, int]  # bytes to read, and to write
    peak_bytes_per_s: float | None
    cores: tuple[int, int]  # the chip's cube and vector cores
    trace: Path | None

    @property
    def time_us(self) -> float:
        return sum(one.time_us for one in self.kernels)

    @property
    def bound_us(self) -> float:
        peak = self.peak_bytes_per_s
        return min(sum(self.least) / peak * 1e6, self.time_us) if peak else 0.0

    @property
    def pipes(self) -> dict[str, float]:
        """Each one's busy time, over all of the kernels."""
        busy_us = defaultdict[str, float](float)
        for kernel in self.kernels:
            for pipe, share in kernel.pipes.items():
                busy_us[pipe] += share * kernel.time_us
        return dict(busy_us)

    @property
    def limit(self) -> tuple[Limit | None, str, float, str]:
        """Of the kernel that takes longest: with its pipe, the most to be saved, and in words."""
        kernel = max(self.kernels, key=lambda one: one.time_us)
        pipe, share = max(kernel.pipes.items(), key=lambda one: one[1], default=("", 0.0))
        cores = self.cores["VECTOR" in kernel.core or kernel.core == "MIX_AIV"]
        used = min((kernel.blocks or cores) / cores, 1)
        most = min(self.time_us - self.bound_us, kernel.time_us)
        if self.bound_us >= _FULL * self.time_us:
            return "memory", "", most, "memory, at nearly the speed of a plain copy"
        if kernel.time_us <= _LAUNCH_US * kernel.launches:
            return "launch", "", 0.0, "the launch"
        if used <= _FEW_CORES:
            why = f"imbalance between cores, as {kernel.blocks} of {cores} work"
            return "imbalance", "", min(most, kernel.time_us * (1 - used)), why
        if share >= _FULL:
            name = f"the {PIPE_NAMES[pipe.split()[-1]]} pipe ({pipe})"
            return "pipe", pipe, most, f"{name}, which is busy {share:.0%} of the time"
        if pipe:
            why = f"waiting, as its busiest pipe works {share:.0%} of the time"
            return "waiting", "", min(most, kernel.time_us * (1 - share)), why
        return None, "", most, f"something that the profiler does not show for {kernel.core}"

    @property
    def sentence(self) -> str:
        _, _, saved_us, why = self.limit
        name = max(self.kernels, key=lambda one: one.time_us).name
        return f"{name} is bound by {why}; {gain(self.time_us, saved_us)}."
