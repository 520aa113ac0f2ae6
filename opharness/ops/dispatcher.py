"""Every private torch API that opharness reads the dispatcher through, each one guarded."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch

from opharness.errors import UserError

_REGISTRATION = re.compile(r"^(\w+)(?:\[alias\])?: (.*?) ::", re.MULTILINE)
_DEFINITION = re.compile(r"^debug: (?:registered at )?(.*)$", re.MULTILINE)
_HAS_SHAPES = {"Meta", "CompositeImplicitAutograd"}


@dataclass(frozen=True)
class Registration:
    keys: tuple[str, ...]
    defined_at: str
    has_meta: bool
    has_backward: bool


def op_names() -> list[str]:
    """Every op, as "ns::name" or "ns::name.overload". `dir(torch.ops.ns)` knows only used ones."""
    names = _private("_C._dispatch_get_all_op_names")
    if names is None:
        raise UserError(
            f"torch {torch.__version__} cannot list its ops (it has no "
            "torch._C._dispatch_get_all_op_names). Use a version that opharness supports."
        )
    return list(names())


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


def registration(name: str) -> Registration:
    dump = _private("_C._dispatch_dump")
    text = dump(name) if dump else ""
    kernels = dict(_REGISTRATION.findall(text))
    definition = _DEFINITION.search(text)
    keys = tuple(kernels)
    # torch.library.custom_op fills in Meta and Autograd whether or not its author did.
    if custom := (_private("_library.custom_ops.OPDEFS") or {}).get(name):
        return Registration(
            keys,
            _source_line(getattr(custom, "_init_fn", None)),
            has_meta=getattr(custom, "_abstract_fn", None) is not None,
            has_backward=getattr(custom, "_backward_fn", None) is not None,
        )
    backward = any(
        key.startswith("Autograd") and not re.search("fallthrough|not_?implemented", how, re.I)
        for key, how in kernels.items()
    )
    return Registration(
        keys,
        definition[1] if definition else "",
        has_meta=not _HAS_SHAPES.isdisjoint(keys),
        has_backward=backward or keys == ("CompositeImplicitAutograd",),
    )


def _private(path: str) -> Any:
    try:
        return attrgetter(path)(torch)
    except AttributeError:
        return None


def _source_line(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else ""
