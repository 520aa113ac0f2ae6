"""torch's FunctionSchema as plain Parameters."""

import re
from typing import Any

import torch

from opharness.ops.schema import Parameter, ParameterKind

_TYPE_NAMES = {"number": "Scalar", "SymInt": "int", "SymFloat": "float", "SymBool": "bool"}
_WRAPPER = re.compile(r"(Optional|List)\[(.*)\]")


def parameters(schema: Any) -> tuple[Parameter, ...]:
    return tuple(map(_parameter, schema.arguments))


def _parameter(argument: Any) -> Parameter:
    spelled = _spell(str(getattr(argument, "real_type", argument.type)))
    kind: ParameterKind = "other"
    if spelled.startswith("Tensor"):
        kind = "tensor_list" if "[]" in spelled else "tensor"
    alias = argument.alias_info
    default = argument.default_value
    if isinstance(default, list):
        default = tuple(default)
    elif spelled.startswith("ScalarType") and isinstance(default, int):
        default = _dtype_name(default)
    elif not isinstance(default, bool | int | float | complex | str | None):
        default = str(default)  # a device: the pytest process must not need torch to unpickle it
    return Parameter(
        name=argument.name,
        kind=kind,
        type=spelled,
        optional=spelled.endswith("?"),
        mutated=alias is not None and alias.is_write,
        aliased=alias is not None,
        keyword_only=argument.kwarg_only,
        has_default=argument.has_default_value(),
        default=default,
    )


def _spell(annotation: str) -> str:
    """`Optional[List[int]]` as `int[]?`."""
    if wrapped := _WRAPPER.fullmatch(annotation):
        return _spell(wrapped[2]) + ("?" if wrapped[1] == "Optional" else "[]")
    return _TYPE_NAMES.get(annotation, annotation)


def _dtype_name(code: int) -> str:
    """A schema holds a dtype as a number, which only an op can turn back."""
    return str(torch.ops.aten.empty([0], dtype=code, device="meta").dtype).removeprefix("torch.")
