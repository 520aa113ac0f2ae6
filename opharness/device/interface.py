"""The one small interface to npu, sim, cuda and cpu. It lives in the device process."""

import contextlib
import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import torch

from opharness import simulator
from opharness.device import block_dim, op_timeout
from opharness.device.properties import describe
from opharness.device.sanitizer_findings import as_finding
from opharness.device.watchdog import Watchdog
from opharness.machine.target import Target, choose_target
from opharness.ops import cpu_fallback, npu_modes
from opharness.results import DeviceInfo, Finding

_ROOMY = 0.75
_MOST_LAUNCHES = 4


class Event(Protocol):
    def record(self) -> None: ...

    def elapsed_time(self, end: Any) -> float:
        """Milliseconds, as torch's events give them."""


class _HostEvent:
    _at_ns = 0

    def record(self) -> None:
        self._at_ns = time.perf_counter_ns()

    def elapsed_time(self, end: "_HostEvent") -> float:
        return (end._at_ns - self._at_ns) / 1e6


@dataclass
class Device:
    info: DeviceInfo
    torch_device: torch.device
    api: Any  # torch.npu or torch.cuda; None on cpu
    watchdog: Watchdog = field(default_factory=Watchdog)
    second_card: torch.device | None = None
    guards: object = None  # the allocator of the memory check, where one is installed

    @property
    def asynchronous(self) -> bool:
        return self.api is not None

    def synchronize(self) -> None:
        if self.api is not None:
            self.api.synchronize(self.torch_device)
            if self.second_card is not None:
                self.api.synchronize(self.second_card)

    def event(self) -> Event:
        event: Event = self.api.Event(enable_timing=True) if self.api else _HostEvent()
        return event

    def limit_kernels(self, timeout_s: float) -> None:
        """Has the card itself end a hung kernel, before its process is killed."""
        if self.torch_device.type == "npu":
            op_timeout.limit_kernels(timeout_s)
        if self.info.kind == "npu":  # a simulated kernel ends with its process
            self.watchdog.grace_s = op_timeout.overrun_s(timeout_s)

    def read_modes(self) -> None:
        """Brings `info` up to date with what the user's code has set."""
        if self.torch_device.type == "npu":
            modes = npu_modes.launch_modes() | dict(self.info.modes) | npu_modes.option_modes()
            self.info = replace(self.info, modes=tuple(sorted(modes.items())))

    @property
    def crowded(self) -> bool:
        """Whether much of the card's memory is taken, though torch has given back its cache."""
        if self.api is None:
            return False
        with contextlib.suppress(RuntimeError):  # the guard allocator has no cache
            self.api.empty_cache()
        free, total = self.api.mem_get_info(self.torch_device)
        return bool(free < _ROOMY * total)

    def take_findings(self) -> tuple[Finding, ...]:
        """What the simulator's sanitizer has seen since the last call, each place once."""
        if not self.info.simulated:
            return ()
        places: dict[tuple[str, str, int], simulator.SimFinding] = {}
        for seen in simulator.take_findings():
            places.setdefault((seen.kind, seen.file, seen.line), seen)
        return tuple(map(as_finding, places.values()))

    def take_last_error(self) -> str:
        """The code and words of this thread's last failed ACL call, even if it was ignored."""
        if self.torch_device.type != "npu":
            return ""
        runtime = ctypes.CDLL("libascendcl.so")
        runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
        code, words = runtime.aclrtGetLastError(0), runtime.aclGetRecentErrMsg() or b""
        return f"{code}: {words.decode(errors='replace')}" if code else ""

    def with_launches(self, error: Finding) -> Finding:
        """Adds the launches whose blockDims have not been taken. Only the simulator knows them."""
        texts = simulator.describe_launches() if self.info.simulated else []
        if len(texts) > _MOST_LAUNCHES:
            texts[_MOST_LAUNCHES:] = [f"and {len(texts) - _MOST_LAUNCHES:,} more"]
        launches = (("launch", "\n".join(texts)),) * bool(texts)
        return replace(error, details=(*error.details, *launches))

    def tally(self) -> simulator.Tally | None:
        return simulator.tally() if self.info.simulated else None

    def profiling(
        self, found: list[str], detailed: bool
    ) -> contextlib.AbstractContextManager[None]:
        is_modelled = self.info.clock == "model"
        return simulator.profiling(found, detailed) if is_modelled else contextlib.nullcontext()

    def take_block_dims(self) -> set[int]:
        """The blockDims of the launches since the last call. Only the simulator knows them."""
        launches = simulator.take_launches() if self.info.simulated else ()
        return {blocks for _, blocks in launches}


def tensor_marker(target: Target) -> Callable[[int, int], None]:
    """Tells the simulator's sanitizer which (address, size) of an allocation is the tensor."""
    if target.kind != "sim":
        return lambda address, size: None
    mark = ctypes.CDLL("libascendcl.so").opharness_sim_set_tensor_bounds
    mark.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return mark


def open_device(target: Target, card: int = 0) -> Device:
    block_dim.publish()
    place = torch.device(target.torch_type)
    if target.kind != "cpu":
        getattr(torch, place.type).set_device(card)
    device = attach(place, target)
    device.read_modes()
    device.take_findings()  # from here on they are kept for us, not printed
    return device


def attach(place: torch.device, target: Target | None = None) -> Device:
    """A device that this process already uses, as in a hand-written test."""
    if place.type == "cpu":
        return Device(describe(Target("cpu"), None, 0), place, None)
    api = getattr(torch, place.type)
    if place.type == "npu":
        cpu_fallback.watch()
    card = api.current_device() if place.index is None else place.index
    target = target or choose_target("cuda" if place.type == "cuda" else "auto", {})
    return Device(describe(target, api, card), torch.device(place.type, card), api)
