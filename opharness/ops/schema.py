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
    aliased_by: tuple[int, ...] = ()  # the positions of the results that may be in its memory
    keyword_only: bool = False
    has_default: bool = False
    default: Any = None  # a tuple for a list, a name for a dtype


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
    twin_keywords: tuple[str, ...] = ()  # the twin's keyword-only parameters

    @property
    def short_name(self) -> str:
        """Without the namespace or the overload."""
        return self.name.partition("::")[2].partition(".")[0]


@dataclass(frozen=True)
class Signature:
    """A guess at how to call an op, in a suite's own words."""

    arguments: tuple[tuple[str, Any], ...]  # [args]; None where there is no guess
    dtypes: tuple[str, ...]
    accepted_by: tuple[str, ...] = ()  # what took such arguments: "the Meta kernel"...
