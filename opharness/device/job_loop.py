"""The device process: runs the jobs that its supervisor sends, one at a time."""

import ctypes
import faulthandler
import os
import resource
import sys
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

import torch

from opharness.device.device_jobs import DeviceJobs
from opharness.device.faults import DeviceFault
from opharness.device.process import SHOW_STACK, take_output
from opharness.device.protocol import Batch, Job, Reply
from opharness.device.watchdog import Watchdog
from opharness.errors import UserError
from opharness.ops import references

_MAX_THREADS = 8
_UNBUFFERED = 2  # _IONBF
_BATCH_S = 0.25  # a batch shares the card's lock, for which a timing may be waiting


def serve(kind: type[DeviceJobs], requests: int, deadline: int, log: int) -> int:
    """Answers each job with a Reply, and gives the process's exit code."""
    for descriptor in (requests, deadline, log):
        os.set_inheritable(descriptor, False)
    os.dup2(log, 1)
    os.dup2(log, 2)
    # Unbuffered, so that what an op prints survives its crash.
    libc = ctypes.CDLL(None)
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _UNBUFFERED, 0)
    sys.stdout = sys.stderr
    faulthandler.register(SHOW_STACK, log, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # The same for any -n, since the order of a reference's sums follows it.
    torch.set_num_threads(min(_MAX_THREADS, max(1, len(os.sched_getaffinity(0)) // 2)))
    supervisor, watchdog = Connection(requests), Watchdog(deadline)
    references.observers.append(watchdog.note_suite_function)
    jobs = kind(watchdog)
    while True:
        try:
            batch: Batch[Any] = supervisor.recv()
        except EOFError:
            return 0
        end = time.monotonic() + _BATCH_S
        for number, job in enumerate(batch.jobs, start=1):
            began = time.monotonic()
            value, error = _run(jobs, job)
            watchdog.disarm()
            sys.stdout.flush()
            now = time.monotonic()
            more = number < len(batch.jobs) and now < end and not error and batch.go_on(value)
            supervisor.send(Reply(value, error, take_output(log), now - began, more))
            if not more:
                break


def _run(jobs: DeviceJobs, job: Job[Any]) -> tuple[Any, Exception | None]:
    try:
        return getattr(jobs, job.method)(*job.arguments, **job.keywords), None
    except SystemExit as request:  # leaves with the connection open, or we would be killed first
        os._exit(request.code if isinstance(request.code, int) else int(bool(request.code)))
    except (UserError, DeviceFault) as error:
        return None, error.with_traceback(None)
    except BaseException:
        return None, RuntimeError(f"in the device process:\n{traceback.format_exc()}")
