"""A reference that calls the op under test would compare the op with itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch._C._autograd import _disable_profiler_legacy, _enable_profiler_legacy
from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

from opharness.errors import UserError


class SelfReference(UserError):
    """The suite is at fault whatever the case, so even a probe fails."""


@contextmanager
def never_calling(op: str) -> Iterator[None]:
    """ATen's own ops are exempt: their CPU kernels are the reference for a device's."""
    name = op.partition(".")[0]
    if name.startswith("aten::"):
        yield
        return
    # Unlike a mode, the profiler sees calls from within other ops and from C++. This one takes
    # microseconds to start.
    no_extras = (False, False, False, False, False, _ExperimentalConfig())
    _enable_profiler_legacy(ProfilerConfig(ProfilerState.CPU, *no_extras))
    try:
        yield
    finally:
        threads = _disable_profiler_legacy()
        if any(event.name() == name for events in threads for event in events):
            raise SelfReference(
                f"the reference of {op} calls that op, which would be compared with itself\n"
                "Write the reference in plain torch, with no call to the op in it or its helpers."
            )
