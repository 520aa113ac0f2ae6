"""The spread from disturbed runs, for a reference that cannot be traced."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opharness.compare.formats import flat, inexact, spread_out
from opharness.compare.reference_runs import Outputs, Reference
from opharness.compare.rounding.arithmetic import JUMP, Spread
from opharness.compare.rounding.elementwise import BUILT_AROUND_ONE, EXACT
from opharness.compare.rounding.step import Step
from opharness.compare.rounding.tracing import MOVES, PEAKS
from opharness.ops.dispatch_mode import DispatchMode

RUNS = 12  # in pairs of opposite sign, so that a tie falls both ways
_GAIN = 3.0  # disturbances are this much too large, so that what may flip does
_MARGIN = 2.0  # as so few runs give only a rough figure
_NOISE = 65_521  # a prime, so that no row repeats another's
_NEXT_TO_ZERO = 1e-20
_UNDISTURBED = EXACT | MOVES | PEAKS | {"to_copy", "unsafe_view"}

ByDtype = Callable[[torch.dtype], float]


def sample(
    reference: Reference, golden: Outputs, inputs: ByDtype, steps: float, working: torch.dtype
) -> list[Spread | None]:
    """`inputs` and `steps` are the relative spreads that they are disturbed by."""
    flats = [None if one is None else flat(one) for one in golden]
    squares = [
        None if one is None else torch.zeros(one.shape, dtype=torch.float64) for one in flats
    ]
    for run in range(RUNS):
        noise = _Disturbance(run, inputs, steps, working)
        outputs = reference.attempt(torch.float64, noise.of_input, noise)
        for output, true, total in zip(outputs, flats, squares, strict=False):
            if output is None or true is None or total is None or flat(output).shape != true.shape:
                continue
            moved = (flat(output).double() - true).square_().nan_to_num_(0, 0)
            total.add_(moved) if true.is_floating_point() else total.clamp_min_(moved)
    return [
        None if one is None or total is None else _smoothed(total, one)
        for one, total in zip(golden, squares, strict=True)
    ]


def _smoothed(squares: Tensor, golden: Tensor) -> Spread:
    """A few runs may all miss an element by chance, so none gets less than is usual."""
    if squares.numel() == 0:
        return Spread(squares)
    if golden.dtype in (torch.int8, torch.uint8):
        moved = squares.sqrt_()
        return Spread(moved.clamp_min(moved.max().clamp_max(1)) / JUMP)
    if not inexact(golden.dtype):
        return Spread(squares.masked_fill_(squares > 0, math.inf))
    spread = squares.div_(RUNS).sqrt_().mul_(_MARGIN / _GAIN)
    sizes = flat(golden).double().abs().nan_to_num_(0, 0)
    rows = spread.view(math.prod(golden.shape[:-1]), -1)
    # Medians, so that a few huge values do not loosen the rest.
    usual = rows[:, spread_out(rows.shape[1], 64)].median(1, keepdim=True).values
    part = spread_out(spread.numel(), 4096)
    relative = (spread[part] / sizes[part]).nan_to_num_(0, 0).median()
    rows.clamp_min_(usual.clamp_min(spread[part].median()))
    return Spread(spread.clamp_min_(sizes * relative), rows.shape[1])


class _Disturbance(DispatchMode):
    def __init__(self, run: int, inputs: ByDtype, steps: float, working: torch.dtype) -> None:
        super().__init__()
        self._inputs, self._steps, self._working = inputs, steps, working
        self._random = np.random.default_rng(run // 2)
        reach = _GAIN * 3**0.5 * (-1) ** run
        self._noise = torch.from_numpy(self._random.uniform(-1, 1, 2 * _NOISE) * reach)

    def of_input(self, given: Tensor, copy: Tensor) -> None:
        # A zero has to move too, or a kink there would never show.
        relative = self._inputs(given.dtype)
        self._disturb(copy, relative, relative * _NEXT_TO_ZERO)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        step = Step.of(func, args, kwargs)
        result = func(*args, **kwargs or {})
        made = not step.tensors or step.name.startswith("new_") or step.name.endswith("_like")
        if made or func.is_view or torch.Tag.inplace_view in func.tags or step.name in _UNDISTURBED:
            return result
        around_one = step.name.removesuffix("_backward") in BUILT_AROUND_ONE
        results: Sequence[Any] = result if isinstance(result, tuple | list) else [result]
        for one in results:
            if isinstance(one, Tensor) and inexact(one.dtype) and one.itemsize > 1:
                self._disturb(one, self._steps, around_one * torch.finfo(self._working).eps)
        return result

    def _disturb(self, tensor: Tensor, relative: float, absolute: float) -> None:
        dense = tensor.detach().contiguous()
        for part in flat(dense).split(_NOISE):
            start = int(self._random.integers(_NOISE))
            noise = self._noise[start : start + len(part)]
            part.mul_(noise * relative + 1).add_(noise, alpha=absolute)
        if not tensor.is_contiguous():
            tensor.detach().copy_(dense)
