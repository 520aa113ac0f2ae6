"""Lets NaN through a mask that the reference fills in, as a kernel does that adds its mask."""

from typing import Any

import torch

from opharness.compare.rounding.arithmetic import MASK
from opharness.compare.rounding.fused import ATTENTION, SPELLED
from opharness.compare.rounding.step import Step
from opharness.ops.dispatch_mode import DispatchMode


class AddedMasks(DispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        step = Step.of(func, args, kwargs)
        if step.name == ATTENTION:
            with self:
                return SPELLED[ATTENTION](*args, **kwargs or {})
        fills = step.name in ("masked_fill", "where")
        spoiled = [~(one < torch.inf) for one in step.tensors if fills and one.is_floating_point()]
        result = func(*args, **kwargs or {})
        for places in spoiled:
            result.masked_fill_(places & (result <= MASK), torch.nan)
        return result
