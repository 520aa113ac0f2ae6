"""Reads npu-smi, the driver's status tool. Only queries are ever run."""

import re
import subprocess
from dataclasses import dataclass

# `npu-smi info` gives each chip two rows: its card, name and health; then its id and bus address.
_CHIP_ROWS = re.compile(
    r"^\| *(\d+) +(\S+) *\| *([A-Za-z]+) *\|.*\n\| *(\d+)[ \d]*\| *(?:[\dA-Fa-f]+:|NA)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Chip:
    npu_id: int
    chip_id: int
    name: str  # "910B4" on Atlas A2; just "Ascend910" on A3
    health: str  # "OK", "Warning", "Alarm" or "Critical"


def chips() -> list[Chip]:
    """Every chip in the machine. None if npu-smi is missing or fails."""
    rows = _CHIP_ROWS.findall(output_of("npu-smi", "info"))
    return [Chip(int(npu), int(chip), name, health) for npu, name, health, chip in rows]


def soc_version() -> str | None:
    """The first chip's name as the compiler wants it."""
    for chip in chips():
        if not chip.name.startswith("Ascend"):
            return f"Ascend{chip.name}"
        board = output_of(*f"npu-smi info -t board -i {chip.npu_id} -c {chip.chip_id}".split())
        fields = dict(re.findall(r"^\s*(Chip Name|NPU Name)\s*:[ \t]*(\S+)", board, re.MULTILINE))
        if len(fields) == 2:
            return f"{fields['Chip Name']}_{fields['NPU Name']}"
    return None


def output_of(*command: str) -> str:
    """Nothing if the program is missing or hangs, as one may beside a damaged driver."""
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
