"""Puts arguments on the device. A view is made there, last: copying one would make it dense."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from opharness.inputs import host_memory
from opharness.inputs.poison import POISON
from opharness.suite import Case, TensorList, TensorSpec

_OFFSET = 3  # elements: off every 32-byte boundary, whatever the dtype
_SLACK = 5  # elements of someone else's data, after a view and between its rows
_PITCH_BYTES = 32

Upload = Callable[[torch.Tensor, torch.device], torch.Tensor]


@dataclass(frozen=True)
class View:
    """Where a view's elements lie in a flat base."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def span(self) -> int:
        """The elements from its first to its last."""
        steps = zip(self.shape, self.strides, strict=True)
        return 1 + sum((size - 1) * step for size, step in steps) if all(self.shape) else 0

    @property
    def overlaps(self) -> bool:
        """Whether two elements may share an address."""
        reach = 0
        for step, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size > 1 and step <= reach:
                return True
            reach += (size - 1) * step
        return False

    def of(self, base: torch.Tensor) -> torch.Tensor:
        return base.as_strided(self.shape, self.strides, self.offset)

    def spread(self, values: torch.Tensor, fill: int) -> torch.Tensor:
        """A base that holds the values, with the byte `fill` in its gaps."""
        dense = self.offset == 0 and self.span <= values.numel()
        length = self.offset + self.span + (0 if dense else _SLACK)
        fill = fill & 1 if values.dtype == torch.bool else fill  # no other byte survives a copy
        memory = host_memory.empty([length * values.itemsize], torch.uint8)
        base = memory.fill_(fill).view(values.dtype)
        distinct = tuple(slice(None) if step else slice(1) for step in self.strides)
        self.of(base)[distinct] = values[distinct]
        return base


@dataclass(frozen=True)
class Placed:
    """One tensor argument on the device."""

    parameter: str
    name: str  # "x", or "tensors[2]"
    tensor: torch.Tensor
    base: torch.Tensor  # dense, over all the memory behind the tensor
    sent: torch.Tensor  # what the base was given, on the CPU
    view: View | None  # None where the tensor is its whole base

    @property
    def moved(self) -> bool:
        """Whether the op has changed the tensor's shape, strides or memory."""
        tensors = (self.within(self.base), self.tensor)
        was, now = ((one.shape, one.stride(), one.data_ptr()) for one in tensors)
        return was != now

    def within(self, base: torch.Tensor) -> torch.Tensor:
        """The argument's elements in a copy of its base."""
        return base if self.view is None else self.view.of(base)


@dataclass(frozen=True)
class Arguments:
    values: dict[str, Any]
    tensors: tuple[Placed, ...]
    case: Case  # that says how they are laid out

    def matches(self, other: "Arguments") -> bool:
        """Whether only the tensors' values differ. A builder may vary more with the seed."""
        return self._outline() == other._outline()

    @property
    def moved(self) -> bool:
        return any(one.moved for one in self.tensors)

    def refill(self, source: "Arguments") -> "Arguments":
        """Copies the values of matching arguments into these tensors."""
        pairs = list(zip(self.tensors, source.tensors, strict=True))
        for own, other in pairs:
            own.base.copy_(other.sent)
        return replace(self, tensors=tuple(replace(own, sent=other.sent) for own, other in pairs))

    def _outline(self) -> list[Any]:
        tensors = {one.parameter for one in self.tensors}
        plain = [repr(value) for name, value in self.values.items() if name not in tensors]
        return [plain, [(one.name, one.sent.shape, one.view) for one in self.tensors]]


def copy_to(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    return values.to(device, copy=True)


def place(
    case: Case,
    inputs: dict[str, Any],
    device: torch.device,
    fill: int = POISON,
    upload: Upload = copy_to,
) -> Arguments:
    specs, tensors = dict(case.arguments), []

    def put(parameter: str, name: str, value: Any, spec: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        view = _view_for(value, spec)
        sent = value if view is None else view.spread(value, fill)
        on_host = isinstance(spec, TensorSpec) and spec.on_host
        tensor = sent.clone() if on_host else upload(sent, device)
        base = tensor.detach()  # keeps its shape, whatever the op does to the tensor's
        tensor = tensor if view is None else view.of(tensor)
        tensors.append(Placed(parameter, name, tensor, base, sent, view))
        return tensor

    values = {}
    for name, value in inputs.items():
        spec = specs.get(name)
        if isinstance(value, list | tuple):
            items = dict(enumerate(spec.items)) if isinstance(spec, TensorList) else {}
            values[name] = [
                put(name, f"{name}[{at}]", item, items.get(at)) for at, item in enumerate(value)
            ]
        else:
            values[name] = put(name, name, value, spec)
    return Arguments(values, tuple(tensors), case)


def expanded_dim(spec: TensorSpec) -> int | None:
    """The dimension along which an expanded view repeats its values."""
    if spec.layout != "expanded" or spec.unique:
        return None
    return next((dim for dim, size in enumerate(spec.shape) if size > 1), None)


def _view_for(values: torch.Tensor, spec: Any) -> View | None:
    layout = spec.layout if isinstance(spec, TensorSpec) else "contiguous"
    if values.numel() and layout == "contiguous" and getattr(spec, "strides", None) is not None:
        return View(spec.shape, spec.strides, spec.offset)
    if values.numel() == 0 or (layout == "contiguous" and values.is_contiguous()):
        return None
    shape = tuple(values.shape)
    if layout == "contiguous":  # the suite's builder chose these strides
        return View(shape, values.stride())
    if layout == "offset" or not shape:
        return View(shape, _dense(shape), _OFFSET)
    dim = expanded_dim(spec)
    if dim is not None and shape == spec.shape and _is_constant(values, dim):
        strides = _dense((*shape[:dim], 1, *shape[dim + 1 :]))
        return View(shape, (*strides[:dim], 0, *strides[dim + 1 :]))
    wide = [dim for dim, size in enumerate(shape) if size > 1]
    if layout == "padded" and len(shape) > 1:
        # As in cache[:, 0]: only the outermost stride tells it from a contiguous tensor.
        outer = next((dim for dim in wide if dim < len(shape) - 1), 0) + 1
        step = _PITCH_BYTES // values.itemsize
        pitch = -(-2 * math.prod(shape[outer:]) // step) * step
        return View(shape, (*_dense((*shape[:outer], pitch))[:-1], *_dense(shape[outer:])))
    if len(wide) < 2:
        return View(shape, tuple(2 * step for step in _dense(shape)))
    if layout == "transposed":
        swap = {wide[-1]: wide[-2], wide[-2]: wide[-1]}
        order = [swap.get(dim, dim) for dim in range(len(shape))]
        stored = _dense(tuple(shape[dim] for dim in order))
        return View(shape, tuple(stored[dim] for dim in order))
    # Rows stay dense, as in x[:, :n], and no two dimensions can be merged.
    pitches = (*(size + (size > 1) for size in shape[:-1]), shape[-1] + _SLACK)
    return View(shape, _dense(pitches))


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))


def _is_constant(values: torch.Tensor, dim: int) -> bool:
    """False where the suite's builder has replaced the generated values."""
    bits = values.contiguous().unsqueeze(-1).view(torch.uint8)
    return bool((bits == bits.narrow(dim, 0, 1)).all())
