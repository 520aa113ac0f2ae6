"""The device process: runs the functions that its supervisor names, one at a time."""

import ctypes
import os
import pkgutil
import resource
import sys
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import torch

from opharness.build import Target
from opharness.device import faults
from opharness.device.interface import Device, open_device, tensor_marker
from opharness.device.watchdog import Watchdog
from opharness.errors import UserError
from opharness.ops import discovery

_MAX_THREADS = 8
_UNBUFFERED = 2  # _IONBF


def serve(requests: int, deadline: int, log: int) -> int:
    """Answers each request with (value, exception), and gives the process's exit code."""
    for descriptor in (requests, deadline, log):
        os.set_inheritable(descriptor, False)
    os.dup2(log, 1)
    os.dup2(log, 2)
    # Unbuffered, so that what an op prints survives its crash.
    libc = ctypes.CDLL(None)
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _UNBUFFERED, 0)
    sys.stdout = sys.stderr
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # The same for any -n, since the order of a reference's sums follows it.
    torch.set_num_threads(min(_MAX_THREADS, max(1, len(os.sched_getaffinity(0)) // 2)))
    supervisor, watchdog = Connection(requests), Watchdog(deadline)
    device: Device | None = None
    while True:
        try:
            function, arguments = supervisor.recv()
        except EOFError:
            return 0
        reply: tuple[Any, Exception | None]
        try:
            if device is None:
                device = _open(watchdog, *arguments)
                reply = (device.info, None)
            else:
                reply = (pkgutil.resolve_name(function)(device, *arguments), None)
        except (
            SystemExit
        ) as request:  # leaves with the connection open, or we would be killed first
            os._exit(request.code if isinstance(request.code, int) else int(bool(request.code)))
        except (UserError, faults.DeviceFault) as error:
            reply = (None, error.with_traceback(None))
        except Exception:
            reply = (None, RuntimeError(f"in the device process:\n{traceback.format_exc()}"))
        watchdog.disarm()
        sys.stdout.flush()
        supervisor.send(reply)


def load(device: Device, entries: Sequence[str]) -> None:
    discovery.load(entries)


def check_card(device: Device, card: int | None = None) -> None:
    """Raises DeviceFault unless a card gives back what was copied to it."""
    place = device.torch_device if card is None else torch.device(device.torch_device.type, card)
    sent = torch.arange(64, dtype=torch.int32)
    try:
        received = sent.to(place).cpu()
    except Exception as error:
        raise faults.as_fault(error) from None
    if not torch.equal(sent, received):
        raise faults.DeviceFault("a copy to the card and back came out changed")


def _open(watchdog: Watchdog, target: Target, card: int, setup: str | None) -> Device:
    guards = pkgutil.resolve_name(setup)(tensor_marker(target)) if setup else None
    try:
        device = open_device(target, card)
    except UserError:
        raise
    except Exception as error:
        raise faults.as_fault(error) from None
    device.watchdog, device.guards = watchdog, guards
    return device
