"""`opharness.measure`, for hand-written tests."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from opharness.compare import differing
from opharness.compare.reference_runs import tensors_in
from opharness.device.faults import FellBack
from opharness.device.interface import Device, attach
from opharness.ops import cpu_fallback
from opharness.results import Timing
from opharness.timing.sampler import Cache, Sampler
from opharness.timing.workload import Workload, duplicate


def measure(
    function: Callable[..., Any],
    /,
    *args: Any,
    device: str | torch.device | None = None,
    cache: Cache | None = None,
    budget_s: float = 1.0,
) -> Timing:
    """Time `function(*args)` on its device, until the median is known to ±1% or `budget_s` ends.

    A tensor in `args` that the function writes to is copied afresh for each sample, and is left as
    it was. `device` defaults to that of the arguments, else to the accelerator in use, else to the
    CPU. `cache` defaults to "cold" on a card and "warm" on the CPU.
    """
    if not callable(function):
        raise TypeError(
            f"measure takes a function, not a {type(function).__name__}: "
            "write measure(op, x), not measure(op(x))"
        )
    if cache not in (None, "cold", "warm"):
        raise ValueError(f'cache is {cache!r}; use "cold" or "warm"')
    if not 0 < budget_s < math.inf:
        raise ValueError(f"budget_s is {budget_s}; use a number of seconds above 0")
    target = attach(_device_of(args) if device is None else torch.device(device))
    with target.api.device(target.torch_device) if target.api else nullcontext():
        work = Workload(
            bind=lambda fresh: nullcontext(functools.partial(function, *fresh.values())),
            arguments={str(position): value for position, value in enumerate(args)},
        )
        work = replace(work, overwritten=_overwritten(work, target))
        return Sampler(target, work, cache).measure(budget_s)


def _device_of(args: Sequence[Any]) -> torch.device:
    found = [tensor.device for tensor in tensors_in(args)]
    if found:
        return next((device for device in found if device.type != "cpu"), found[0])
    for name in ("npu", "cuda") if "torch_npu" in sys.modules else ("cuda",):
        if (api := getattr(torch, name)).is_initialized():
            return torch.device(name, api.current_device())
    return torch.device("cpu")


def _overwritten(work: Workload, device: Device) -> frozenset[str]:
    """A plain function has no schema, so call it once on copies and see which of them change."""
    copies = {name: duplicate(value) for name, value in work.arguments.items()}
    fallbacks = cpu_fallback.count()
    with work.bind(copies) as call:
        call()
        if cpu_fallback.count() != fallbacks:
            raise FellBack(cpu_fallback.culprit(call))
    device.synchronize()
    return frozenset(
        name
        for name, value in work.arguments.items()
        if any(map(_changed, tensors_in(value), tensors_in(copies[name])))
    )


def _changed(before: torch.Tensor, after: torch.Tensor) -> bool:
    """In its bits, since NaN equals nothing."""
    return before.shape != after.shape or differing(before.cpu(), after.cpu()) is not None
