"""The ways in which a call can end without an answer, and device errors in plain words."""

import re

_TIMEOUT = "the kernel ran past the card's op timeout"
_MEANINGS = {
    107000: "the runtime refused an argument, such as a blockDim of 0 or over 65,535",
    107001: "there is no such device",
    107002: "the thread has no device set",
    107019: "a wait timed out",
    107020: _TIMEOUT,
    207001: "the device is out of memory",
    207004: "no device was found",
    207018: "the device is out of memory",
    507014: _TIMEOUT,
    507015: "the kernel faulted on an AI core, as a bad address or a bad instruction makes it",
    507016: "the kernel trapped on an AI core, as a failed assert makes it",
    507034: _TIMEOUT,
    507035: "the kernel faulted on a vector core, as a bad or misaligned address makes it",
    507036: "the kernel trapped on a vector core, as a failed assert makes it",
    507046: "a stream's synchronise timed out",
    507047: "an event's synchronise timed out",
}
_TIMEOUTS = frozenset({107019, 107020, 507014, 507034, 507046, 507047})
_CODE = re.compile(r"(?:error ?code|retCode|ret|error)\W{1,4}(?:is\W+)?([125]07\d{3})\b", re.I)
_OUT_OF_MEMORY = re.compile(r"(NPU|CUDA) out of memory|DefaultCPUAllocator: can't allocate")


class Refusal(Exception):
    """The op raised an ordinary exception, and the device is well."""


class Skip(Exception):
    """The case cannot be checked here."""


class OutOfMemory(Exception):
    """An allocation failed. Unlike a fault, this leaves the device usable."""


class DeviceFault(Exception):
    """The device reported an error. It sticks, so the process must be replaced."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code

    @property
    def is_timeout(self) -> bool:
        return self.code in _TIMEOUTS


class ProcessLost(Exception):
    """The device process is gone. `output` is the last that it printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Crashed(ProcessLost):
    """It ended by a signal, or by exit()."""


class Hung(ProcessLost):
    """A call to the op outlasted the suite's timeout."""


class Silent(ProcessLost):
    """Other work, such as opening a card or running a reference, outlasted its limit."""


def is_out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or _code_in(error) in (207001, 207018)
        or bool(_OUT_OF_MEMORY.search(str(error)))
    )


def is_queue_failure(error: BaseException) -> bool:
    """After a queued launch fails, torch_npu drops later ones, yet may synchronise cleanly."""
    return "The Inner error is reported as above" in str(error)


def as_fault(error: BaseException) -> DeviceFault:
    code = _code_in(error)
    if code in _MEANINGS:
        return DeviceFault(f"{_MEANINGS[code]} (CANN error {code})", code)
    return DeviceFault(first_line(error) + (f" (CANN error {code})" if code else ""), code)


def first_line(error: BaseException) -> str:
    """An exception in one line, without the C++ stack that torch appends."""
    line = str(error).strip().partition("\n")[0][:400]
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def _code_in(error: BaseException) -> int | None:
    found = _CODE.search(str(error))
    return int(found[1]) if found else None
