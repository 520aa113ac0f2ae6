"""The toolkit that this compiler is in, and the programs that it runs."""

import os
import shlex
import subprocess
from pathlib import Path

from .source import CompileError

TOOLKIT = Path(__file__).resolve().parents[2]
DEBUG = os.environ.get("OPHARNESS_SIM_DEBUG") == "1"
GXX = [
    *(shlex.split(os.environ.get("CXX", "")) or ["g++"]),
    *shlex.split(os.environ.get("OPHARNESS_SIM_CXXFLAGS", "")),
]
if Path(GXX[0]).name == "bisheng":  # a project may make it its C++ compiler too
    GXX[0] = "g++"


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    # Bytes pass through as they are, in whatever encoding the source has.
    return subprocess.run(
        ["env", "LC_ALL=C", *command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        close_fds=False,
    )


def run(*command: str | Path) -> str:
    done = attempt(*command)
    if done.returncode != 0:
        raise CompileError(done.stderr)
    return done.stdout
