"""Every private torch API that opharness reads the dispatcher through."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS

from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo

_REGISTRATION = re.compile(r"^(\w+)(?:\[alias\])?: (.*?) ::", re.MULTILINE)
_DEFINITION = re.compile(r"^debug: (?:registered at )?(.*)$", re.MULTILINE)
_HAS_SHAPES = {"Meta", "CompositeImplicitAutograd"}


def op_names() -> list[str]:
    """Every op, as "ns::name" or "ns::name.overload". `dir(torch.ops.ns)` knows only used ones."""
    return list(torch._C._dispatch_get_all_op_names())


def overload(name: str) -> Callable[..., Any]:
    namespace, _, rest = name.partition("::")
    base, _, variant = rest.partition(".")
    packet = getattr(getattr(torch.ops, namespace), base)
    return getattr(packet, variant or "default")  # type: ignore[no-any-return]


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
        place = found[1] if (found := _DEFINITION.search(dump)) else ""
        has_meta = not _HAS_SHAPES.isdisjoint(keys)
        has_backward = keys == ("CompositeImplicitAutograd",) or any(
            key.startswith("Autograd") and not re.search("fallthrough|not_?implemented", how, re.I)
            for key, how in kernels.items()
        )
    returns = tuple(result.name for result in declared.returns)
    arguments = parameters(declared)
    return OpInfo(name, str(declared), arguments, returns, keys, place, has_meta, has_backward)
