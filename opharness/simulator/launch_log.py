"""What the simulated kernels of this process have done. Synchronise the device before asking."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class SimFinding:
    """A fault or a doubt that the simulator's sanitizer saw in a kernel."""

    error: bool  # else a warning
    kind: str  # stable and without numbers: "local-out-of-bounds"
    message: str
    hint: str
    kernel: str
    file: str
    line: int
    block: int  # -1 for none
    launch: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or "simulator"


class Tally(NamedTuple):
    """Since the process began."""

    launches: int  # of kernels, ATen ops and copies
    syncs: int
    held_up_ns: int  # how long this thread has waited for the simulated device, or done its work


_findings: list[SimFinding] = []
_launches: list[tuple[str, int]] = []


def take_findings() -> list[SimFinding]:
    """The findings since the last call. From the first call on, they are no longer printed."""
    _findings.clear()
    _runtime().opharness_sim_take_findings(_FINDING_CALLBACK)
    return _findings.copy()


def take_launches() -> list[tuple[str, int]]:
    """Each kernel launched since the last call, with its blockDim; at most the latest 4,096."""
    _launches.clear()
    _runtime().opharness_sim_take_launches(_LAUNCH_CALLBACK)
    return _launches.copy()


@contextlib.contextmanager
def profiling(found: list[str], detailed: bool) -> Iterator[None]:
    """Adds each kernel's profile to `found`, as JSON. Synchronise before and at the end."""
    take = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda text: found.append(os.fsdecode(text)))
    try:
        switch = ctypes.PyDLL("libascendc_core.so", os.RTLD_NOLOAD).opharness_sim_profile
    except OSError:  # nothing that is loaded has a kernel
        yield
        return
    switch(1 + detailed, take)
    try:
        yield
    finally:
        switch(0, take)


def tally() -> Tally:
    counts = [ctypes.c_uint64() for _ in Tally._fields]
    _runtime().opharness_sim_tally(*map(ctypes.byref, counts))
    return Tally(*(one.value for one in counts))


def describe_launches() -> list[str]:
    """The launches that have not been taken, with their arguments. Like ones are given once."""
    texts: list[bytes] = []
    take = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(texts.append)
    _runtime().opharness_sim_describe_launches(take)
    return [text.decode(errors="replace") for text in dict.fromkeys(texts)]


@functools.cache
def _runtime() -> ctypes.PyDLL:
    return ctypes.PyDLL("libascendcl.so")


def _add_finding(error: bool, *fields: bytes | int) -> None:
    texts = [field.decode(errors="replace") for field in fields if isinstance(field, bytes)]
    kind, message, hint, kernel, file = texts
    line, block = map(int, fields[-2:])
    _findings.append(SimFinding(error, kind, message, hint, kernel, file, line, block))


_FINDING_CALLBACK = ctypes.CFUNCTYPE(
    None, ctypes.c_bool, *[ctypes.c_char_p] * 5, ctypes.c_int, ctypes.c_int
)(_add_finding)
_LAUNCH_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint32)(
    lambda kernel, block_dim: _launches.append((kernel.decode(errors="replace"), block_dim))
)
