"""What a plain function says of its own arguments, in annotations or in pybind11's docstring."""

import ast
import collections.abc
import inspect
import math
import numbers
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

EMPTY = inspect.Parameter.empty
_Parameter = inspect.Parameter
_ANY = "Any"
_TYPES: dict[Any, str] = {
    **{one: one.__name__ for one in (bool, int, float, str)},
    **dict.fromkeys((typing.SupportsInt, typing.SupportsIndex, torch.SymInt), "int"),
    **dict.fromkeys((typing.SupportsFloat, torch.SymFloat), "float"),
    **{torch.SymBool: "bool", numbers.Number: "Scalar", torch.Size: "int[]"},
    **{torch.dtype: "ScalarType", torch.device: "Device"},
}
_LISTS = (list, tuple, collections.abc.Sequence, collections.abc.Iterable)
# For pybind11's text, and for names that a module imports only under TYPE_CHECKING.
_NAMES = vars(typing) | {"typing": typing, "collections": collections, "torch": torch}
_NAMES |= {"Tensor": torch.Tensor, "Number": numbers.Number, "inf": math.inf, "FixedSize": int}
_DOCSTRING = re.compile(r"^(?:\d+\. )?\w+\((.*)\) -> (.+)$", re.MULTILINE)
_PIECES = re.compile(r"""'[^']*'|"[^"]*"|.""")


@dataclass(frozen=True)
class Unread:
    """An annotation or a default whose text names something unknown, such as a C++ type."""

    text: str

    def __repr__(self) -> str:
        return self.text


def is_pybind(function: object) -> bool:
    return inspect.isbuiltin(function) and bool(_from_docstring(function))


def signatures(function: Callable[..., Any]) -> list[inspect.Signature]:
    """One for each overload, with its annotations evaluated. There are none if it does not say."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        (forward,) = signatures(owner.forward)
        takes_context = owner.setup_context is torch.autograd.Function.setup_context
        given = list(forward.parameters.values())[takes_context:]
        named = [one for one in given if one.kind is one.POSITIONAL_OR_KEYWORD]
        in_order = [one.replace(kind=one.POSITIONAL_ONLY) for one in named]
        return [forward.replace(parameters=in_order + given[len(named) :])]
    if is_pybind(function):
        return _from_docstring(function)
    function = function.forward if isinstance(function, torch.nn.Module) else function
    try:
        found = inspect.signature(function)
    except (TypeError, ValueError):
        return []
    names = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    given = [
        one.replace(annotation=_evaluated(one.annotation, names))
        for one in found.parameters.values()
    ]
    return [
        found.replace(
            parameters=given, return_annotation=_evaluated(found.return_annotation, names)
        )
    ]


def schema_type(annotation: Any) -> str | None:
    """As a schema spells it: `Optional[Sequence[int]]` is `int[]?`."""
    origin, items = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return schema_type(items[0])
    if origin is typing.Literal:
        return _either([type(one) for one in items])
    if origin in (typing.Union, types.UnionType):
        return _either(list(items))
    if origin in _LISTS:
        item = _either([one for one in items if one is not ...])
        return item and f"{item}[]"
    if isinstance(annotation, typing.ForwardRef | str):
        return schema_type(_evaluated(getattr(annotation, "__forward_arg__", annotation), {}))
    if origin or not isinstance(annotation, type):
        return None
    # torch.LongTensor and its like are no subclasses of Tensor.
    if issubclass(annotation, torch.Tensor) or isinstance(annotation, type(torch.LongTensor)):
        return "Tensor"
    return _TYPES.get(annotation)


def result_types(annotation: Any) -> str:
    """What follows a schema's arrow. `Any` stands for any number of results."""
    if annotation in (None, type(None)):
        return "()"
    names = getattr(annotation, "_fields", ())  # a NamedTuple's
    items = typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()
    if names:
        hints = getattr(annotation, "__annotations__", {})
        return f"({', '.join(f'{schema_type(hints.get(one)) or _ANY} {one}' for one in names)})"
    if len(items) > 1 and ... not in items:
        return f"({', '.join(schema_type(one) or _ANY for one in items)})"
    return schema_type(annotation) or _ANY


def _either(choices: list[Any]) -> str | None:
    spelled = {schema_type(one) for one in choices if one is not type(None)}
    if spelled == {"int", "float"} and typing.SupportsFloat in choices:
        spelled = {"float"}  # pybind11's way of saying that an int will do
    elif len(spelled) > 1 and spelled <= {"int", "float", "bool", "Scalar"}:
        spelled = {"Scalar"}
    only = spelled.pop() if len(spelled) == 1 else None
    return only and only + "?" * (type(None) in choices)


def _evaluated(text: Any, names: dict[str, Any]) -> Any:
    """As `typing.get_type_hints` does, but one bad annotation does not spoil the others."""
    if not isinstance(text, str):
        return text
    try:
        value = eval(text, _NAMES | names)
    except Exception:
        return Unread(text)
    return _evaluated(value, names) if isinstance(value, str) and len(value) < len(text) else value


def _from_docstring(function: object) -> list[inspect.Signature]:
    text = function.__doc__ or ""
    overloaded = "\nOverloaded function.\n" in text
    lines = [one for one in _DOCSTRING.finditer(text) if one[0][0].isdigit() == overloaded]
    lines = lines if overloaded else [one for one in lines if one.start() == 0]
    try:
        return [
            inspect.Signature(_parameters(one[1]), return_annotation=_evaluated(one[2], {}))
            for one in lines
        ]
    except ValueError:  # a docstring that was written by hand
        return []


def _parameters(text: str) -> list[inspect.Parameter]:
    found: list[inspect.Parameter] = []
    kind: Any = _Parameter.POSITIONAL_OR_KEYWORD
    for part in _split(text):
        declaration, _, default = part.partition(" = ")
        name, _, annotation = declaration.partition(": ")
        if name == "/":
            found = [one.replace(kind=one.POSITIONAL_ONLY) for one in found]
        elif name.startswith("**"):
            found.append(_Parameter(name[2:], _Parameter.VAR_KEYWORD))
        elif name.startswith("*"):
            found += [_Parameter(name[1:], _Parameter.VAR_POSITIONAL)] if name[1:] else []
            kind = _Parameter.KEYWORD_ONLY
        elif name == "self" and not found:
            continue  # the method of an object, which is bound to it
        elif not annotation:
            raise ValueError(part)
        else:
            unnamed = re.fullmatch(r"arg\d+", name)  # it has no py::arg
            found.append(
                _Parameter(
                    name,
                    _Parameter.POSITIONAL_ONLY if unnamed else kind,
                    default=_default(default) if default else EMPTY,
                    annotation=_evaluated(annotation, {}),
                )
            )
    return found


def _default(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return _evaluated(text, {}) if re.fullmatch(r"-?inf|torch\.\w+", text) else Unread(text)


def _split(text: str) -> list[str]:
    """At the commas that are in no brackets or quotes."""
    parts, depth = [""], 0
    for piece in _PIECES.findall(text):
        depth += (piece in "([{<") - (piece in ")]}>")
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part]
