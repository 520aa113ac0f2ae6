"""The supervisor's side of the fork server and its device processes. Imports no torch."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from opharness.device.faults import Crashed, CrashedInSuite, Hung, Silent
from opharness.device.protocol import Batch, Reply, Value
from opharness.device.watchdog import Watchdog
from opharness.errors import UserError
from opharness.ops.user_modules import is_users

if TYPE_CHECKING:
    from opharness.machine.target import Target

_POLL_S = 0.05
_IMPORT_LIMIT_S = 600
_KEPT_OUTPUT_BYTES = 8192
SHOW_STACK = signal.SIGRTMAX - 1  # has a device process print where it is


class ForkServer:
    """Starts importing torch at once, in the background, before it is known for which device."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._log = _new_log()
        self._start()

    def prepare(self, target: "Target", jobs: str) -> None:
        self._greeting = (target, str(self._root), jobs)
        if self._inherited != (dict(os.environ), sys.path):  # as a conftest.py may change them
            self._stop()
            self._start()
        with contextlib.suppress(OSError):  # it has ended, and `fork` says how
            self._connection.send(self._greeting)

    def fork(self, descriptors: Sequence[int]) -> int:
        try:
            return self._fork(descriptors)
        except (EOFError, OSError):  # something killed it
            self._stop()
            self._start()
        try:
            self._connection.send(self._greeting)
            return self._fork(descriptors)
        except (EOFError, OSError):
            raise UserError(
                f"Python {_ending(self._process.wait())} while importing torch. "
                f"Run `opharness doctor`. It printed:\n{take_output(self._log.fileno())}"
            ) from None

    def reap(self, pid: int) -> int | None:
        """Ends a device process, and gives its exit code where that is known."""
        if pid not in self._children:
            return None
        self._children.remove(pid)
        try:
            self._connection.send(pid)
            code: int | None = self._connection.recv()
        except (EOFError, OSError):
            return None
        return code

    def close(self) -> None:
        self._stop()
        self._log.close()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        self._inherited = dict(os.environ), list(sys.path)
        self._ready = False
        self._children: set[int] = set()
        with theirs:
            # Not `-m`, which would put the project ahead of the modules that torch needs.
            path = sorted(map(str, sys.path), key=lambda entry: entry in ("", str(self._root)))
            start = f"import sys; sys.path[:] = {path!r}; import opharness.device.server as s"
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"{start}; s.main({theirs.fileno()})"],
                cwd=self._root,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for pytest alone
            )

    def _fork(self, descriptors: Sequence[int]) -> int:
        if not self._ready:
            stuck = f"Importing torch took over {_IMPORT_LIMIT_S} s. Run `opharness doctor`."
            answered = self._connection.poll(_IMPORT_LIMIT_S)
            if problem := self._connection.recv() if answered else stuck:
                self._stop()
                raise UserError(problem)
            self._ready = True
        self._connection.send(None)
        with socket.socket(fileno=os.dup(self._connection.fileno())) as channel:
            socket.send_fds(channel, [b"f"], descriptors)
        pid: int = self._connection.recv()
        self._children.add(pid)
        return pid

    def _stop(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()


class DeviceProcess:
    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._connection: Connection
        self._connection, theirs = Pipe()
        self._log = _new_log()
        with theirs, tempfile.TemporaryFile() as deadline:
            self._watchdog = Watchdog(deadline.fileno())
            self.pid = server.fork([theirs.fileno(), deadline.fileno(), self._log.fileno()])

    @property
    def alive(self) -> bool:
        """False once it is closed, or if it ended between calls."""
        return not self._connection.closed and not self._connection.poll(0)

    def start(self, batch: Batch[Value], limit_s: float) -> Reply[Value]:
        """Gives the first reply, and `receive` each further one. A job's exception is raised.

        The watchdog bounds each call to an op; `limit_s` bounds each stretch of other work.
        """
        with contextlib.suppress(OSError):  # it has ended, and `receive` says how
            self._connection.send(batch)
        return self.receive(limit_s)

    def receive(self, limit_s: float) -> Reply[Any]:
        try:
            self._await_reply(limit_s)
            reply: Reply[Any] = self._connection.recv()
        except (EOFError, OSError):
            output = take_output(self._log.fileno())
            kind = CrashedInSuite if self._watchdog.in_suite_function else Crashed
            raise kind(_ending(self.close()), output) from None
        except BaseException:  # a hang or Ctrl-C: a late reply must not answer the next call
            self.close()
            raise
        sys.stderr.write(reply.output)  # for pytest to capture
        if reply.error is not None:
            raise reply.error
        return reply

    def close(self) -> int | None:
        self._connection.close()
        self._log.close()
        return self._server.reap(self.pid)

    def _await_reply(self, limit_s: float) -> None:
        since = time.monotonic()
        while not self._connection.poll(_POLL_S):
            if self._watchdog.expired:
                output = take_output(self._log.fileno())
                self._connection.poll(self._watchdog.grace_s)  # until the card ends the kernel
                raise Hung("hung", output)
            if self._watchdog.armed:
                since = time.monotonic()
            elif time.monotonic() - since > limit_s:
                output = take_output(self._log.fileno())
                raise Silent(f"gave no answer in {limit_s:g} s{self._place()}", output)

    def _place(self) -> str:
        """The line of the user's Python at which the process is stuck, if it is at one."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, SHOW_STACK)
        self._connection.poll(4 * _POLL_S)
        frames = re.findall(r'File "(.*)", line (\d+) in', take_output(self._log.fileno()))
        return next((f" (at {file}:{line})" for file, line in frames if is_users(file)), "")


def _new_log() -> IO[bytes]:
    return tempfile.TemporaryFile("a+b", buffering=0)


def take_output(log: int) -> str:
    """The end of what a process has printed, which is then forgotten."""
    size = os.fstat(log).st_size
    if not size:
        return ""
    data = os.pread(log, _KEPT_OUTPUT_BYTES, max(0, size - _KEPT_OUTPUT_BYTES))
    os.ftruncate(log, 0)
    os.lseek(log, 0, os.SEEK_SET)  # the writer shares this offset
    return data.decode(errors="replace")


def _ending(code: int | None) -> str:
    if code is None:
        return "was killed"
    if code >= 0:
        return f"exited with code {code}"
    with contextlib.suppress(ValueError):
        return f"crashed with {signal.Signals(-code).name} ({signal.strsignal(-code)})"
    return f"crashed with signal {-code}"
