"""The op under test on its device. Every call to it goes through here, and so is watched."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from opharness.check_table import Check
from opharness.device import faults
from opharness.device.block_dim import SLOT
from opharness.device.interface import Device
from opharness.errors import UserError
from opharness.ops import cpu_fallback, functions
from opharness.ops.discovery import caller
from opharness.ops.host_work import HostWork
from opharness.results import Finding
from opharness.suite import Suite

_OURS = (faults.Refusal, faults.Skip, faults.OutOfMemory, faults.DeviceFault, UserError)
_PARTLY_ON_THE_HOST = Finding(
    Check.FALLBACK, "warning", "copies floating-point tensors to the CPU", "partly on the CPU"
).with_hint("what it computes there is not the device's work, yet it is checked and timed")
_IDLE = Finding(Check.FALLBACK, "warning", "shows no work on the device", "no work").with_hint(
    "unless that is a short cut for these arguments, name the function that does the work"
)


class Subject:
    def __init__(self, suite: Suite, device: Device) -> None:
        self.suite = suite
        self.device = device
        self._op = caller(suite.op)
        self._queued = 0
        self._queued_since = 0.0
        self._last_call_s = 0.0
        self.host_s = 0.0  # how long the last launch took to return

    def launch(self, arguments: dict[str, Any], block_dim: int | str | None) -> Any:
        """Calls the op, and does not wait for the device."""
        arguments = self._with_block_dim(arguments, block_dim)
        if not self._queued:
            self._queued_since = time.monotonic()
        self._queued += 1
        self._arm()
        fallbacks, began = cpu_fallback.count(), time.monotonic()
        try:
            return self._op(**arguments)
        except SystemExit:
            raise
        except BaseException as error:  # pytest.skip raises no Exception
            raise self.explain(error) from error
        finally:
            SLOT.forced, self.host_s = 0, time.monotonic() - began
            if cpu_fallback.count() != fallbacks:
                self._fell_back(functools.partial(self._op, **arguments))

    def launch_on_the_device(
        self, arguments: dict[str, Any], block_dim: int | str | None
    ) -> tuple[Any, list[Finding]]:
        """Like `launch`, but a plain function is held to its signature, and to the device."""
        op = self.suite.op
        if not op.is_function:
            return self.launch(arguments, block_dim), []
        written = [arguments.get(one.name) for one in op.parameters if one.mutated]
        api = self.device.api
        watch = HostWork(arguments, written, api.is_current_stream_capturing) if api else None
        with watch or contextlib.nullcontext():
            result = self.launch(arguments, block_dim)
        self.wait()
        functions.check_result(op, result)
        if watch is None:
            return result, []
        if watch.on_the_host(result):
            raise faults.OnTheHost
        return result, [_PARTLY_ON_THE_HOST] * watch.fetched_floats + [_IDLE] * watch.idle(result)

    @contextlib.contextmanager
    def bound(
        self, arguments: dict[str, Any], block_dim: int | str | None
    ) -> Iterator[functools.partial[Any]]:
        """The bare call, for timing and capture, where `launch` would do too much."""
        try:
            call = functools.partial(self._op, **self._with_block_dim(arguments, block_dim))
            with self.watched(call):
                yield call
        finally:
            SLOT.forced = 0

    def wait(self) -> None:
        """Waits for all that was launched."""
        self._arm()
        try:
            self.device.synchronize()
        except Exception as error:
            raise faults.as_fault(error) from error
        finally:
            if self._queued:
                self._last_call_s = (time.monotonic() - self._queued_since) / self._queued
            self._queued = 0
            self.device.watchdog.disarm()

    @contextlib.contextmanager
    def watched(self, call: Callable[[], Any] | None = None) -> Iterator[None]:
        """For other work that runs the user's code, such as a backward pass, or `call`."""
        self._arm()
        fallbacks = cpu_fallback.count()
        try:
            yield
        except (*_OURS, SystemExit):
            raise
        except BaseException as error:
            raise self.explain(error) from error
        finally:
            if not self._queued:
                self.device.watchdog.disarm()
        if cpu_fallback.count() != fallbacks:
            self._fell_back(call)

    def explain(self, error: BaseException) -> Exception:
        """Tells a refusal from a fault, which makes the next synchronise fail too."""
        try:
            self.wait()
        except faults.DeviceFault as fault:
            named = faults.as_fault(error)
            tells_more = faults.is_queue_failure(error) and not fault.code
            return named if named.code or tells_more else fault
        if faults.is_queue_failure(error):
            return faults.as_fault(error)
        kind = faults.OutOfMemory if faults.is_out_of_memory(error) else faults.Refusal
        return kind(faults.first_line(error))

    def _fell_back(self, call: Callable[[], Any] | None) -> NoReturn:
        self._arm()
        culprit = cpu_fallback.culprit(call) if call else None
        self.wait()
        raise faults.FellBack(culprit)

    def _with_block_dim(
        self, arguments: dict[str, Any], block_dim: int | str | None
    ) -> dict[str, Any]:
        blocks = self.device.info.blocks(block_dim)
        if self.suite.block_dim_argument and (blocks is not None or self.suite.needs_block_dim):
            return {**arguments, self.suite.block_dim_argument: blocks}
        SLOT.forced = blocks or 0
        return arguments

    def _arm(self) -> None:
        # The timeout is for one call, and a burst has others ahead of it in the queue.
        self.device.watchdog.arm(self.suite.timeout + 3 * self._queued * self._last_call_s)
