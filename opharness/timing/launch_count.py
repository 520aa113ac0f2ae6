"""Counts a call's launches on a card, where no runtime keeps a tally for us."""

import warnings
from collections.abc import Callable
from typing import Any

from torch.autograd import profiler_legacy

# torch_npu marks these for the profiler too, though they launch nothing themselves.
_BOOKKEEPING = ("empty_tensor", "contiguous_")


def queued_tasks(call: Callable[[], Any]) -> int:
    """What the call hands to torch_npu's task queue, which marks each task with its bare name.

    A kernel that is launched past the queue is not seen. This profiler records on the host alone,
    so it starts in a millisecond.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it is deprecated, for one that is far slower to start
        with profiler_legacy.profile() as profile:
            call()
    names = (event.name for event in profile.function_events or ())
    return sum("::" not in name and not name.startswith(_BOOKKEEPING) for name in names)
