"""The sanitizer's findings in processes that no harness asks: the runtime leaves each in a file."""

import os
from collections.abc import Iterator
from pathlib import Path

from opharness.simulator.launch_log import SimFinding

FINDINGS_FOLDER = "OPHARNESS_SIM_FINDINGS"
_FIELDS = 9  # each ends in NUL


def findings_in(folder: Path) -> Iterator[SimFinding]:
    """Takes them away, oldest first. A place has one file, so it can then be reported again."""
    for path in sorted(folder.iterdir(), key=os.path.getmtime):
        *fields, _ = path.read_text(errors="replace").split("\0")
        if len(fields) == _FIELDS:  # or it is still being written
            path.unlink()
            severity, kind, message, hint, kernel, file, line, block, launch = fields
            yield SimFinding(
                severity == "error",
                kind,
                message,
                hint,
                kernel,
                file,
                int(line),
                int(block),
                launch,
            )
