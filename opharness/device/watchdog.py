"""A deadline in shared memory: the device process sets it, and its supervisor enforces it."""

import mmap
import os
import time

_BYTES = 24  # three doubles: the deadline, the grace, and whether a suite's function is running


class Watchdog:
    """With no file it is shared with nobody, which suits an op that is called in-process."""

    def __init__(self, descriptor: int = -1) -> None:
        if descriptor >= 0:
            os.ftruncate(descriptor, _BYTES)
        self._deadline = memoryview(mmap.mmap(descriptor, _BYTES)).cast("d")

    def arm(self, seconds: float) -> None:
        self._deadline[0] = time.monotonic() + seconds

    def disarm(self) -> None:
        self._deadline[0] = 0.0

    @property
    def grace_s(self) -> float:
        """How long a process that has missed its deadline must still be left alive."""
        return self._deadline[1]

    @grace_s.setter
    def grace_s(self, seconds: float) -> None:
        self._deadline[1] = seconds

    def note_suite_function(self, running: bool) -> None:
        self._deadline[2] = running

    @property
    def in_suite_function(self) -> bool:
        return bool(self._deadline[2]) and not self.armed

    @property
    def armed(self) -> bool:
        return self._deadline[0] != 0

    @property
    def expired(self) -> bool:
        return 0 < self._deadline[0] < time.monotonic()
