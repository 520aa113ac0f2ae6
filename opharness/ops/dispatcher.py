"""Every private torch API that opharness reads the dispatcher through."""

import inspect
import re
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS
from torch.library import Library

from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo

_REGISTRATION = re.compile(r"^(\w+)(?:\[alias\])?: (.*?) ::", re.MULTILINE)
_DEFINITION = re.compile(r"^debug: (?:registered at )?(.*)$", re.MULTILINE)
_HAS_SHAPES = {"Meta", "CompositeImplicitAutograd"}


def op_names() -> list[str]:
    """Every op, as "ns::name" or "ns::name.overload". `dir(torch.ops.ns)` knows only used ones."""
    return list(torch._C._dispatch_get_all_op_names())


def overload(name: str) -> Callable[..., Any]:
    path = name.replace("::", ".") + ("" if "." in name else ".default")
    return attrgetter(path)(torch.ops)  # type: ignore[no-any-return]


def defined_in_python(packages: tuple[str, ...]) -> set[str]:
    """The ops, less their overloads, of each `Library` that these packages' modules hold."""
    modules = [one for name, one in sys.modules.items() if name.partition(".")[0] in packages]
    held = (one for module in modules if module for one in vars(module).values())
    return {op.partition(".")[0] for one in held if type(one) is Library for op in one._op_defs}


def schema(name: str) -> Any:
    """The op's FunctionSchema, or None if it has kernels but was never defined."""
    try:
        return getattr(overload(name), "_schema", None)
    except (AttributeError, RuntimeError):
        return None


def op_info(name: str) -> OpInfo:
    """All that the dispatcher knows of an op that has a schema."""
    dump, declared = torch._C._dispatch_dump(name), schema(name)
    kernels = dict(_REGISTRATION.findall(dump))
    keys = tuple(kernels)
    # torch.library.custom_op fills in Meta and Autograd whether or not its author did.
    if custom := OPDEFS.get(name):
        code = getattr(inspect.unwrap(custom._init_fn), "__code__", None)
        place = f"{code.co_filename}:{code.co_firstlineno}" if code else ""
        has_meta, has_backward = custom._abstract_fn is not None, custom._backward_fn is not None
    else:
        found = _DEFINITION.search(dump)
        place = found[1] if found and not found[1].startswith("/dev/null") else ""
        has_meta = not _HAS_SHAPES.isdisjoint(keys)
        has_backward = keys == ("CompositeImplicitAutograd",) or any(
            key.startswith("Autograd") and not re.search("fallthrough|not_?implemented", how, re.I)
            for key, how in kernels.items()
        )
    returns = tuple(result.name for result in declared.returns)
    arguments = parameters(declared)
    return OpInfo(name, str(declared), arguments, returns, keys, place, has_meta, has_backward)
