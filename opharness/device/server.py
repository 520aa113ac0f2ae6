"""The fork server: imports torch once, then forks device processes in milliseconds.

It opens no device, loads no extension and computes nothing, since a fork after any of those is
unsafe. It leads its own process group, and takes the group with it when its client goes.
"""

import contextlib
import gc
import importlib
import os
import pkgutil
import signal
import socket
import sys
import time
import traceback
from multiprocessing.connection import Connection

from opharness import simulator
from opharness.child_lifetime import end_with_parent
from opharness.device.faults import whole
from opharness.errors import UserError
from opharness.machine.target import Target

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_EXIT_WAIT_S = 5  # a process that is stuck in a driver cannot be waited for


def main(descriptor: int) -> None:
    client = Connection(descriptor)
    channel = socket.socket(fileno=os.dup(descriptor))
    try:
        gc.disable()
        _import_torch_alone()
        target, root, jobs = client.recv()
        client.send(_import_all(target, jobs))
        sys.path.insert(0, root)  # only now, or a file of the user's could shadow one of torch's
        while True:
            pid = client.recv()
            client.send(_fork(client, channel, jobs) if pid is None else _reap(pid))
    except (EOFError, ConnectionError):
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os.killpg(0, signal.SIGKILL)


def _import_torch_alone() -> None:
    """Without torch_npu, which must wait to be told of its CANN."""
    given, os.environ[_AUTOLOAD] = os.environ.get(_AUTOLOAD, "1"), "0"
    with contextlib.suppress(Exception):  # the second try reports it
        importlib.import_module("torch")
    os.environ[_AUTOLOAD] = given


def _import_all(target: Target, jobs: str) -> str | None:
    """Gives what went wrong, if anything did."""
    try:
        if target.kind == "sim":
            simulator.activate(target.sim)
        if not target.uses_cann:
            os.environ[_AUTOLOAD] = "0"
        importlib.import_module("torch_npu" if target.uses_cann else "torch")
    except UserError as error:
        return str(error)
    except Exception as error:
        cause = whole(error.__cause__ or error)
        return f"torch could not be imported for {target}: {cause}\nRun `opharness doctor`."
    importlib.import_module("opharness.device.job_loop")
    pkgutil.resolve_name(jobs)
    importlib.import_module("opharness.ops.discovery").snapshot()  # once, for every child
    gc.freeze()  # or each child's collector copies every page
    gc.enable()
    return None


def _fork(client: Connection, channel: socket.socket, jobs: str) -> int:
    from opharness.device import job_loop

    _, descriptors, _, _ = socket.recv_fds(channel, 1, 3)
    if pid := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        return pid
    status = 1
    try:
        end_with_parent()
        client.close()
        channel.close()
        status = job_loop.serve(pkgutil.resolve_name(jobs), *descriptors)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _reap(pid: int) -> int | None:
    """Ends a child, and gives its exit code: negative for a signal, None if it will not go."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + _EXIT_WAIT_S
    while time.monotonic() < deadline:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.002)
    return None
