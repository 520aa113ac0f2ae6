"""One call of an ATen op inside a reference."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from opharness.compare.reference_runs import tensors_in


@dataclass(frozen=True)
class Step:
    func: Any
    arguments: dict[str, Any]  # those given, by their names in the schema

    @staticmethod
    def of(func: Any, args: Any, kwargs: dict[str, Any] | None) -> "Step":
        names = (one.name for one in func._schema.arguments)
        return Step(func, dict(zip(names, args, strict=False)) | (kwargs or {}))

    @property
    def name(self) -> str:
        """With no overload, and the same for the in-place form."""
        return str(self.func.overloadpacket.__name__).strip("_")

    @property
    def in_place(self) -> bool:
        return bool(self.func._schema.is_mutable)

    @property
    def first(self) -> Any:
        return next(iter(self.arguments.values()))

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in(self.arguments)

    def out_of_place(self) -> "Step":
        packet = getattr(torch.ops.aten, self.name)
        return replace(self, func=getattr(packet, self.func._overloadname, packet))

    def run(self, /, **changed: Any) -> Any:
        return self.func(**self.arguments | changed)
