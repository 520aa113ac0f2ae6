"""Patterns that plainly cost time. Each is named only if mending it would save a tenth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from opharness.profiling.launches import COPYING, PIPES, Line, Placed
from opharness.profiling.limits import Bounds
from opharness.wording import counted, size

Kind = Literal["double_buffering", "read_again", "tiny_copies", "scalar_loop", "idle_cores"]

# All are pragmatic.
_WORTH_IT = 0.1  # of the launch's time
_LEAST_US = 1.0  # more blocks and more buffers have costs of about this size
_PART = 0.1  # of the launch's traffic, or of a core's time, that a line must have
_A_LOOP = 8  # calls for each working core
_ROUNDS = 3  # uses of a queue for each working core; with fewer, there is little to overlap
_TINY_COPY, _TINY_ROW = 2048, 128  # bytes; a copy's latency is that of moving some 16 KiB
_GOOD_COPY = 16 << 10


@dataclass(frozen=True)
class Advice:
    kind: Kind
    kernel: str
    file: str
    line: int
    place: str
    text: str
    saves_us: float  # at most


_Found = Iterator[tuple[Kind, Placed, str, float]]


def advise(bounds: Bounds) -> list[Advice]:
    rules = (_scalar_loops, _read_again, _tiny_copies, _single_buffers, _idle_cores)
    return [
        Advice(kind, bounds.launch.name, at.file, at.line, at.place, text, saves_us)
        for rule in rules
        for kind, at, text, saves_us in rule(bounds)
        if saves_us >= max(_WORTH_IT * bounds.launch.time_us, _LEAST_US)
    ]


def _scalar_loops(bounds: Bounds) -> _Found:
    launch, cores = bounds.launch, len(bounds.launch.working)
    accesses = ("GetValue", "SetValue", "pointer access")
    lines = [one for one in launch.lines if one.api in accesses and one.calls >= _A_LOOP**2 * cores]
    scalar_us = sum(one.busy_us for one in lines) / cores
    if lines and scalar_us >= _PART * launch.cores_us:
        text = (
            f"A scalar loop reads or writes {sum(one.calls for one in lines):,} elements one at a "
            "time. Copy tiles with DataCopy, and compute on them with vector instructions."
        )
        saved = bounds.saved_us(launch.cores_us - scalar_us, bounds.least_memory_us)
        yield "scalar_loop", max(lines, key=lambda one: one.busy_us), text, saved


def _read_again(bounds: Bounds) -> _Found:
    launch, moved = bounds.launch, bounds.launch.read + bounds.launch.written
    for line in launch.lines:
        if line.pipe == "MTE2" and line.again >= max(_PART * moved, 1):
            text = (
                f"{line.api} reads {size(line.again)} that the same core has already read. "
                "Load it once, before the loop, and keep it in the unified buffer."
            )
            # A copy that goes takes its share of the waiting with it.
            left = 1 - line.again / moved
            copying = launch.slowest.busy_us[PIPES.index("MTE2")] * line.again / launch.read
            cores_us = min(
                launch.cores_us - copying, max(launch.cores_us * left, _computing_us(bounds))
            )
            yield "read_again", line, text, bounds.saved_us(cores_us, bounds.least_memory_us)


def _tiny_copies(bounds: Bounds) -> _Found:
    launch, moved = bounds.launch, bounds.launch.read + bounds.launch.written

    def is_tiny(line: Line) -> bool:
        amount = line.read + line.written
        is_copy = line.pipe in COPYING and amount >= max(_PART * moved, 1)
        small = amount < _TINY_COPY * line.calls or amount < _TINY_ROW * line.rows
        return is_copy and small and line.rows >= _A_LOOP * len(launch.working)

    if lines := [one for one in launch.lines if is_tiny(one)]:
        line = max(lines, key=lambda one: one.rows)
        each = size((line.read + line.written) / line.rows)
        text = (
            f"{line.api} moves {each} at a time, {line.rows:,} times{_also(lines, line)}. "
            f"Copy {size(_GOOD_COPY)} or more in one run: take larger tiles, or several rows."
        )
        yield "tiny_copies", line, text, bounds.saved_us(0, bounds.least_memory_us)


def _single_buffers(bounds: Bounds) -> _Found:
    launch = bounds.launch

    rounds = _ROUNDS * len(launch.working)
    single = [one for one in launch.buffers if one.count == 1 and one.uses >= rounds]
    # One that waits hides the others, which would wait once it is mended.
    if any(one.waited_us for one in single):
        first = single[0]
        used = max(one.end for one in launch.buffers if one.memory == first.memory)
        fits = used + sum(one.bytes for one in single) <= first.room
        text = (
            f"This queue has one buffer{_also(single, first)}, so copying and computing take "
            f"turns. Give InitBuffer 2 buffers{'' if fits else ', and halve the tiles to fit'}."
        )
        yield "double_buffering", first, text, bounds.saved_us(bounds.overlapped_us)


def _idle_cores(bounds: Bounds) -> _Found:
    launch = bounds.launch
    working, cores = len(launch.working), len(launch.workers)
    if launch.blocks < launch.most_blocks:
        mend = (
            f"blockDim is {launch.blocks}: launch {launch.most_blocks} blocks, and share the work."
        )
    elif launch.blocks % launch.most_blocks:
        mend = f"blockDim is {launch.blocks}: make it {launch.most_blocks}, or a multiple of that."
    else:
        mend = "Share the work evenly among the blocks, in smaller tiles if there are too few."
    idle = f"{cores - working} of the {counted(cores, 'core')} do nothing."
    fault = idle if working < cores else "Some cores end long before others."
    yield "idle_cores", launch, f"{fault} {mend}", bounds.saved_us(bounds.balanced_us)


def _computing_us(bounds: Bounds) -> float:
    return max(bounds.launch.slowest.busy_us[:3])


def _also(found: Sequence[Placed], first: Placed) -> str:
    lines = sorted({one.line for one in found if one.file == first.file} - {first.line})
    return f" (likewise line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))})" * bool(lines)
