"""The ways in which a call can end without an answer, and device errors in plain words."""

import contextlib
import os
import re

from opharness.errors import UserError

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
    507010: "the card's scheduler has lost its heartbeat",
    507014: _TIMEOUT,
    507015: "the kernel faulted on an AI core, as a bad address or a bad instruction makes it",
    507016: "the kernel trapped on an AI core, as a failed assert makes it",
    507017: _TIMEOUT,
    507034: _TIMEOUT,
    507035: "the kernel faulted on a vector core, as a bad or misaligned address makes it",
    507036: "the kernel trapped on a vector core, as a failed assert makes it",
    507046: "a stream's synchronise timed out",
    507047: "an event's synchronise timed out",
    507048: _TIMEOUT,
    507049: "a kernel for both kinds of core faulted, as a bad address makes it",
    507050: "a kernel for both kinds of core trapped, as a failed assert makes it",
    507053: "the card's memory has an error",
    507054: "the card's memory has an error that ECC cannot correct",
}
_TIMEOUTS = frozenset({107019, 107020, 507014, 507017, 507034, 507046, 507047, 507048})
_HARDWARE = frozenset({507010, 507053, 507054})
_CODE = re.compile(r"(?:error ?code|retCode|ret|error)\W{1,4}(?:is\W+)?([125]07\d{3})\b", re.I)
_LOGGED = re.compile(r"^\[E[^]\n]*:\d+\] (.+)", re.M)  # torch's LOG(ERROR)
_QUEUED_OP = re.compile(r"current working operator name is (.+?)\.?$", re.M)
# CANN's own words follow torch_npu's. Each has a code, a process and a time ahead of it.
_FROM_CANN = re.compile(r"^(?:E[A-Z\d]\d{4}\b|simulator:|\w+_Error\w*\(E\w{5}\)).*", re.M)
_STAMP = re.compile(r"\[PID: *\d+\] *|\d{4}-\d\d-\d\d-[\d:.]+ *")
_LOG_BYTES = 1 << 16
_OUT_OF_MEMORY = re.compile(
    r"(NPU|CUDA) out of memory|DefaultCPUAllocator: can't allocate|\bMemoryError"
)


class NoCard(UserError):
    """Every card has been set aside, or another run keeps ours."""


class CannotOpen(UserError):
    """No card could be opened, for a reason that lies in the software or its settings."""

    def __init__(self, cause: str) -> None:
        mend = "Mend what this names in CANN, torch_npu, Python's packages or the environment."
        if "500001" in cause:
            mend += (
                " Before 8.3.RC1, CANN starts its op compiler here, which needs numpy<2 and the "
                "other Python packages that CANN lists. ACL_OP_INIT_MODE=1 puts that off."
            )
        super().__init__(f"The device could not be opened:\n{cause}\n{mend}")


class Refusal(Exception):
    """The op raised an ordinary exception, and the device is well."""


class Skip(Exception):
    """The case cannot be checked here."""


class Inconclusive(Skip):
    """The case could not be checked this time, as on a busy machine. Another run may do better."""


class Unsupported(Skip):
    """The op cannot be called in this way, and says so. That is a limit of it, and no fault."""


class FellBack(UserError):
    """torch_npu ran a call, or a step of it, on the CPU."""

    hint = (
        "register a kernel for PrivateUse1, or use an op that has one; "
        "for a step that belongs on the host, move its tensors with .cpu()"
    )

    def __init__(self, op: str | None) -> None:
        super().__init__(f"{op or 'a step'} has no NPU kernel, so torch_npu runs it on the CPU")
        self.op = op or ""

    def __reduce__(self) -> tuple[type["FellBack"], tuple[str]]:
        return FellBack, (self.op,)


class OnTheHost(FellBack):
    """A plain function made its outputs on the CPU by itself."""

    hint = "name the function that launches the kernels, and see that it has no path for the CPU"

    def __init__(self, op: str | None = None) -> None:
        UserError.__init__(self, "it computes its outputs on the CPU")
        self.op = ""

    def __reduce__(self) -> tuple[type["FellBack"], tuple[str]]:
        return OnTheHost, (self.op,)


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


class Unhealthy(DeviceFault):
    """A card gave a wrong answer to the simplest of questions."""


class ProcessLost(Exception):
    """The device process is gone. `output` is the last that it printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Crashed(ProcessLost):
    """It ended by a signal, or by exit()."""


class CrashedInSuite(Crashed):
    """While a reference, inputs or compare function ran."""


class Hung(ProcessLost):
    """A call to the op outlasted the suite's timeout."""


class Silent(ProcessLost):
    """Other work, such as opening a card or running a reference, outlasted its limit."""


def account(error: DeviceFault | ProcessLost) -> str:
    """Why a card could not be used, in full."""
    if isinstance(error, DeviceFault):
        return str(error)
    return f"the process {error}\n{error.output}".strip()


def blames_card(error: DeviceFault | ProcessLost) -> bool:
    """Whether a failure to use a card must be the card's. Any other may be the software's."""
    if isinstance(error, DeviceFault):
        return isinstance(error, Unhealthy) or error.is_timeout or error.code in _HARDWARE
    return isinstance(error, Silent)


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
    thrown = _thrown_in_queue() if is_queue_failure(error) else ""
    code = _code_in(f"{thrown}\n{error}")
    if code in _MEANINGS and not thrown:
        return DeviceFault(f"{_MEANINGS[code]} (CANN error {code})", code)
    if is_queue_failure(error):
        named = _QUEUED_OP.search(str(error))
        launch = f"the queued launch of {named[1]}" if named else "a queued launch"
        reason = thrown or _from_cann(error) or "it returned an error code, and no message"
        return DeviceFault(f"{launch} failed: {reason[:400]}", code)
    return DeviceFault(first_line(error) + (f" (CANN error {code})" if code else ""), code)


def whole(error: BaseException) -> str:
    """All of an exception's message, without the C++ stack that torch appends."""
    text = str(error).partition("\nException raised from ")[0].strip()
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def first_line(error: BaseException) -> str:
    """An exception in one line, without the C++ stack that torch appends."""
    line = str(error).strip().partition("\n")[0][:400]
    if (reason := _from_cann(error)) and reason not in _STAMP.sub("", line):
        line = f"{line}: {reason[:400]}"
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def _from_cann(error: BaseException) -> str:
    lines = (_STAMP.sub("", line).strip() for line in _FROM_CANN.findall(str(error)))
    return next((line for line in lines if "Inner Error" not in line), "")


def _thrown_in_queue() -> str:
    """The task queue only prints what a launch throws. A device process prints to a file."""
    with contextlib.suppress(OSError):
        printed = os.pread(2, _LOG_BYTES, max(0, os.fstat(2).st_size - _LOG_BYTES))
        for line in reversed(_LOGGED.findall(printed.decode(errors="replace"))):
            return _STAMP.sub("", line).strip()
    return ""


def _code_in(error: BaseException | str) -> int | None:
    found = _CODE.search(str(error))
    return int(found[1]) if found else None
