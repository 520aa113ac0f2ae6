"""A plain function as an op: "module:function", with a signature in the words of a schema."""

import inspect
import re
import sys
import typing
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import torch

from opharness.errors import UserError
from opharness.ops import annotations, user_modules
from opharness.ops.annotations import EMPTY, schema_type
from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo, Parameter
from opharness.spelling import suggest

_EXAMPLE = '"(Tensor x, Tensor(a!) out, float eps) -> Tensor"'
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_TAKES = {"float": ("int", "Scalar"), "Scalar": ("int", "float", "bool"), "int": ("bool",)}
_PLAIN = ("bool", "str", "number", "complex")
_HEADERS = {"at::": "torch/extension.h", "c10::": "torch/extension.h", "std::": "pybind11/stl.h"}

# Where an argument goes: a position or a keyword, and the parameter there if it is known.
_Slot = tuple[int | str, inspect.Parameter | None]


class WrongResults(UserError):
    """The signature is at fault whatever the case, so even a probe fails."""


def describe(name: str, signature: str | None = None, guess: bool = False) -> OpInfo:
    """With no `signature`, the function has to say. `guess` fills in what it does not."""
    function = find(name)
    overloads = annotations.signatures(function)
    text = signature or _read(name, overloads, guess)
    schema = _parse(text)
    given, returns = parameters(schema), tuple(one.name for one in schema.returns)
    _, slots = _fit(name, given)
    given = tuple(_with_default(one, theirs) for one, (_, theirs) in zip(given, slots, strict=True))
    if not signature:  # nothing promises that its results are new tensors
        given = tuple(replace(one, aliased_by=tuple(range(len(returns)))) for one in given)
    op = OpInfo(
        name,
        name + text[text.index("(") :].strip(),
        given,
        returns,
        registered_at=_place(function),
        has_backward=True,  # only a call can tell
        signature=signature,
    )
    if not (guess or returns or any(one.mutated for one in given)):
        raise UserError(
            f"{op.schema} returns nothing, so it must write to an argument. Mark those that it "
            f"writes in the suite, as in {op.signature_line(_likely_written(given))}"
        )
    return op


def in_extensions(but: Sequence[str] = ()) -> list[OpInfo]:
    """The functions that take a tensor, in the pybind11 modules that were loaded."""
    found, known = [], {id(find(name)) for name in but}  # a package may give them other names
    for name, function in user_modules.extension_functions():
        try:
            if annotations.is_pybind(function) and id(function) not in known:
                found.append(describe(name, guess=True))
        except UserError:
            continue
    return [op for op in found if any(one.kind != "other" for one in op.parameters)]


@cache
def find(name: str) -> Callable[..., Any]:
    module_name, _, attribute = name.rpartition(":")
    try:
        module = user_modules.import_loaded(module_name)
    except UserError:
        raise
    except BaseException as error:  # such as pytest.importorskip's
        raise UserError(
            f"Could not import {module_name}: {user_modules.explain(error)}.{_mend(name, error)}"
        ) from None
    function = user_modules.function_in(module, module_name, attribute)
    if isinstance(function, type):
        applies = issubclass(function, torch.autograd.Function)
        mend = f"{name}.apply" if applies else "a function that calls it, or an instance"
        raise UserError(f"{name} is a class. Name {mend}.")
    return function


def code_of(function: Any) -> CodeType | None:
    """Its own code, and not that of a decorator or of `apply`, which other functions share."""
    if getattr(function, "__name__", "") == "apply":
        function = getattr(function, "__self__", function)
    return getattr(inspect.unwrap(getattr(function, "forward", function)), "__code__", None)


def caller(op: OpInfo) -> Callable[..., Any]:
    """Takes the arguments by the names in `op`, whatever the function calls them."""
    function, (defaults, slots) = find(op.name), _fit(op.name, op.parameters)
    routes = {
        one.name: (place, _conversion(one, theirs))
        for one, (place, theirs) in zip(op.parameters, slots, strict=True)
    }

    def call(**arguments: Any) -> Any:
        in_order, named = defaults.copy(), {}
        for key, value in arguments.items():
            place, convert = routes[key]
            if convert and value is not None:
                value = convert(value)
            if isinstance(place, int):
                in_order[place] = value
            else:
                named[place] = value
        return function(*in_order, **named)

    return call


def check_result(op: OpInfo, result: Any) -> None:
    """What the dispatcher does for a registered op."""
    items = list(result) if isinstance(result, list | tuple) else [result]
    for item in torch.utils._pytree.tree_leaves(items, lambda one: isinstance(one, dict)):
        if not (item is None or isinstance(item, int | float | complex) or hasattr(item, "shape")):
            raise WrongResults(
                f"{op.name} returns a {type(item).__name__}, not tensors or numbers\n"
                "Write a function that calls it and returns a tuple, and name that in `op`."
            )
    declared = op.schema.rpartition("->")[2].strip()
    count = 0 if result is None and not declared.endswith("?") else len(items)
    if count != len(op.returns) and not (len(op.returns) == 1 and op.returns_any_number):
        source = "`signature`" if op.signature else "its annotation"
        raise WrongResults(
            f"{op.name} returns {count or 'no'} value{'s' * (count != 1)}, but {source} has "
            f"-> {declared}\nCorrect {source}"
            + ("." if op.signature else f", or add a corrected {op.signature_line()} to the suite.")
        )


def _read(name: str, overloads: list[inspect.Signature], guess: bool) -> str:
    if not overloads or (overloads[0].parameters and not _named(overloads[0])):
        if guess:
            return "(Tensor x) -> Any"
        raise UserError(
            f"{name} does not say what it takes. Add a line to the suite, such as "
            f"signature = {_EXAMPLE}"
        )
    if len(overloads) > 1 and not guess:
        lines = "".join(f'\n  signature = "{_text(one)[0]}"' for one in overloads)
        raise UserError(f"{name} has several overloads. Add one of these to the suite:{lines}")
    text, problems = _text(overloads[0])
    if problems and not guess:
        raise UserError(
            f"{name}: {'; '.join(problems)}. Mend that in the function, or correct this line and "
            f'add it to the suite: signature = "{text}"'
        )
    return text


def _named(signature: inspect.Signature) -> list[inspect.Parameter]:
    return [one for one in signature.parameters.values() if one.kind not in _STARRED]


def _text(signature: inspect.Signature) -> tuple[str, list[str]]:
    """The signature, and what had to be guessed. An odd default is left to the function."""
    declared, problems = [], []
    for one in _named(signature):
        spelled, of_default = schema_type(one.annotation), _type_of(one.default)
        shown = inspect.formatannotation(one.annotation)
        if one.default is EMPTY:
            if one.annotation is EMPTY:
                problems.append(f"{one.name} has no annotation")
            elif not spelled:
                problems.append(f"{one.name} is a {shown}, which is no type of a schema")
            spelled = spelled or "Tensor"
        elif one.default is None:
            spelled = spelled and spelled.removesuffix("?") + "?"
        elif not of_default:
            spelled = spelled if isinstance(one.default, list | tuple) and not one.default else None
        elif spelled and not _takes(spelled, of_default):
            problems.append(f"{one.name} is annotated {shown}, but its default is {one.default!r}")
            spelled = of_default
        else:
            spelled = spelled or of_default
        declared += [f"{spelled} {one.name}"] if spelled else []
    results = annotations.result_types(signature.return_annotation)
    return f"({', '.join(declared)}) -> {results}", problems


def _type_of(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        kinds = {_type_of(item) for item in value}
        item = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else None
        return item and f"{item}[]"
    return None if torch.is_tensor(value) else schema_type(type(value))


def _takes(wanted: str, given: str) -> bool:
    wanted, given = wanted.replace("?", ""), given.replace("?", "")
    if wanted.endswith("[]") and given.endswith("[]"):
        return _takes(wanted[:-2], given[:-2])
    return given == wanted or given in _TAKES.get(wanted, ())


def _parse(text: str) -> Any:
    parts = re.fullmatch(r"\s*[\w:./]*\s*(\(.*\)\s*->.+)", text, re.DOTALL)
    problem = "it needs arguments in brackets, an arrow and results"
    try:
        if parts:
            schema = torch._C.parse_schema(f"function{parts[1].strip()}")
            names = [one.name for one in schema.arguments]
            # torch takes any word in lower case for a type variable.
            words = (re.sub(r"Optional|List|[][]", "", str(one.type)) for one in schema.arguments)
            unknown = [one for one in words if one.islower() and one not in (*_TAKES, *_PLAIN)]
            if not unknown and len(set(names)) == len(names):
                return schema
            problem = f"{unknown[0]} is no type" if unknown else "two arguments have one name"
    except (RuntimeError, ValueError, IndexError) as error:
        problem = str(error).strip().partition("\n")[0].rstrip(":.").removesuffix(" here")
    raise UserError(
        f"signature: {text!r} cannot be read: {problem}. Write it as a torch schema, such as "
        f"{_EXAMPLE}."
    )


def _fit(name: str, given: Sequence[Parameter]) -> tuple[list[Any], list[_Slot]]:
    """The function's positional arguments, as far as defaults fill them, and each one's slot."""
    function = find(name)
    overloads, misfits = annotations.signatures(function), []
    for overload in overloads:
        try:
            slots = _slots(given, overload)
            if annotations.is_pybind(function):  # an annotation may be wrong, but these are not
                _check_types(given, slots)
        except TypeError as misfit:
            misfits.append(f"{name}{overload}: {misfit}")
            continue
        count = max((at + 1 for at, _ in slots if isinstance(at, int)), default=0)
        defaults = [one.default for one in _named(overload)] + [None] * count
        return defaults[:count], slots
    if overloads:
        raise UserError("The signature does not fit " + "\n  nor ".join(misfits))
    return [None] * sum(not one.keyword_only for one in given), [
        (one.name if one.keyword_only else at, None) for at, one in enumerate(given)
    ]


def _slots(given: Sequence[Parameter], signature: inspect.Signature) -> list[_Slot]:
    """By name. One of another name stands for the required argument at its own position."""
    named, ours = _named(signature), {one.name for one in given}
    by_name = {one.name: one for one in named}
    in_order = [one for one in named if one.kind is not one.KEYWORD_ONLY]
    kinds = {one.kind for one in signature.parameters.values()}
    takes_more, takes_keywords = (kind in kinds for kind in _STARRED)
    slots: list[_Slot] = []
    for at, one in enumerate(given):
        there = in_order[at] if at < len(in_order) and not one.keyword_only else None
        if theirs := by_name.get(one.name):
            # In order where it can be, as a decorator may look there.
            follows = theirs is there and all(isinstance(place, int) for place, _ in slots)
            by_place = follows or theirs.kind is theirs.POSITIONAL_ONLY
            slots.append((in_order.index(theirs) if by_place else one.name, theirs))
        elif there and there.default is EMPTY and there.name not in ours:
            slots.append((at if all(type(p) is int for p, _ in slots) else there.name, there))
        elif takes_more and not there and not one.keyword_only:
            slots.append((at, None))
        elif takes_keywords:
            slots.append((one.name, None))
        else:
            unused = [key for key in by_name if key not in ours]
            mend = suggest(one.name, unused) if unused else "Take it out of `signature`."
            raise TypeError(f"it has no argument {one.name}. {mend}")
    filled = {theirs.name for _, theirs in slots if theirs}
    if absent := [one.name for one in named if one.default is EMPTY and one.name not in filled]:
        raise TypeError(f"it also needs {', '.join(absent)}. Add that to `signature`.")
    return slots


def _check_types(given: Sequence[Parameter], slots: list[_Slot]) -> None:
    for one, (_, theirs) in zip(given, slots, strict=True):
        wanted = theirs and schema_type(theirs.annotation)
        if theirs and wanted and not _takes(wanted, one.type):
            raise TypeError(f"{theirs.name} is {wanted}, not {one.type}. Correct `signature`.")
        unread = theirs.annotation if theirs else None
        for namespace, header in _HEADERS.items():
            if isinstance(unread, annotations.Unread) and unread.text.startswith(namespace):
                raise TypeError(f"Python cannot pass a {unread}. Include <{header}> in its file.")


def _with_default(ours: Parameter, theirs: inspect.Parameter | None) -> Parameter:
    if ours.has_default or theirs is None or theirs.default is EMPTY:
        return ours
    default = theirs.default
    if isinstance(default, torch.dtype | torch.device):
        default = str(default).removeprefix("torch.")
    elif isinstance(default, list | tuple) and (not default or _type_of(default)):
        default = tuple(default)
    elif default is not None and not _type_of(default):
        return ours
    return replace(ours, has_default=True, default=default)


def _conversion(ours: Parameter, theirs: inspect.Parameter | None) -> Callable[[Any], Any] | None:
    """To what the dispatcher would pass, or to the tuple that the function asks for."""
    if ours.type.startswith("Device"):
        return torch.device
    if "[]" not in ours.type:
        return None
    wanted = (theirs.annotation, *typing.get_args(theirs.annotation)) if theirs else ()
    is_tuple = any(typing.get_origin(one) is tuple or one is torch.Size for one in wanted)
    return tuple if is_tuple or (theirs and isinstance(theirs.default, tuple)) else list


def _likely_written(given: Sequence[Parameter]) -> str:
    tensors = [one.name for one in given if one.kind != "other"]
    return next((one for one in tensors if re.search("out|dst|cache", one)), "".join(tensors[:1]))


def _place(function: Callable[..., Any]) -> str:
    if code := code_of(function):
        return f"{code.co_filename}:{code.co_firstlineno}"
    module = sys.modules.get(getattr(function, "__module__", ""))
    return Path(getattr(module, "__file__", None) or "").name


def _mend(name: str, error: BaseException) -> str:
    module, _, attribute = name.rpartition(":")
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if isinstance(error, FileNotFoundError) and module.endswith(".py"):
        return " Give the file's path from the project's root."
    if not missing or not f"{module}.".startswith(f"{missing}."):
        return user_modules.mend(error)
    if f"{module}::{attribute}" in torch._C._dispatch_get_all_op_names() or module == "npu":
        return f' For an op in torch.ops, write two colons: "{module}::{attribute}".'
    loaded = user_modules.loaded_names()
    where = " Name it from the project's root, or put its file or its folder to build in `load`."
    return where + f" Or use a module that is loaded. {suggest(module, loaded)}" * bool(loaded)
