"""Keeps torch_npu's idle threads off the cores that the simulator needs."""

import contextlib
import ctypes
from collections.abc import Iterator

_SET_TIMER_SLACK = 29  # of prctl; a value of 0 restores the default
_SLACK_NS = 500_000


@contextlib.contextmanager
def calm_threads(wanted: bool) -> Iterator[None]:
    """Threads that start in this block may oversleep by half a millisecond.

    torch_npu's release thread polls with sleeps of 1 µs, which takes a third of a core.
    """
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_TIMER_SLACK, ctypes.c_ulong(_SLACK_NS * wanted))
    try:
        yield
    finally:
        prctl(_SET_TIMER_SLACK, ctypes.c_ulong(0))
