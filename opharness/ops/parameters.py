"""torch's FunctionSchema as plain Parameters."""

import re
from typing import Any

import torch

from opharness.ops.schema import Parameter, ParameterKind

_TYPE_NAMES = {"number": "Scalar", "SymInt": "int", "SymFloat": "float", "SymBool": "bool"}
_WRAPPER = re.compile(r"(Optional|List)\[(.*)\]")
_MARK = re.compile(r"(?<=[\w\]?])\(([^()]*)\)")  # the (a!) of Tensor(a!)
_MARKED = re.compile(_MARK.pattern + r"[][?\d]* (\w+)")


def parameters(schema: Any) -> tuple[Parameter, ...]:
    # From the text, as `alias_info` does not give the alias sets of a list's items.
    arguments, _, results = str(schema).rpartition(") -> ")
    marks = {name: _alias_sets(mark) for mark, name in _MARKED.findall(arguments)}
    returned = [_alias_sets("".join(_MARK.findall(one))) for one in results.split(", ")]

    def aliased_by(name: str) -> tuple[int, ...]:
        own = marks.get(name, set())
        return tuple(at for at, sets in enumerate(returned) if own & sets or (own and "*" in sets))

    return tuple(_parameter(one, aliased_by(one.name)) for one in schema.arguments)


def _alias_sets(mark: str) -> set[str]:
    """`a|b! -> *` as a, b and *."""
    return set(re.findall(r"[\w$*]+", mark))


def _parameter(argument: Any, aliased_by: tuple[int, ...]) -> Parameter:
    spelled = _spell(str(argument.real_type))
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
        aliased_by=aliased_by,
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
