"""Memory that grows with every call. A cache stops growing, so it is no leak."""

import gc
import itertools
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Examination
from opharness.compare import flatten
from opharness.compare.reference_runs import tensors_in
from opharness.ops.hooks import InnerOps

_WARM_UP = 4  # calls that fill the op's caches
_WINDOWS = (60, 100, 160, 256)  # calls between readings; most sound ops stop after the first
_ENOUGH_BYTES = 1 << 29  # in one window, before a leak can exhaust the card
_BUDGET_S = 30.0
_QUEUE_SLOTS = 4096  # torch_npu 2.5.1 keeps a launch's tensors until its slot is used again


class _DeviceGauge:
    def __init__(self, exam: Examination) -> None:
        self._api, self._card = exam.device.api, exam.device.torch_device

    def following(self, arguments: list[torch.Tensor]) -> AbstractContextManager[object]:
        return nullcontext()

    def read(self) -> tuple[int, ...]:
        """The bytes in tensors, and those taken from the runtime behind torch's back."""
        free, total = self._api.mem_get_info(self._card)
        reserved = self._api.memory_reserved(self._card)
        return self._api.memory_allocated(self._card), total - free - reserved


class _HostGauge:
    """The CPU's allocator keeps no count, so this follows the tensors that the op sees."""

    def __init__(self, exam: Examination) -> None:
        self._device = exam.device.torch_device
        self._sizes: dict[StorageWeakRef, int] = {}

    def following(self, arguments: list[torch.Tensor]) -> AbstractContextManager[object]:
        self._follow("", arguments)
        return InnerOps(self._device, self._follow)

    def read(self) -> tuple[int, ...]:
        self._sizes = {ref: size for ref, size in self._sizes.items() if not ref.expired()}
        return (sum(self._sizes.values()),)

    def _follow(self, name: str, result: Any) -> None:
        for tensor in tensors_in(result):
            if tensor.layout == torch.strided:
                storage = tensor.untyped_storage()
                self._sizes[StorageWeakRef(storage)] = storage.nbytes()


_Gauge = _DeviceGauge | _HostGauge


def check(exam: Examination) -> None:
    if (first := exam.plain_call()) is None:
        return
    gauge = _DeviceGauge(exam) if exam.device.asynchronous else _HostGauge(exam)
    numbers = itertools.count(2)

    def run(calls: int) -> bool:
        return all(_call(exam, gauge, first, next(numbers)) for _ in range(calls))

    if not run(_WARM_UP):
        return
    before = gauge.read()
    if not run(_WINDOWS[0]) or gauge.read() == before:
        return
    readings, deadline = [_settled(exam, gauge)], time.monotonic() + _BUDGET_S
    for window in _WINDOWS:
        if not run(window):
            return
        readings.append(_settled(exam, gauge))
        if not (rates := _steady_growth(readings)):
            return
        costly = rates[0] * window > _ENOUGH_BYTES or time.monotonic() > deadline
        if costly and len(readings) > 2:
            break
    message = f"leaks about {rates[0]:,.0f} bytes a call, still after {next(numbers) - 1} calls"
    hint = "a tensor or an aclrtMalloc of every call is kept; free it, or bound the cache"
    exam.fail(message, hint, "leaks")


def _call(exam: Examination, gauge: _Gauge, first: Call, number: int) -> bool:
    """On new tensors, so that an op that keeps its inputs shows too. Nothing outlives it."""
    arguments = exam.place(exam.trial)
    with gauge.following([placed.base for placed in arguments.tensors]):
        returned = exam.subject.launch(arguments.values, exam.case.block_dim)
    exam.subject.wait()
    call = Call.read(exam.trial, arguments, flatten(returned), first.blocks)
    return exam.holds(call, first.outputs, exam.on_call(number))


def _steady_growth(readings: list[tuple[int, ...]]) -> list[float]:
    """Bytes a call, of each quantity that has grown in every window at much the same rate.

    Other users of a shared card move the runtime's figure too, but not in step with our calls.
    """
    found = []
    for series in zip(*readings, strict=True):
        steps = zip(series, series[1:], _WINDOWS, strict=False)
        rates = [(after - before) / calls for before, after, calls in steps]
        if rates and min(rates) > 0 and rates[-1] > max(rates) / 4:
            found.append(rates[-1])
    return found


def _settled(exam: Examination, gauge: _Gauge) -> tuple[int, ...]:
    """A launch holds its tensors until another thread drops it, a little after the synchronise."""
    if exam.device.torch_device.type == "npu":
        event = exam.device.event()
        for _ in range(_QUEUE_SLOTS):
            event.record()
        exam.subject.wait()
    gc.collect()
    time.sleep(0.01)
    return gauge.read()
