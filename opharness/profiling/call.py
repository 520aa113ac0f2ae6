"""One simulated call of an op, over all of its launches."""

import functools
from collections import Counter
from dataclasses import dataclass, replace

from opharness.profiling.advice import Advice, advise
from opharness.profiling.launches import PIPE_NAMES, PIPES, Launch
from opharness.profiling.limits import Bounds, gain
from opharness.results import Limit, SourceLine, Work
from opharness.wording import duration, size

_KEPT_LINES = 8  # in a run's record


@dataclass(frozen=True)
class Call:
    launches: list[Launch]
    time_us: float  # with its ATen ops and copies
    tensor_bytes: tuple[int, int]  # of what it is given, and of what it gives

    @property
    def moved(self) -> tuple[int, int]:
        return sum(one.read for one in self.launches), sum(one.written for one in self.launches)

    @functools.cached_property
    def least(self) -> tuple[int, int]:
        """Each tensor once, unless the kernels reach only a part of it, as a gather does."""
        reached = [one.distinct or (one.read, one.written) for one in self.launches]
        read, written = (
            min(sum(one[at] for one in reached), self.tensor_bytes[at]) for at in (0, 1)
        )
        return read, written

    @functools.cached_property
    def bounds(self) -> list[Bounds]:
        read, written = (self.least[at] / max(self.moved[at], 1) for at in (0, 1))
        return [Bounds(one, (one.read * read, one.written * written)) for one in self.launches]

    @property
    def other_us(self) -> float:
        """In ATen ops and copies. The stream's clock rounds each task to a nanosecond."""
        rest = self.time_us - sum(one.time_us for one in self.launches)
        return rest if rest > 0.001 * (len(self.launches) + 1) else 0.0

    @property
    def bound_us(self) -> float:
        return self.other_us + sum(one.bound_us for one in self.bounds)

    @functools.cached_property
    def limit(self) -> tuple[Limit, str, float, Launch]:
        """That of the kernel which takes longest, with what it could save over all its launches."""
        times = Counter[str]()
        for one in self.launches:
            times[one.name] += round(one.time_us * 1e3)
        ((name, _),) = times.most_common(1)
        own = [one for one in self.bounds if one.launch.name == name]
        longest = max(own, key=lambda one: one.launch.time_us)
        limit, pipe, _ = longest.limit
        saved = sum(one.limit[2] for one in own if one.limit[:2] == (limit, pipe))
        return limit, pipe, saved, longest.launch

    @property
    def sentence(self) -> str:
        limit, pipe, saved_us, launch = self.limit
        working, cores = len(launch.working), len(launch.workers)
        busiest = max(launch.slowest.busy_us) / launch.time_us
        if limit == "launch":
            why = (
                f"the launch, which takes {duration(launch.fixed_us + launch.ramp_us)} with no work"
            )
        elif limit == "memory":
            times = sum(self.moved) / max(sum(self.least), 1)
            least = (
                "the least that it needs" if times < 1.05 else f"{times:.2g} times what it needs"
            )
            why = f"memory, moving {size(launch.read + launch.written)}, {least}"
        elif limit == "imbalance":
            why = "imbalance between cores, " + (
                f"as {working} of {cores} work"
                if working < cores
                else "as some end long before others"
            )
        elif limit == "waiting":
            why = f"waiting, as its busiest pipe works {busiest:.0%} of the time"
        else:
            share = launch.slowest.busy_us[PIPES.index(pipe)] / launch.time_us
            why = f"the {PIPE_NAMES[pipe]} pipe ({pipe}), which is busy {share:.0%} of the time"
        return f"{launch.name} is bound by {why}; {gain(self.time_us, saved_us)}."

    @functools.cached_property
    def advice(self) -> list[Advice]:
        """The largest gain first, and once for a place however often it is launched."""
        found: dict[tuple[str, str], Advice] = {}
        for one in (one for bounds in self.bounds for one in advise(bounds)):
            earlier = found.get((one.kind, one.place))
            saves_us = one.saves_us + (earlier.saves_us if earlier else 0)
            found[one.kind, one.place] = replace(earlier or one, saves_us=saves_us)
        return sorted(found.values(), key=lambda one: -one.saves_us)

    @functools.cached_property
    def lines(self) -> list[SourceLine]:
        """The hottest first. Times are those of an average working core."""
        found: dict[tuple[str, str, str], SourceLine] = {}
        for launch in self.launches:
            for line in launch.lines:
                key = line.place, line.api, line.pipe
                was = found.get(key, SourceLine(*key, 0, 0, 0, 0))
                busy_us = round(was.busy_us + line.busy_us / len(launch.working), 4)
                moved = was.read + line.read, was.written + line.written
                found[key] = SourceLine(*key, busy_us, was.calls + line.calls, *moved)
        return sorted(found.values(), key=lambda one: -one.busy_us)

    @property
    def pipes(self) -> dict[str, tuple[float, float]]:
        """The busy and the stalled time of each that is used, on an average working core."""
        found = {}
        for at, pipe in enumerate(PIPES):
            cores = [(core, len(one.working)) for one in self.launches for core in one.working]
            if busy_us := sum(core.busy_us[at] / count for core, count in cores):
                stalled_us = sum(core.stalled_us[at] / count for core, count in cores)
                found[pipe] = round(busy_us, 4), round(stalled_us, 4)
        return found

    def work(self) -> Work:
        limit, pipe, _, launch = self.limit
        single = (
            one
            for each in self.launches
            for one in each.buffers
            if one.count == 1 and one.waited_us
        )
        computing = ("V", "M", *["S"] * (pipe == "S"))  # else the scalar pipe only issues
        return Work(
            limit=limit,
            pipe=pipe,
            bound_us=round(self.bound_us, 4),
            compute_us=round(sum(max(map(one.spread_us, computing)) for one in self.launches), 4),
            memory_us=round(sum(one.memory_us for one in self.launches), 4),
            other_us=round(self.other_us, 4),
            kernels=len(self.launches),
            kernel_place=launch.place,
            cores=len(launch.working),
            evenness=round(
                self.bounds[self.launches.index(launch)].balanced_us / launch.cores_us, 3
            ),
            bytes_read=self.moved[0],
            bytes_written=self.moved[1],
            pipes=self.pipes,
            lines=tuple(self.lines[:_KEPT_LINES]),
            single_buffers=tuple(dict.fromkeys(one.place for one in single)),
        )
