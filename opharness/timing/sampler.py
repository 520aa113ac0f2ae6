"""Times a workload with device events."""

import functools
import math
from dataclasses import dataclass, replace
from statistics import median
from time import perf_counter, sleep
from typing import Any, Literal

from opharness.device.interface import Device
from opharness.profiling.call import Call
from opharness.profiling.launches import Launch
from opharness.results import Timing, Work
from opharness.timing.conditions import Lead, Scratch
from opharness.timing.control_work import Control
from opharness.timing.launch_count import queued_tasks
from opharness.timing.statistics import Estimate, ExactRule, NoisyRule, estimate
from opharness.timing.workload import Workload

Cache = Literal["cold", "warm"]

_IDLE_CALLS = 3
_RELEASE_S = 0.02  # for earlier launches to drop their tensors
_SYNCHRONISE_JITTER_US = 20.0
# Seconds of warm-up, and of sampling after it. A card takes longer to raise its clocks.
_WARM_UP_S = {"device": 0.05, "wall": 0.01}
_LEAST_S = 0.025


@dataclass(frozen=True)
class _IdleCall:
    """One call on an idle device."""

    time_us: float
    host_us: float
    beyond_us: float  # how long other streams ran on after the timed one
    tensor_bytes: tuple[int, int]
    peak_bytes: int | None  # the most memory that it held at once, by torch's allocator
    # An earlier launch drops its tensors from another thread, a little after the synchronise.
    # If anything was freed before the peak, it may have been those, and the peak reads too low.
    peak_in_doubt: bool
    launches: int | None = None
    syncs: int | None = None


class Sampler:
    """Making one calls the op a few times, to see what must be queued ahead of it.

    On the modelled clock, `call` is the profile of one of those: its totals, unless `detailed`.
    """

    def __init__(
        self, device: Device, work: Workload, cache: Cache | None, detailed: bool = False
    ) -> None:
        self._device = device
        self._work = work
        # On a CPU a flush evicts the interpreter as well, so it is made only when asked for.
        self._cache: Cache = cache or ("warm" if device.info.kind == "cpu" else "cold")
        self._modelled = device.info.clock == "model"
        self._scratch = Scratch(device)
        # Those of an asynchronous device can be queried and waited for, too.
        self._start: Any = device.event()
        self._end: Any = device.event()
        self._host_us: list[float] = []
        self._least_host_us = math.inf
        self._lead: Lead | None = None
        self._control = Control()
        queued = self._device.asynchronous and not self._modelled
        profiles: list[str] = []
        idle = [self._idle_call(profiles, detailed) for _ in range(_IDLE_CALLS if queued else 1)]
        time_us, moved = idle[0].time_us + idle[0].beyond_us, idle[0].tensor_bytes
        self.call = Call([*map(Launch.parse, profiles)], time_us, moved)
        if idle[-1].peak_in_doubt:
            sleep(_RELEASE_S)
            idle.append(self._idle_call([]))
        self._idle = idle[-1]
        self._launches = self._count_launches() if device.info.kind == "npu" else idle[-1].launches
        self._escapes = all(one.beyond_us > 0.02 * one.time_us for one in idle)
        if queued and not self._escapes:
            self._lead = Lead(min(one.host_us for one in idle))

    def sample(self) -> float:
        """The device time of one call, in µs."""
        while (time_us := self._try_sample()) is None:
            pass
        self._control.sample_if_due()
        return time_us

    def measure(self, budget_s: float) -> Timing:
        """Samples until the median has settled, or the budget is spent."""
        return self._timing(self._estimate(budget_s))

    def turn(self, samples: int) -> Timing:
        """A few samples, between those of another build."""
        return self._timing(estimate([self.sample() for _ in range(samples)]))

    def _timing(self, result: Estimate) -> Timing:
        last, lead, host_us = self._idle, self._lead, median(self._host_us)
        simulated, waits = self._device.info.simulated, lead.abandoned if lead else None
        # On a card, the host time of an op that waits is the device's.
        has_host_time = simulated or (lead is not None and not waits)
        return Timing(
            time_us=result.median,
            low_us=result.low,
            high_us=result.high,
            samples=result.samples,
            noisy=result.noisy,
            cache=self._cache,
            host_us=host_us,
            launch_bound=lead is not None and (lead.abandoned or host_us > result.median),
            escapes_stream=self._escapes,
            bytes_moved=sum(last.tensor_bytes),
            peak_memory_bytes=last.peak_bytes,
            control_us=self._control.time_us,
            least_host_us=round(self._least_host_us, 3) if has_host_time else None,
            syncs=last.syncs if simulated or waits is None else int(waits),
            launches=self._launches,
            work=self._summary,
        )

    @functools.cached_property
    def _summary(self) -> Work | None:
        return self.call.work() if self.call.launches else None

    def _count_launches(self) -> int:
        with self._work.bind(self._work.fresh_arguments()) as call:
            count = queued_tasks(call)
            self._device.synchronize()
        return count

    def _estimate(self, budget_s: float) -> Estimate:
        rule: ExactRule | NoisyRule
        if self._modelled:
            rule = ExactRule(budget_s, round(self._idle.time_us + self._idle.beyond_us, 3))
        else:
            rule = NoisyRule(budget_s, _WARM_UP_S[self._device.info.clock], _LEAST_S)
        began = perf_counter()
        while not (result := rule.add(self.sample(), perf_counter() - began)):
            pass
        return result

    def _idle_call(self, profiles: list[str], detailed: bool = False) -> _IdleCall:
        device = self._device
        arguments = self._work.fresh_arguments()
        device.synchronize()
        with self._work.bind(arguments) as call, device.profiling(profiles, detailed):
            if before := _memory_counters(device):
                device.api.reset_peak_memory_stats()
            self._start.record()
            first = device.tally()
            began = perf_counter()
            result = call()
            host_us = (perf_counter() - began) * 1e6
            returned = device.tally()
            self._end.record()
            beyond_us = self._wait_beyond_stream()
        after = _memory_counters(device)
        peak = max(after["peak"] - before["current"], 0) if after else None
        in_doubt = peak is not None and peak != after["allocated"] - before["allocated"]
        moved = self._work.tensor_bytes(arguments, result)
        idle = _IdleCall(self._elapsed_us(), host_us, beyond_us, moved, peak, in_doubt)
        if first and returned and (last := device.tally()):  # the task queue launches later
            launches, syncs = last.launches - first.launches, returned.syncs - first.syncs
            return replace(idle, launches=launches, syncs=syncs)
        return idle

    def _wait_beyond_stream(self) -> float:
        device = self._device
        if not device.asynchronous:
            return 0.0
        if self._modelled:
            device.synchronize()
            after = device.event()
            after.record()
            device.synchronize()
            return float(self._end.elapsed_time(after)) * 1e3
        self._end.synchronize()
        busy_us, idle_us = self._synchronise_us(), self._synchronise_us()
        return max(busy_us - 3 * idle_us - _SYNCHRONISE_JITTER_US, 0.0)

    def _synchronise_us(self) -> float:
        began = perf_counter()
        self._device.synchronize()
        return (perf_counter() - began) * 1e6

    def _try_sample(self) -> float | None:
        """One call's time, or None if the device may have waited for the host within it."""
        lead, start, end = self._lead, self._start.record, self._end.record
        copies = math.ceil(lead.length_us / self._scratch.copy_us) if lead else 0
        # The copies evict the op's data, so for a warm cache an untimed call follows them.
        rehearsal = self._work.fresh_arguments() if copies and self._cache == "warm" else None
        for _ in range(copies):
            self._scratch.copy()
        if rehearsal is not None:
            with self._work.bind(rehearsal) as call:
                call()
        with self._work.bind(self._work.fresh_arguments()) as call:
            if self._cache == "cold" and not self._modelled:
                self._scratch.flush()
            if self._escapes:
                self._device.synchronize()  # or the other stream would start before the timer
            before = self._device.tally()
            start()
            began = perf_counter()
            result = call()
            returned = perf_counter()
            if self._escapes:
                self._device.synchronize()
            end()
            after = self._device.tally()
            kept_up = lead is None or not self._start.query()
            self._device.synchronize()
        del result  # only now: freeing it is not part of the call
        if lead and not lead.accepts(kept_up):
            return None
        held_up_us = (after.held_up_ns - before.held_up_ns) / 1e3 if before and after else 0
        self._host_us.append((returned - began) * 1e6)
        self._least_host_us = min(self._least_host_us, max(self._host_us[-1] - held_up_us, 0))
        return self._elapsed_us()

    def _elapsed_us(self) -> float:
        return round(float(self._start.elapsed_time(self._end)) * 1e3, 3)


def _memory_counters(device: Device) -> dict[str, int]:
    return device.api.memory_stats_as_nested_dict()["allocated_bytes"]["all"] if device.api else {}
