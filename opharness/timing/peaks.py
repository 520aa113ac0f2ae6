"""The best bandwidth and FLOP/s that this device shows, measured once a process."""

import contextlib
import functools
import itertools
from collections.abc import Callable

import torch

from opharness.device.interface import Device
from opharness.timing.conditions import MIB, cache_bytes

_LONG_ENOUGH_S = 0.002
_known: dict[tuple[str, str], float | None] = {}


def peak_bytes_per_s(device: Device) -> float | None:
    return _once(device, "bandwidth", functools.partial(_bandwidth, device))


def peak_flops_per_s(device: Device, dtype: torch.dtype) -> float | None:
    """None on the simulator, where ATen's matmul runs on the host and not on modelled cores."""
    if device.info.simulated or not dtype.is_floating_point:
        return None
    return _once(device, str(dtype), functools.partial(_matmul_rate, device, dtype))


def _once(device: Device, what: str, measure: Callable[[], float]) -> float | None:
    key = str(device.torch_device), what
    if key not in _known:
        _known[key] = None
        # A full card, or a dtype with no matmul, costs the comparison and not the timing.
        with contextlib.suppress(RuntimeError):
            _known[key] = measure()
    return _known[key]


def _bandwidth(device: Device) -> float:
    modelled = device.info.clock == "model"
    sizes = {"model": 2 * MIB, "wall": 64 * MIB, "device": max(4 * cache_bytes(device), 64 * MIB)}
    size = sizes[device.info.clock]
    source = torch.ones(size // 4, dtype=torch.float32, device=device.torch_device)
    target = torch.empty_like(source)
    seconds = _best_s(device, lambda: target.copy_(source))
    if modelled:  # exact, so a small copy serves once the fixed cost of a task is taken off
        seconds -= _best_s(device, lambda: target[:1].copy_(source[:1]))
    elif not device.info.simulated:  # the cores may outrun the copy engine
        seconds = min(seconds, _best_s(device, lambda: torch.neg(source, out=target)))
    return 2 * size / seconds


def _matmul_rate(device: Device, dtype: torch.dtype) -> float:
    best = 0.0
    for side in (128, 256, 512, 1024, 2048, 4096, 8192):
        square = torch.full((side, side), 0.01, dtype=dtype, device=device.torch_device)
        seconds = _best_s(device, functools.partial(torch.mm, square, square))
        best = max(best, 2 * side**3 / seconds)
        if seconds > _LONG_ENOUGH_S:
            break
    return best


def _best_s(device: Device, call: Callable[[], object]) -> float:
    events = [device.event() for _ in range(5)]
    for event in events:
        call()
        event.record()
    device.synchronize()
    pairs = itertools.pairwise(events)
    return float(min(start.elapsed_time(end) for start, end in pairs)) / 1e3
