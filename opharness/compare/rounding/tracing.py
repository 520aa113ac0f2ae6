"""Runs a reference once, and carries each element's spread through every step that it takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from opharness.compare.formats import flat
from opharness.compare.rounding import sums
from opharness.compare.rounding.arithmetic import DEVIATIONS, Arithmetic, Spread, coarsest
from opharness.compare.rounding.elementwise import elementwise
from opharness.compare.rounding.fused import SPELLED
from opharness.compare.rounding.shadows import Origin, Shadows, Untraceable
from opharness.compare.rounding.softmax import softmax
from opharness.compare.rounding.step import Step
from opharness.compare.torch_modes import Calls
from opharness.ops.dispatch_mode import DispatchMode, decomposition, is_composite

MOVES = {
    *("clone", "copy", "cat", "stack", "flip", "roll", "repeat", "tril", "triu", "fill", "zero"),
    *("index", "index_select", "gather", "take", "embedding", "masked_select", "constant_pad_nd"),
    *("index_put", "index_copy", "index_fill", "scatter", "masked_scatter", "unsafe_index"),
    *("slice_scatter", "select_scatter"),
}
PEAKS = {"amax", "max", "amin", "min", "topk", "sort", "kthvalue", "median", "cummax", "cummin"}
_PLACES = ("index", "indices", "mask")  # arguments that say where, and hold no data
_COMPOUND = ("addcmul", "addcdiv", "lerp")  # elementwise, but of steps that a kernel may round
_ELEMENTWISE = ("to_copy", "floor_divide", "masked_fill", "lshift", "rshift", "hardswish")
_LEAVING_TORCH = (Tensor.numpy, Tensor.__array__, Tensor.tolist)


class Tracer(DispatchMode):
    def __init__(self, arithmetic: Arithmetic) -> None:
        super().__init__()
        self.shadows = Shadows(arithmetic)
        self.left_torch = False

    def adopt(self, given: Tensor, copy: Tensor) -> None:
        """Makes an input known."""
        self.shadows.set_origin(copy, Origin(coarsest(given.dtype)))

    def spread_of(self, output: Tensor) -> Spread:
        shadows = self.shadows
        return Spread(
            shadows.spread_or_zeros(output).reshape(-1),
            shadows.sharing,
            flat(output) if shadows.skipped else None,
            shadows.divides_zeros,
            shadows.loose_infinities,
        )

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with Calls(self._called), self:
            yield

    def _called(self, func: Any, arguments: list[Any]) -> None:
        if func in _LEAVING_TORCH and arguments[0].is_floating_point():
            self.left_torch = True
            raise Untraceable
        if func is Tensor.float or any(one is torch.float32 for one in arguments):
            self.shadows.wide_sums = True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        step, shadows = Step.of(func, args, kwargs), self.shadows
        name, tensors = step.name, step.tensors
        if any(one.is_complex() for one in tensors) or "out" in step.arguments:
            raise Untraceable
        if func is torch.ops.aten.view.dtype:
            raise Untraceable
        # Torch spells out `matmul`, `reshape` and their like, but not inside another op's steps.
        if is_composite(func):
            with self:
                return func.decompose(*args, **kwargs or {})
        if func.is_view or torch.Tag.inplace_view in func.tags or name == "unsafe_view":
            return step.run()
        if not tensors or name.startswith("new_") or name.endswith("_like"):
            return step.run()
        if name in MOVES and not (step.arguments.get("accumulate") or "reduce" in step.arguments):
            return self._move(step)
        exact = all(shadows.spread(one) is None for one in tensors)
        if step.in_place:
            with self:
                return step.first.copy_(step.out_of_place().run())
        if (torch.Tag.pointwise in func.tags or name in _ELEMENTWISE) and name not in _COMPOUND:
            return elementwise(shadows, step)
        if name in ("argmax", "argmin") or (exact and name in ("local_scalar_dense", "unique2")):
            return step.run()
        if name in PEAKS:
            return self._peak(step)
        if exact and not any(one.is_floating_point() for one in tensors):
            return step.run()
        if name in sums.REDUCTIONS | sums.SCATTERED:
            return sums.total(shadows, step)
        if name in ("mm", "bmm"):
            return sums.matmul(shadows, step)
        if name == "convolution" and step.arguments["bias"] is None:
            return sums.convolution(shadows, step)
        if name in ("softmax", "safe_softmax"):
            return softmax(shadows, step)
        return self._in_steps(SPELLED.get(name) or decomposition(func), args, kwargs or {})

    def _in_steps(self, spelled: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if spelled is None:
            raise Untraceable
        before, self.shadows.wide_sums = self.shadows.wide_sums, True
        try:
            with self:
                return spelled(*args, **kwargs)
        finally:
            self.shadows.wide_sums = before

    def _move(self, step: Step) -> Tensor:
        """Elements take their spread along."""
        shadows = self.shadows
        if step.name == "copy" and step.arguments["src"].dtype != step.first.dtype:
            with self:
                return step.first.copy_(step.arguments["src"].to(step.first.dtype))  # type: ignore[no-any-return]
        data = {key: one for key, one in step.arguments.items() if key not in _PLACES}
        moved = replace(step, arguments=data).tensors
        if any(shadows.spread(one) is not None for one in set(step.tensors) - set(moved)):
            raise Untraceable
        origin = shadows.origin(*moved)
        result: Tensor = step.run()
        shadows.set_origin(result, origin)
        if all(shadows.spread(one) is None for one in moved):
            return result
        target = shadows.writable(result)
        spreads = tree_map_only(Tensor, shadows.spread_or_zeros, data)
        if "value" in spreads and not isinstance(spreads["value"], Tensor):
            spreads["value"] = 0
        if step.in_place:
            step.run(**spreads)
        else:
            target.copy_(step.run(**spreads))
        if step.name == "clone" and (terms := shadows.terms(step.first)) is not None:
            shadows.writable(result, terms=True).copy_(terms)
        return result

    def _peak(self, step: Step) -> Any:
        """The values of a maximum or a sort. Its indices are for `choices` to judge."""
        shadows, result = self.shadows, step.run()
        values = result[0] if isinstance(result, tuple) else result
        origin = shadows.origin(step.first)
        shadows.set_origin(values, Origin(origin.grain, True, origin.depth, "max" in step.name))
        if (spread := shadows.spread(step.first)) is not None:
            least = "min" in step.name or not step.arguments.get("largest", True)
            shifted = step.first.double().add(spread, alpha=-DEVIATIONS if least else DEVIATIONS)
            moved = step.run(self=shifted)
            moved = (moved[0] if isinstance(moved, tuple) else moved) - values
            shadows.writable(values).copy_(moved.abs_().nan_to_num_(0, math.inf) / DEVIATIONS)
        return result
