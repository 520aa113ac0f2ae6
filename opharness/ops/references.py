"""Turns "module:function" or "aten::add" into something to call."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any

from opharness.errors import UserError
from opharness.ops import aten, dispatcher
from opharness.ops.discovery import describe
from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo, Parameter
from opharness.ops.user_modules import explain, function_in, import_module

Function = Callable[..., Any]

observers: list[Callable[[bool], None]] = []  # told when a suite's function starts, and ends


def resolve(spec: str, op: OpInfo, block_dim_argument: str | None = "block_dim") -> Function:
    """A function of the op's arguments less the blockDim one, in order or by their schema names.

    The function that `spec` names may call them what it likes.
    """
    given = [one for one in op.parameters if one.name != (block_dim_argument or "block_dim")]
    call = _op_caller(spec, given) if "::" in spec else _function_caller(spec, given)
    names = [one.name for one in given]
    return lambda *args, **named: call(dict(zip(names, args, strict=False)) | named)


@cache
def load_function(spec: str) -> Function:
    """The Python function that "module:function" or "path/file.py:function" names."""
    module_name, _, name = spec.rpartition(":")
    try:
        module = import_module(module_name)
    except BaseException as error:  # such as pytest.importorskip's
        raise UserError(
            f"Could not import {spec!r}: {explain(error)}. Modules are found from the "
            "project's root, so references/my_op.py is references.my_op."
        ) from None
    return _with_ordinary_errors(function_in(module, module_name, name), name)


def _with_ordinary_errors(function: Function, name: str) -> Function:
    """`sys.exit` and `pytest.skip` raise no Exception, so they would end the device process."""

    @wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        _tell(True)
        try:
            return function(*args, **kwargs)
        except Exception:
            raise
        except BaseException as error:
            namesake: Exception = type(type(error).__name__, (Exception,), {})(str(error))
            raise namesake.with_traceback(error.__traceback__) from None
        finally:
            _tell(False)

    call.__name__ = getattr(function, "__name__", name)
    return call


def _tell(running: bool) -> None:
    for observer in observers:
        observer(running)


def _op_caller(spec: str, given: Sequence[Parameter]) -> Callable[[dict[str, Any]], Any]:
    found = aten.match(spec, given)
    if found is None:
        listed = ", ".join(f"{one.type} {one.name}" for one in given)
        schemas = [str(dispatcher.schema(name)) for name in aten.overloads(spec)]
        raise UserError(
            f"{spec} does not take the op's arguments ({listed}). It is "
            f"{' or '.join(schemas or [describe(spec).schema])}. Write a Python function "
            'that calls it, and name that as "module:function".'
        )
    name, their_names = found
    target, wanted = dispatcher.overload(name), parameters(dispatcher.schema(name))
    renamed = dict(zip((one.name for one in given), their_names, strict=True))
    absent = {one.name: None for one in wanted if one.optional and not one.has_default}
    return lambda given: target(**absent | {renamed[key]: one for key, one in given.items()})


def _function_caller(spec: str, given: Sequence[Parameter]) -> Callable[[dict[str, Any]], Any]:
    target = load_function(spec)
    names = [one.name for one in given]
    by_keyword = {one.name for one in given if one.keyword_only}
    try:
        signature = inspect.signature(target)
    except ValueError:  # a builtin, such as torch.add
        pass
    else:
        theirs = signature.parameters
        nameable = {key for key, one in theirs.items() if one.kind is not one.POSITIONAL_ONLY}
        if nameable.issuperset(names):
            by_keyword = set(names)
        else:
            takes_any = any(one.kind is one.VAR_KEYWORD for one in theirs.values())
            by_keyword = {key for key in by_keyword if takes_any or key in nameable}
            by_keyword |= {key for key, one in theirs.items() if one.kind is one.KEYWORD_ONLY}
        try:
            in_order = [key for key in names if key not in by_keyword]
            signature.bind(*in_order, **dict.fromkeys(by_keyword.intersection(names)))
        except TypeError as error:
            raise UserError(
                f"{spec} cannot be called with the op's arguments: {error}. "
                f"Give it these parameters: ({', '.join(names)})."
            ) from None

    def call(arguments: dict[str, Any]) -> Any:
        present = [key for key in names if key in arguments]
        return target(
            *[arguments[key] for key in present if key not in by_keyword],
            **{key: arguments[key] for key in present if key in by_keyword},
        )

    return call
