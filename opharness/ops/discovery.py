"""Loads the user's ops, and tells them from those of torch and torch_npu."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from opharness.errors import UserError
from opharness.ops import aten, dispatcher, functions, user_modules
from opharness.ops.dispatcher import overload
from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo, is_function
from opharness.ops.user_modules import SHARED_LIBRARY, explain, import_module, mend
from opharness.spelling import closest

__all__ = ["caller", "describe", "discover", "load", "overload", "snapshot"]

# A user's module may import more of torch or torch_npu, which then registers ops of its own.
_VENDOR_SOURCE = re.compile(r"/(op_plugin|torch_npu/csrc|pytorch/(build|aten|torch))/")
VENDOR_PACKAGES = ("torch", "torch_npu", "torchair")


@cache
def snapshot() -> frozenset[str]:
    """The ops that were there at the first call, which must come before the user's are loaded."""
    return frozenset(dispatcher.op_names())


def load(entries: Sequence[str]) -> None:
    """Imports modules, by name or by path, and opens shared libraries. A folder is searched."""
    snapshot()
    for entry in entries:
        try:
            if SHARED_LIBRARY.search(entry):
                torch.ops.load_library(entry)
                user_modules.offer_library(Path(entry))
            elif entry.endswith(".py"):
                import_module(entry)
                user_modules.offer_file(Path(entry))
            elif Path(entry).is_absolute():
                user_modules.offer_folder(Path(entry))
            else:
                import_module(entry)
        except BaseException as error:  # such as sys.exit's or pytest.importorskip's
            cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
            raise UserError(f"Could not load {entry}: {explain(cause)}.{mend(cause)}") from None


def discover(namespaces: Sequence[str] = ()) -> list[OpInfo]:
    """The user's ops in these namespaces; with none given, in all."""
    wanted = tuple(f"{namespace}::" for namespace in namespaces) or ""
    return [op for op in _users_ops() if op.name.startswith(wanted)]


def caller(op: OpInfo) -> Callable[..., Any]:
    """The op itself, to be called with its arguments by name."""
    return functions.caller(op) if op.is_function else overload(op.name)


def describe(name: str, signature: str | None = None) -> OpInfo:
    """Any registered op or plain function. An overload may be left out where it is plain."""
    if is_function(name):
        return functions.describe(name, signature)
    name = (name if "::" in name else f"npu::{name}").removesuffix(".default")
    known = dispatcher.op_names()
    if name in known and dispatcher.schema(name):
        return _describe(name)
    variants = aten.overloads(name)
    if len(variants) == 1 or (variants and variants[0].endswith(".Tensor")):
        return _describe(variants[0])
    if variants:
        raise UserError(f"{name} has several overloads. Name one of {', '.join(variants)}.")
    if name in known:
        raise UserError(f"{name} has a kernel but no schema. Define it with m.def(...).")
    raise UserError(f"No op named {name} is registered. {_hint(name, known)}")


def _users_ops() -> list[OpInfo]:
    new = sorted(set(dispatcher.op_names()) - snapshot())
    ops = [op for op in map(_describe, filter(dispatcher.schema, new)) if not is_vendors(op)]
    # torch 2.5.1 keeps no place for an op that Python defined, so its Library has to tell.
    placed = all(op.registered_at for op in ops)
    theirs = set() if placed else dispatcher.defined_in_python(VENDOR_PACKAGES)
    return [op for op in ops if op.name.partition(".")[0] not in theirs]


def is_vendors(op: OpInfo) -> bool:
    files = (getattr(sys.modules.get(name), "__file__", None) for name in VENDOR_PACKAGES)
    folders = tuple(f"{Path(file).parent}/" for file in files if file)
    # torch.library.define names itself as the place, not its caller.
    if re.search(r"/torch/(_?library|utils/_contextlib)", op.registered_at):
        return False
    return op.registered_at.startswith(folders) or bool(
        _VENDOR_SOURCE.search(op.registered_at) and "/examples/" not in op.registered_at
    )


@cache
def _describe(name: str) -> OpInfo:
    op = dispatcher.op_info(name)
    given = [one for one in op.parameters if one.name != "block_dim"]
    found = (name,) if name.startswith("aten::") else aten.match(f"aten::{op.short_name}", given)
    if found is None:
        return op
    theirs = parameters(dispatcher.schema(found[0]))
    keywords = tuple(one.name for one in theirs if one.keyword_only)
    return replace(op, aten_twin=found[0], twin_keywords=keywords)


def _hint(name: str, known: list[str]) -> str:
    users = [op.name for op in _users_ops()]
    namespace, _, short_name = name.partition("::")
    by_short_name = {one.partition("::")[2]: one for one in users}
    if match := closest(short_name, by_short_name):
        return f"Did you mean {by_short_name[match]!r}?"
    loaded = f"Loaded: {', '.join(users[:10])}." if users else "No op of yours is loaded."
    load = f"{loaded} Name what registers it in `load`, in the suite or in [tool.opharness]."
    if namespace == "npu" and "." in short_name:
        return f"{load} For a plain function, write {':'.join(short_name.rsplit('.', 1))!r}."
    if f"aten::{short_name}" in known or aten.overloads(f"aten::{short_name}"):
        # Custom ops often share a name with ATen's, so a missing `load` is as likely.
        return f"{load} Did you mean 'aten::{short_name}'?"
    neighbours = [one.partition("::")[2] for one in known if one.startswith(f"{namespace}::")]
    if namespace != "npu" and (match := closest(short_name, neighbours)):
        return f"Did you mean '{namespace}::{match}'?"
    return load
