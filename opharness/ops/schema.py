"""What the dispatcher knows of an op, as plain values that need no torch."""

from dataclasses import dataclass
from typing import Any, Literal

ParameterKind = Literal["tensor", "tensor_list", "other"]


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: ParameterKind
    type: str  # as the schema writes it: "Tensor?", "int[]", "ScalarType"
    optional: bool = False
    mutated: bool = False
    aliased: bool = False  # the schema lets a result alias it
    keyword_only: bool = False
    has_default: bool = False
    default: Any = None


@dataclass(frozen=True)
class OpInfo:
    name: str  # "npu::my_add" or "aten::add.Tensor"
    schema: str
    parameters: tuple[Parameter, ...]
    returns: tuple[str, ...]  # each result's name, or "" where it has none
    dispatch_keys: tuple[str, ...] = ()
    registered_at: str = ""
    has_meta: bool = False
    has_backward: bool = False
    aten_twin: str | None = None  # an ATen op of the same name and signature
