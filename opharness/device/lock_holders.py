"""Who holds a card's lock, for whoever waits for it."""

import contextlib
import os
import pwd
import re
import socket
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from opharness.wording import shortened

_NOTE_BYTES = 512


def sign(lock: int) -> None:
    """Leaves our name in a lock that we took, for those in other containers, who cannot see us."""
    with contextlib.suppress(OSError):  # another user made the file read-only
        if os.fstat(lock).st_nlink == 1:  # anyone can put a link to a file of ours in the folder
            os.pwrite(lock, _signature(os.getpid()), 0)


def holders(lock: int) -> str:
    taken = os.fstat(lock).st_mtime
    found = []
    for pid in _pids(lock):
        with contextlib.suppress(OSError):  # it has just ended
            found.append(f"{_describe(pid)}, since {_moment(max(taken, _started(pid)))}")
    if not found and (note := os.pread(lock, _NOTE_BYTES, 0).decode(errors="replace").strip()):
        found.append(f"a process that cannot be seen from here; {note} took it at {_moment(taken)}")
    text = "; and ".join(found) or "a process that cannot be seen from here"
    return "".join(filter(str.isprintable, text))


@cache
def _signature(pid: int) -> bytes:
    name = f"{_describe(pid)} on {socket.gethostname()}"
    return name.encode(errors="replace")[:_NOTE_BYTES].ljust(_NOTE_BYTES)


def _pids(lock: int) -> Iterator[int]:
    """The kernel names a file by device and inode, but an overlay has another device's number."""
    line = rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) +\w+:\w+:{os.fstat(lock).st_ino} "
    with contextlib.suppress(OSError):
        yield from sorted(set(map(int, re.findall(line, Path("/proc/locks").read_text(), re.M))))


def _describe(pid: int) -> str:
    user: int | str = Path(f"/proc/{pid}").stat().st_uid
    with contextlib.suppress(KeyError):  # as in a container
        user = pwd.getpwuid(int(user)).pw_name
    command = _command(pid)
    if "exec(eval(sys.stdin.readline()))" in command:  # how xdist starts its workers
        command = _command(int(_status(pid)[1]))
    return f"pid {pid} of user {user} (`{shortened(command, 160)}`)"


def _command(pid: int) -> str:
    words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").split()
    return " ".join(Path(word).name if at < 2 else word for at, word in enumerate(words))


def _started(pid: int) -> float:
    after_boot_s = int(_status(pid)[19]) / os.sysconf("SC_CLK_TCK")
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + after_boot_s


def _status(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))
