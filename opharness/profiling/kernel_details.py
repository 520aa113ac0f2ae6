"""Reads kernel_details.csv, in which torch_npu's profiler gives a row to each launch on a card."""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError, at

_NAME, _CORE, _TIME = "Name", "Accelerator Core", "Duration(us)"
_OTHER_NAMES = {
    "Block Num": "Block Dim",  # in newer versions
    "Op Name": _NAME,  # these are of CANN's op_summary, from which the file is made
    "OP Type": "Type",
    "Task Type": _CORE,
    "Task Duration(us)": _TIME,
}
_PIPES = {
    "scalar": "S",
    "vec": "V",
    "mac": "M",
    "mte1": "MTE1",
    "mte2": "MTE2",
    "mte3": "MTE3",
    "fixpipe": "FIX",
}
_COLLECTIVES = ("HCCL", "COMMUNICATION")
_MEND = "Profile again, and leave the file as torch_npu.profiler writes it."

_Row = dict[str, str]


@dataclass(frozen=True)
class CardKernel:
    name: str
    core: str  # such as AI_VECTOR_CORE, MIX_AIC, AI_CPU or HCCL
    launches: float  # in one call
    blocks: int | None
    time_us: float  # in one call, over its launches
    pipes: dict[str, float]  # each one's busy share; in a mixed kernel the cube's start "cube "


@dataclass(frozen=True)
class _Launch:
    kernel: tuple[str, str, int | None]  # its name, core and blocks
    time_us: float
    pipes: dict[str, float]


def read_kernel_details(path: Path, calls: int) -> list[CardKernel]:
    """The kernels of `calls` like calls, costliest first. Each blockDim of one counts apart."""
    kernels: dict[tuple[str, str, int | None], list[_Launch]] = {}
    with at(str(path)):
        for launch in _launches(path):
            kernels.setdefault(launch.kernel, []).append(launch)
    found = [_summed(launches, calls) for launches in kernels.values()]
    return sorted(found, key=lambda kernel: -kernel.time_us)


def _launches(path: Path) -> list[_Launch]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = [row for row in csv.reader(file, strict=True) if row] or [[]]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"cannot be read as a CSV file in UTF-8: {error}. {_MEND}") from None
    columns = [_OTHER_NAMES.get(name, name) for name in map(str.strip, header)]
    if missing := [name for name in (_NAME, _CORE, _TIME) if name not in columns]:
        raise UserError(f"has no column {' or '.join(map(repr, missing))}. {_MEND}")
    launches = []
    for number, cells in enumerate(rows, 2):
        with at(f"row {number}"):
            if len(cells) != len(columns):
                raise UserError(f"has {len(cells)} cells under {len(columns)} headings. {_MEND}")
            launches.append(_launch(dict(zip(columns, map(str.strip, cells), strict=True))))
    if not any(launch.time_us for launch in launches):
        raise UserError("has no kernel with a time. Check that the op runs on the card.")
    return launches


def _launch(row: _Row) -> _Launch:
    core = row[_CORE]
    # A collective's name has a serial number in it, so no two launches would be of one kernel.
    name = row.get("Type", row[_NAME]) if core in _COLLECTIVES else row[_NAME]
    cube = _shares(row, "aic_")
    others = _shares(row, "aiv_") or _shares(row, "")  # older chips have one kind of core
    prefix = "cube " if others or core.startswith("MIX") else ""
    pipes = others | {prefix + pipe: share for pipe, share in cube.items()}
    return _Launch((name, core, int(_number(row, "Block Dim")) or None), _number(row, _TIME), pipes)


def _shares(row: _Row, side: str) -> dict[str, float]:
    """Nothing for a kind of core that took no part, which has zeros or N/A throughout."""
    columns = {pipe: f"{side}{word}_ratio" for word, pipe in _PIPES.items()}
    shares = {pipe: _number(row, column) for pipe, column in columns.items() if column in row}
    return shares if any(shares.values()) else {}


def _number(row: _Row, column: str) -> float:
    text = row.get(column, "")
    try:
        value = 0.0 if text in ("", "N/A") else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UserError(f"{column} is {text!r}, and not a number from 0 up. {_MEND}")
    return value


def _summed(launches: list[_Launch], calls: int) -> CardKernel:
    name, core, blocks = launches[0].kernel
    busy_us: dict[str, float] = defaultdict(float)
    measured_us = 0.0  # a launch with no counters is not an idle one
    for launch in launches:
        if launch.pipes and launch.time_us:
            measured_us += launch.time_us
            for pipe, share in launch.pipes.items():
                busy_us[pipe] += share * launch.time_us
    pipes = {pipe: us / measured_us for pipe, us in busy_us.items()}
    time_us = sum(launch.time_us for launch in launches)
    return CardKernel(name, core, len(launches) / calls, blocks, time_us / calls, pipes)
