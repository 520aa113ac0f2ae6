"""A reference that calls the op under test would compare the op with itself."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import torch
from torch._C._autograd import _disable_profiler_legacy, _enable_profiler_legacy
from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

from opharness.compare.reference_runs import Reference
from opharness.errors import UserError
from opharness.ops import functions
from opharness.ops.schema import is_function

# Watching costs a small case a fifth of its time, so calls of much the same size share one look.
_cleared: set[tuple[object, ...]] = set()


class SelfReference(UserError):
    """The suite is at fault whatever the case, so even a probe fails."""


@contextmanager
def never_calling(op: str, reference: Reference) -> Iterator[None]:
    """ATen's own ops are exempt: their CPU kernels are the reference for a device's."""
    name = op if is_function(op) else op.partition(".")[0]
    kind = (name, reference.function, *map(_outline, reference.inputs.values()))
    if ":" not in name or name.startswith("aten::") or kind in _cleared:
        yield
        return
    seen: list[bool] = []
    try:
        with (_watching_function if is_function(op) else _watching_op)(name, seen):
            yield
    finally:
        if any(seen):
            raise SelfReference(
                f"the reference of {op} calls that op, which would be compared with itself\n"
                "Write the reference in plain torch, with no call to the op in it or its helpers."
            )
    _cleared.add(kind)


@contextmanager
def _watching_function(name: str, seen: list[bool]) -> Iterator[None]:
    function = functions.find(name)
    code, earlier = functions.code_of(function), sys.getprofile()

    def note(frame: FrameType, event: str, callee: object) -> None:
        if (event == "call" and frame.f_code is code) or (event == "c_call" and callee is function):
            seen.append(True)

    if earlier is None:  # a profiler that is at work could not be put back
        sys.setprofile(note)
    try:
        yield
    finally:
        if earlier is None:
            sys.setprofile(None)


@contextmanager
def _watching_op(name: str, seen: list[bool]) -> Iterator[None]:
    # Unlike a mode, the profiler sees calls from within other ops and from C++. This one takes
    # microseconds to start.
    no_extras = (False, False, False, False, False, _ExperimentalConfig())
    _enable_profiler_legacy(ProfilerConfig(ProfilerState.CPU, *no_extras))
    try:
        yield
    finally:
        threads = _disable_profiler_legacy()
        seen.append(any(event.name() == name for events in threads for event in events))


def _outline(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.dim(), value.numel().bit_length()
    return tuple(map(_outline, value)) if isinstance(value, (list, tuple)) else repr(value)
