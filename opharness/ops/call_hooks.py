"""Private hooks into torch.ops, for seeing what users' own code registers and calls."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket, _OpNamespace, _Ops

from opharness.ops.user_modules import is_users

# Is told of a call before it is made. What it gives is run if the call returns.
Tap = Callable[[tuple[Any, ...], dict[str, Any]], Callable[[], None] | None]

_TORCHS_OWN = ("aten", "prim", "prims", "profiler", "c10d", "_c10d_functional", "inductor")
_TAP = "_opharness_tap"
_FRAMES: Any = torch._C._dynamo.eval_frame


def tap_calls(tap_for: Callable[[str], Tap | None]) -> None:
    """`tap_for` is asked for each op as it is first called. Calls from C++ are not seen.

    A dispatch mode would see those, but it slows every ATen op, and holds for one thread alone.
    """

    def choose(op: Any) -> Tap | None:
        if isinstance(op, OpOverloadPacket):
            is_torchs = op._qualified_op_name.partition("::")[0] in _TORCHS_OWN
            return None if is_torchs else _by_overload(op, tap_for)
        return None if op.namespace in _TORCHS_OWN else tap_for(op.name())

    for kind in (OpOverload, OpOverloadPacket):
        kind.__call__ = _tapped(kind.__call__, choose)  # type: ignore[method-assign]


def _tapped(plain: Any, choose: Callable[[Any], Tap | None]) -> Callable[..., Any]:
    def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (tap := op.__dict__.get(_TAP, choose)) is None:
            return plain(op, *args, **kwargs)
        compiler = _FRAMES.set_eval_frame(None)  # or torch.compile would trace the tap
        try:
            if tap is choose:
                tap = op.__dict__[_TAP] = choose(op)
            done = tap and tap(args, kwargs)
            result = plain(op, *args, **kwargs)
            if done:
                done()
            return result
        finally:
            _FRAMES.set_eval_frame(compiler)

    if hasattr(_FRAMES, "skip_code"):  # until torch 2.6
        _FRAMES.skip_code(call.__code__)
    else:
        skip = _FRAMES._FrameAction.SKIP
        _FRAMES.set_code_exec_strategy(call.__code__, _FRAMES._FrameExecStrategy(skip, skip))
    return call


def _by_overload(packet: Any, tap_for: Callable[[str], Tap | None]) -> Tap:
    taps: dict[tuple[Any, ...], Tap | None] = {}

    def tap(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], None] | None:
        types = (*map(type, args), *kwargs, *map(type, kwargs.values()))
        if types not in taps:
            name = packet._qualified_op_name
            try:
                overload = torch._C._jit_resolve_packet(name, *args, **kwargs)
            except (RuntimeError, TypeError):  # the call itself will say what is wrong
                return None
            taps[types] = tap_for(f"{name}.{overload}".removesuffix(".default"))
        own = taps[types]
        return own(args, kwargs) if own else None

    return tap


def tap_registrations(of_op: Callable[[str], None], of_library: Callable[[str], None]) -> None:
    """Tells of each op that Python defines or implements, less its overload, and each library."""

    def registering(plain: Any) -> Any:
        @functools.wraps(plain)
        def register(library: Any, *args: Any, **kwargs: Any) -> Any:
            op = args[0] if args else kwargs.get("schema", kwargs.get("op_name"))
            name = op.name() if isinstance(op, OpOverload) else str(op)
            of_op(f"{library.ns}::{name.partition('(')[0].rpartition(':')[2].partition('.')[0]}")
            return plain(library, *args, **kwargs)

        return register

    plain_load: Any = _Ops.load_library

    def load_library(ops: Any, path: Any) -> None:
        plain_load(ops, path)
        of_library(str(path))

    for method in ("define", "impl"):
        setattr(torch.library.Library, method, registering(getattr(torch.library.Library, method)))
    _Ops.load_library = load_library  # type: ignore[method-assign]


def on_missing_op(load: Callable[[], None]) -> None:
    """Runs `load` the first time that the user's own code asks for an op that does not exist."""
    plain: Any = _OpNamespace.__getattr__

    def find(namespace: Any, name: str) -> Any:
        with contextlib.suppress(AttributeError):
            return plain(namespace, name)
        if not name.startswith("__") and is_users(sys._getframe(1).f_code.co_filename):
            _OpNamespace.__getattr__ = plain  # type: ignore[method-assign]
            load()
        return plain(namespace, name)

    _OpNamespace.__getattr__ = find  # type: ignore[method-assign]


def is_real(kind: type) -> bool:
    """Whether tensors of this class hold values. Those that torch.compile traces with do not."""
    own: Any = getattr(kind, "__torch_dispatch__", None)
    return issubclass(kind, torch.Tensor) and own is torch._C._disabled_torch_dispatch_impl
