"""One simulated launch, as the simulator's profile gives it. Times are on the modelled clock."""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from opharness.project_root import shown

PIPE_NAMES = {
    "S": "scalar",
    "V": "vector",
    "M": "cube",
    "MTE1": "L1 load",
    "MTE2": "copy-in",
    "MTE3": "copy-out",
    "FIX": "cube store",
}
PIPES = tuple(PIPE_NAMES)  # in the simulator's order
COPYING = ("MTE2", "MTE3")


@dataclass(frozen=True)
class Placed:
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{shown(Path(os.path.normpath(self.file)))}:{self.line}"


@dataclass(frozen=True)
class Line(Placed):
    """One API on one source line, summed over the cores."""

    api: str
    pipe: str
    busy_us: float
    calls: int
    rows: int  # runs of adjacent bytes in global memory
    read: int
    written: int
    again: int  # bytes read that the same block had read before; only in a detailed profile


@dataclass(frozen=True)
class Buffers(Placed):
    """What one InitBuffer gives a core."""

    memory: str
    room: int
    count: int
    bytes: int  # of each
    end: int
    uses: int  # AllocTensor calls, on all cores
    waited_us: float  # by those, for a buffer to come free


@dataclass(frozen=True)
class Core:
    cube: bool
    blocks: int
    end_us: float
    busy_us: list[float]  # by PIPES
    stalled_us: list[float]  # waiting, before the pipe's last instruction ends


class Event(NamedTuple):
    core: int
    line: int
    start_us: float
    busy_us: float


@dataclass(frozen=True)
class Launch(Placed):
    name: str
    blocks: int
    most_blocks: int  # that the chip runs at once
    time_us: float
    fixed_us: float  # of launching
    cores_us: float  # if memory were no limit
    memory_us: float  # if the cores were none
    ramp_us: float  # starting a block, its first load and its last store, which nothing hides
    us_per_byte: tuple[float, float]  # to read a byte for the first time, and to write one
    overlap_power: float  # the cores' time and the memory's add up as their norm of this order
    cores: list[Core]  # all of the chip's, block by block
    lines: list[Line]
    buffers: list[Buffers]
    events: list[Event]
    is_cut_short: bool  # its events
    distinct: tuple[int, int] | None = None  # bytes read and written; only in a detailed profile

    @staticmethod
    def parse(text: str) -> "Launch":
        given = json.loads(text)
        parts = {"cores": Core, "lines": Line, "buffers": Buffers}
        made = {name: [kind(**one) for one in given[name]] for name, kind in parts.items()}
        return Launch(**given | made | {"events": [Event(*one) for one in given["events"]]})

    @property
    def read(self) -> int:
        return sum(one.read for one in self.lines)

    @property
    def written(self) -> int:
        return sum(one.written for one in self.lines)

    @property
    def buffer_use(self) -> dict[str, tuple[int, int]]:
        """For each local memory: the bytes that a core takes of it, and those that it has."""
        return {
            one.memory: (one.end, one.room) for one in sorted(self.buffers, key=lambda one: one.end)
        }

    def core_name(self, index: int) -> str:
        each = len(self.cores) // self.most_blocks
        block, part = divmod(index, each)
        cubes = self.cores[0].cube
        if cubes and part == 0:
            return f"cube {block}"
        return f"vector {block * (each - cubes) + part - cubes}"

    @functools.cached_property
    def workers(self) -> list[Core]:
        """The chip's cores of the kind that does the most, idle ones too."""
        each = len(self.cores) // self.most_blocks
        busiest = max(self.cores, key=lambda one: max(one.busy_us))
        return [
            one for at, one in enumerate(self.cores) if self.cores[at % each].cube == busiest.cube
        ]

    @functools.cached_property
    def slowest(self) -> Core:
        """Cores that wait at a barrier end together, so the work decides."""
        return max(
            self.workers, key=lambda one: (round(one.end_us / self.cores_us, 1), max(one.busy_us))
        )

    @functools.cached_property
    def working(self) -> list[Core]:
        """A block that finds nothing to do only sets itself up."""
        most = max(max(one.busy_us) for one in self.workers)
        return [one for one in self.workers if max(one.busy_us) > most / 10 or any(one.busy_us[1:])]

    def spread_us(self, pipe: str) -> float:
        """That pipe's work, if all of the chip's cores shared it."""
        return sum(one.busy_us[PIPES.index(pipe)] for one in self.workers) / len(self.workers)
