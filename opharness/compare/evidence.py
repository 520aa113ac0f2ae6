"""Further runs of the reference, which show how much error honest arithmetic may make.

Most outputs pass without any of them, so each is made on first use, once for all outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch

from opharness.compare.formats import Floats, doubles, flat
from opharness.compare.reference import Outputs, Reference
from opharness.compare.torch_modes import Coarsen, Steps

NUDGE = 2.0**-42  # far above float64's rounding, and small enough to tell a slope from a jump
NUDGES = 3
JITTER = 2.0**-8  # enough to change every float32 rounding
JITTERS = 4
FEW = 256  # below this many elements, neighbours say too little of the yardstick's error
TRACED_INPUTS = 3


@dataclass(frozen=True)
class Reach:
    fan_in: float  # input elements behind one output element: the length of a reduction
    fan_out: float  # output elements that share one element of the largest input


class Evidence:
    def __init__(self, reference: Reference, golden: Outputs) -> None:
        self._reference = reference
        self._golden = golden

    def yardstick(self, index: int) -> torch.Tensor | None:
        return self._pick(self._float32, index)

    def native(self, index: int) -> torch.Tensor | None:
        """The reference as torch computes it on the inputs' own dtypes."""
        return self._pick(self._native[0], index)

    @property
    def is_one_kernel(self) -> bool:
        """Whether the reference is a single call of torch, with no steps to round between."""
        return self._native[1] == 1

    def sensitivity(self, index: int) -> Floats:
        """How far each element moves when the inputs move at random, per unit of relative move.

        For a sum it is the root of the summed squares of the terms, however much they cancel.
        """
        golden = self._doubles(self._golden, index)
        squares = np.zeros_like(golden)
        for outputs in self._nudged:
            squares += np.square((self._doubles(outputs, index) - golden) / NUDGE)
        slope: Floats = np.sqrt(squares / NUDGES)
        # A tie that the nudge has broken is a jump, and no licence to be wrong.
        steepest = 2.0**20 * max(_peak(golden), self._input_peak)
        return np.where(slope < steepest, slope, 0)

    def nearby_error(self, index: int) -> Floats | float:
        """The yardstick's largest error at nearby inputs: at these ones it may be lucky."""
        if self._doubles(self._golden, index).size >= FEW:
            return 0.0
        errors = [
            np.abs(self._doubles(narrow, index) - self._doubles(wide, index))
            for narrow, wide in self._jittered
        ]
        worst: Floats = np.nan_to_num(errors, posinf=0).max(axis=0)
        return worst

    def coarseness(self, index: int) -> Floats:
        """What it costs to build tanh and its like from exp, as near zero it does."""
        change = self._doubles(self._coarse, index) - self._doubles(self._golden, index)
        cost: Floats = np.nan_to_num(np.abs(change), posinf=0)
        return cost

    def reach(self, index: int) -> Reach:
        """Found by following one NaN from each input."""
        finite = np.isfinite(self._doubles(self._golden, index))
        size = max(finite.size, 1)
        fan_in, fan_outs = 1.0, []
        for elements, outputs in self._traced:
            reached = np.count_nonzero(np.isnan(self._doubles(outputs, index)) & finite)
            fan_outs.append(float(reached) if self._pick(outputs, index) is not None else 0.0)
            fan_in = max(fan_in, max(fan_outs[-1], 1) * elements / size)
        return Reach(fan_in, max([1.0, *fan_outs[:1]]))

    @cached_property
    def _float32(self) -> Outputs:
        return self._reference.attempt(torch.float32)

    @cached_property
    def _native(self) -> tuple[Outputs, int]:
        with Steps() as steps:
            return self._reference.attempt(None), steps.count

    @cached_property
    def _coarse(self) -> Outputs:
        with Coarsen():
            return self._reference.attempt(torch.float64)

    @cached_property
    def _nudged(self) -> list[Outputs]:
        runs = (partial(_shake, NUDGE, seed) for seed in range(NUDGES))
        return [self._reference.attempt(torch.float64, change) for change in runs]

    @cached_property
    def _jittered(self) -> list[tuple[Outputs, Outputs]]:
        def jitter(seed: int, number: int, tensor: torch.Tensor) -> None:
            values = flat(tensor)
            values.copy_(_shake(JITTER, seed, number, values.double()).float())

        attempt = self._reference.attempt
        runs = (partial(jitter, seed) for seed in range(JITTERS))
        return [(attempt(torch.float32, run), attempt(torch.float64, run)) for run in runs]

    @cached_property
    def _traced(self) -> list[tuple[int, Outputs]]:
        def plant(chosen: int) -> Callable[[int, torch.Tensor], None]:
            def change(number: int, tensor: torch.Tensor) -> None:
                if number == chosen:
                    tensor[tuple(size // 2 for size in tensor.shape)] = torch.nan

            return change

        sizes = [(tensor.numel(), number) for number, tensor in enumerate(self._reference.floats)]
        return [
            (size, self._reference.attempt(torch.float32, plant(number)))
            for size, number in sorted(sizes, reverse=True)[:TRACED_INPUTS]
        ]

    @cached_property
    def _input_peak(self) -> float:
        return max((_peak(doubles(tensor)) for tensor in self._reference.floats), default=0.0)

    def _pick(self, outputs: Outputs, index: int) -> torch.Tensor | None:
        output = outputs[index] if len(outputs) == len(self._golden) else None
        golden = self._golden[index]
        alike = output is not None and golden is not None and output.shape == golden.shape
        return output if alike else None

    def _doubles(self, outputs: Outputs, index: int) -> Floats:
        """A run that failed, or changed the shape, reads as NaN: it is evidence of nothing."""
        output, golden = self._pick(outputs, index), self._golden[index]
        assert golden is not None
        return np.full(flat(golden).shape, np.nan) if output is None else doubles(output)


def _shake(by: float, seed: int, number: int, tensor: torch.Tensor) -> torch.Tensor:
    values = flat(tensor).numpy()
    values *= 1 + by * 3**0.5 * np.random.default_rng((seed, number)).uniform(-1, 1, values.size)
    return tensor


def _peak(values: Floats) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))
