"""A top-k, argmax or sort inside a reference: what it chose, and a way to make it choose else."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from opharness.compare.rounding.arithmetic import DEVIATIONS
from opharness.compare.rounding.step import Step
from opharness.ops.dispatch_mode import DispatchMode

SELECTIONS = ("topk", "sort", "argsort", "argmax", "argmin", "max", "min")


@dataclass(frozen=True)
class Selection:
    scores: Tensor
    dim: int
    indices: Tensor  # of the rank of the scores
    largest: bool
    is_ordered: bool
    first_wins: bool  # torch defines which of equal scores comes first
    spread: Tensor | None = None  # of the scores

    @property
    def width(self) -> int:
        return self.scores.shape[self.dim]

    def lines(self, tensor: Tensor) -> Tensor:
        """A row for each choice that is made."""
        return tensor.movedim(self.dim, -1).reshape(-1, tensor.shape[self.dim])

    def tied(self, some: Tensor, others: Tensor) -> Tensor:
        keys = self._keys()
        return keys.gather(1, some) == keys.gather(1, others)

    def interchangeable(self, some: Tensor, others: Tensor) -> Tensor:
        """Whether each index may stand where the other does. Both are in lines."""
        keys = self._keys()
        if not self.is_ordered:
            some, others = (one.gather(1, keys.gather(1, one).argsort()) for one in (some, others))
        return (some == others) | self._in_doubt(keys, some, others)

    def swapped(self, parity: int) -> Tensor:
        """The indices, with each even or each odd rank swapped with the next, if in doubt."""
        keys, order = self._keys(), self.lines(self.indices)
        count = order.shape[1]
        if not self.is_ordered:
            order = order.gather(1, keys.gather(1, order).argsort(descending=True))
        if count < self.width:
            runner_up = keys.scatter(1, order, -math.inf).argmax(1, keepdim=True)
            order = torch.cat([order, runner_up], 1)
        upper, lower = order[:, parity:-1:2], order[:, parity + 1 :: 2]
        doubt, result = self._in_doubt(keys, upper, lower), order.clone()
        result[:, parity:-1:2] = torch.where(doubt, lower, upper)
        result[:, parity + 1 :: 2] = torch.where(doubt, upper, lower)
        return result[:, :count]

    def _keys(self) -> Tensor:
        """The scores in lines, finite, and the first choice's the largest."""
        keys = self.lines(self.scores)
        if not keys.is_floating_point():
            return keys.long()
        edge = torch.finfo(torch.float64).max / 8
        keys = keys.double().clamp(-edge, edge)
        # NaN sorts above infinity, but is the minimum too.
        beats_all = self.largest or (self.first_wins and self.indices.shape[self.dim] == 1)
        return (keys if self.largest else -keys).nan_to_num(2 * edge * (1 if beats_all else -1))

    def _in_doubt(self, keys: Tensor, some: Tensor, others: Tensor) -> Tensor:
        first, second = keys.gather(1, some), keys.gather(1, others)
        if self.spread is None:
            return (first == second) & (not self.first_wins)
        spread = self.lines(self.spread).double()
        reach = DEVIATIONS * spread.gather(1, some).hypot(spread.gather(1, others))
        return (first - second).abs() <= reach


class Selections(DispatchMode):
    """Shows `steer` each choice and its number. It may give other indices, in lines."""

    def __init__(
        self, steer: Callable[[int, Selection], Tensor | None], keeps_values: bool = False
    ) -> None:
        super().__init__()
        self._steer, self._keeps_values, self._count = steer, keeps_values, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, step = func(*args, **kwargs or {}), Step.of(func, args, kwargs)
        paired = isinstance(result, tuple)
        if step.name not in SELECTIONS or not (paired or step.name.startswith("arg")):
            return result
        scores, given, indices = step.first, step.arguments, result[1] if paired else result
        if indices.numel() == 0 or scores.dim() == 0:
            return result
        is_single = step.name not in ("topk", "sort", "argsort")
        dim = given.get("dim", None if is_single else -1)
        scores, dim = (scores.flatten(), 0) if dim is None else (scores, dim % scores.dim())
        shape = (*scores.shape[:dim], -1, *scores.shape[dim + 1 :])
        choice = Selection(
            scores,
            dim,
            indices.reshape(shape),
            largest=given.get("descending", "max" in step.name)
            or (step.name == "topk" and given.get("largest", True)),
            is_ordered=given.get("sorted", True),
            first_wins=is_single or bool(given.get("stable")),
        )
        lines = self._steer(self._count, choice)
        self._count += 1
        if lines is None:
            return result
        picks = lines.reshape(choice.indices.movedim(dim, -1).shape).movedim(-1, dim)
        steered = picks.reshape(indices.shape).contiguous()
        if not paired:
            return steered
        values = result[0] if self._keeps_values else scores.gather(dim, picks).view(indices.shape)
        return values, steered
