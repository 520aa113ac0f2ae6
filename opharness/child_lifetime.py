"""Ties a child process's life to its parent's."""

import ctypes
import signal

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl  # found now: the loader's lock may be held after a fork


def end_with_parent(by: signal.Signals = signal.SIGKILL) -> None:
    """Call it in the child."""
    _prctl(_PR_SET_PDEATHSIG, by)
