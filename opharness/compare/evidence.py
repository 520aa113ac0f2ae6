"""Further runs of the reference, which show how much error sound arithmetic may make.

Most outputs pass without any of them, so each is made on first use, once for all outputs.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch

from opharness.compare.formats import all_finite, flat, inexact
from opharness.compare.reference_runs import Outputs, Reference, same_shapes
from opharness.compare.rounding.added_masks import AddedMasks
from opharness.compare.rounding.arithmetic import (
    DEVIATIONS,
    UNKNOWN_LENGTH,
    Arithmetic,
    Spread,
    coarsest,
    rounding_of,
)
from opharness.compare.rounding.sampling import sample
from opharness.compare.rounding.tracing import Tracer

OWN_ERROR = 4.0  # times torch's own error is allowed, where the steps are not known
BACKWARD = 1e-5  # the least relative spread of a step in a backward pass, which has many


@dataclass(eq=False)
class Evidence:
    reference: Reference
    golden: Outputs
    arithmetic: Arithmetic
    is_one_kernel: bool = False  # the reference has no steps to round between
    selects: bool = False  # it calls top-k, argmax or the like
    is_backward: bool = False  # its outputs are gradients, which jump at a kink or a tie

    @cached_property
    def has_finite_inputs(self) -> bool:
        return all(map(all_finite, self.reference.floats))

    @cached_property
    def yardsticks(self) -> Outputs:
        """The reference computed in float32, not yet rounded to the outputs' dtypes."""
        return self._usable(self.reference.attempt(torch.float32))

    @cached_property
    def natives(self) -> Outputs:
        """The reference as torch computes it on the inputs' own dtypes."""
        return self._usable(self.reference.attempt(None))

    @cached_property
    def with_added_masks(self) -> Outputs:
        return self._usable(self.reference.attempt(torch.float64, mode=AddedMasks()))

    @cached_property
    def spreads(self) -> list[Spread | None]:
        if self.is_backward:
            return self._sampled(narrow_inputs=True, narrow_steps=True)
        tracer = Tracer(self.arithmetic)
        outputs = self.reference.attempt(torch.float64, tracer.adopt, tracer.tracing())
        if not outputs or tracer.left_torch:
            # Steps in numpy are out of reach, and a recurrence in float32 must keep its state so.
            hidden = tracer.left_torch or tracer.shadows.wide_sums
            return self._sampled(narrow_inputs=hidden, narrow_steps=not hidden)
        return [None if one is None else tracer.spread_of(one) for one in self._usable(outputs)]

    def _sampled(self, narrow_inputs: bool, narrow_steps: bool) -> list[Spread | None]:
        """The arguments say what is disturbed at 16 bits. All else is, at the working precision."""
        floats, arithmetic = self.reference.floats, self.arithmetic
        least = min((one.numel() for one in self.golden if one is not None), default=1)
        length = max([UNKNOWN_LENGTH, *(one.numel() / max(least, 1) for one in floats)])
        wide = rounding_of(arithmetic.working) * math.sqrt(length)
        wide = max(wide, BACKWARD) if self.is_backward else wide
        atomics = rounding_of(arithmetic.atomic) * math.sqrt(length) / DEVIATIONS

        def at(narrow: bool, *dtypes: torch.dtype) -> float:
            grain = coarsest(*dtypes) if narrow and arithmetic.rounds_steps else None
            return math.hypot(wide, rounding_of(grain), narrow * atomics)

        steps = at(narrow_steps, *(one.dtype for one in floats))
        spreads = sample(
            self.reference, self.golden, partial(at, narrow_inputs), steps, arithmetic.working
        )
        return [one and self._widened(one, index, wide) for index, one in enumerate(spreads)]

    def _widened(self, spread: Spread, index: int, wide: float) -> Spread:
        golden = self.golden[index]
        if golden is None or not inexact(golden.dtype):
            return spread
        true = flat(golden).double()
        more = true.abs().nan_to_num_(0, 0) * wide
        theirs = (self.natives if self.is_backward else self.yardsticks)[index]
        if theirs is not None:
            # Where torch's own backward overflows, nothing can be asked.
            lost = math.inf if self.is_backward else 0
            error = (flat(theirs).double() - true).abs_().nan_to_num_(lost, lost)
            more += error * (OWN_ERROR / DEVIATIONS)
        if self.is_backward:
            more.masked_fill_(~true.isfinite(), math.inf)
        return replace(spread, deviation=spread.deviation + more)

    def _usable(self, outputs: Outputs) -> Outputs:
        """A run that failed, or changed a shape, is evidence of nothing."""
        if len(outputs) != len(self.golden):
            return [None] * len(self.golden)
        pairs = zip(outputs, self.golden, strict=True)
        return [one if same_shapes([one], [true]) else None for one, true in pairs]
