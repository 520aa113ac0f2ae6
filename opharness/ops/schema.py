"""What is known of an op, as plain values that need no torch."""

import json
import re
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, Literal

ParameterKind = Literal["tensor", "tensor_list", "other"]


def is_function(name: str) -> bool:
    """Whether it names a plain function, as "module:function" does, and no registered op."""
    return ":" in name and "::" not in name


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
    name: str  # "npu::my_add", "aten::add.Tensor" or "module:function"
    schema: str
    parameters: tuple[Parameter, ...]
    returns: tuple[str, ...]  # each result's name, or "" where it has none
    dispatch_keys: tuple[str, ...] = ()
    registered_at: str = ""
    has_meta: bool = False
    has_backward: bool = False
    aten_twin: str | None = None  # an ATen op of the same name and signature
    twin_keywords: tuple[str, ...] = ()  # the twin's keyword-only parameters
    signature: str | None = None  # of a plain function, if its suite gives one

    @property
    def is_function(self) -> bool:
        return is_function(self.name)

    @property
    def short_name(self) -> str:
        """Without the namespace or the overload."""
        name = self.name.rpartition(":")[2]
        return name.replace(".", "_") if self.is_function else name.partition(".")[0]

    @property
    def returns_any_number(self) -> bool:
        return bool(re.search(r"\[]|\bAny\b", self.schema.rpartition("->")[2]))

    def signature_line(self, *written: str) -> str:
        """A plain function's schema as a line of its suite, with these arguments marked."""
        text = self.schema.removeprefix(self.name)
        marks = [one for one in ascii_lowercase if not re.search(rf"\({one}[!)]", text)]
        for name, mark in zip(written, marks, strict=False):
            text = re.sub(rf"\bTensor(?=[][?]* {name}\b)", f"Tensor({mark}!)", text, count=1)
        return f"signature = {json.dumps(text, ensure_ascii=False)}"

    @property
    def only_writes(self) -> bool:
        """Whether it returns nothing and writes to an argument, so that it needs no Meta kernel."""
        return not self.returns and any(one.mutated for one in self.parameters)

    @property
    def lacks_meta(self) -> bool:
        """Whether torch.compile is sure not to know its outputs. A catch-all kernel may tell it."""
        catch_all = any(key.startswith("Composite") for key in self.dispatch_keys)
        may_tell = catch_all and "Meta" not in self.dispatch_keys
        return not (self.has_meta or self.only_writes or may_tell)


@dataclass(frozen=True)
class Signature:
    """A guess at how to call an op, in a suite's own words."""

    arguments: tuple[tuple[str, Any], ...]  # [args]; None where there is no guess
    dtypes: tuple[str, ...]
    accepted_by: tuple[str, ...] = ()  # what took such arguments: "the Meta kernel"...
