"""A simulated call's timeline in the Chrome trace format, which Perfetto opens."""

from collections.abc import Iterator
from typing import Any

from opharness.profiling.call import Call
from opharness.profiling.launches import PIPE_NAMES, PIPES


def chrome_trace(call: Call) -> dict[str, Any]:
    """A process for each core, and a thread for each of its pipes."""
    return {"displayTimeUnit": "ns", "traceEvents": list(_events(call))}


def _events(call: Call) -> Iterator[dict[str, Any]]:
    def named(what: str, process: int, thread: int, name: str) -> dict[str, Any]:
        return {
            "ph": "M",
            "name": f"{what}_name",
            "pid": process,
            "tid": thread,
            "args": {"name": name},
        }

    def span(
        name: str, process: int, thread: int, start: float, length: float, **args: str
    ) -> dict[str, Any]:
        # Whole nanoseconds, as Perfetto keeps them, or neighbours would seem to overlap.
        first, last = round(start, 3), round(start + length, 3)
        times = {"ts": first, "dur": round(last - first, 3)}
        return {"ph": "X", "name": name, "pid": process, "tid": thread, **times, "args": args}

    yield named("process", 1, 1, "stream (modelled)")
    yield from (
        named("thread", 1, at, name) for at, name in enumerate(("kernels", "phases", "memory"), 1)
    )
    processes: dict[str, int] = {}
    threads: set[int] = set()
    now = 0.0
    for launch in call.launches:
        start = now + launch.fixed_us
        yield span(
            f"{launch.name}<<<{launch.blocks}>>>", 1, 1, now, launch.time_us, at=launch.place
        )
        yield span("launch", 1, 2, now, launch.fixed_us)
        yield span("cores", 1, 2, start, launch.cores_us)
        if (rest := launch.time_us - launch.fixed_us - launch.cores_us) > 0:
            yield span("held up by memory", 1, 2, start + launch.cores_us, rest)
        yield span("traffic at full bandwidth", 1, 3, start, launch.memory_us)
        places = [one.place for one in launch.lines]
        for event in launch.events:
            line, core = launch.lines[event.line], launch.core_name(event.core)
            if core not in processes:
                processes[core] = len(processes) + 2
                yield named("process", processes[core], 0, core.replace(" ", " core "))
            thread = 10 * processes[core] + PIPES.index(line.pipe)
            if thread not in threads:
                threads.add(thread)
                yield named(
                    "thread", processes[core], thread, f"{line.pipe} ({PIPE_NAMES[line.pipe]})"
                )
            begin = start + event.start_us
            yield span(
                line.api, processes[core], thread, begin, event.busy_us, at=places[event.line]
            )
        now += launch.time_us
