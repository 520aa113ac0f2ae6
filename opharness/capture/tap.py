"""Connects a process's torch to the capture."""

import functools
from collections import Counter
from pathlib import Path
from typing import Any

import torch

from opharness.capture.arguments import Describer
from opharness.capture.op_calls import OpCalls
from opharness.capture.orders import Orders
from opharness.capture.origins import Origins
from opharness.ops import call_hooks, discovery


def install(orders: Orders) -> None:
    origins = Origins()
    describer = Describer(Path(orders.spool), orders.device, orders.keep_values)

    @functools.cache
    def tap_for(op: str) -> OpCalls | None:
        wanted = not orders.namespaces or op.partition("::")[0] in orders.namespaces
        if not (wanted and hasattr(torch, orders.device) and origins.is_users(op)):
            return None
        _follow_graphs(orders.device)
        return OpCalls(op, orders, origins, describer)

    call_hooks.tap_registrations(origins.note_op, origins.note_library)
    call_hooks.tap_calls(tap_for)
    # A second copy of a library that the code has loaded by itself would abort the process.
    call_hooks.on_missing_op(lambda: discovery.load([] if origins.has_libraries else orders.loads))


@functools.cache
def _follow_graphs(device: str) -> None:
    """A server's hottest calls are replays of a graph, which run no Python."""
    kind: Any = getattr(getattr(torch, device), f"{device.upper()}Graph", None)
    if kind is None:
        return
    plain_begin, plain_end, plain_replay = kind.capture_begin, kind.capture_end, kind.replay

    def capture_begin(graph: Any, *args: Any, **kwargs: Any) -> None:
        plain_begin(graph, *args, **kwargs)
        OpCalls.graph = graph._opharness_calls = Counter()

    def capture_end(graph: Any) -> None:
        calls, OpCalls.graph = OpCalls.graph, None
        plain_end(graph)
        for op, key in calls or ():
            op.note_if_only_in_graphs(key)

    def replay(graph: Any) -> None:
        plain_replay(graph)
        for (op, key), count in getattr(graph, "_opharness_calls", {}).items():
            op.count(key, count)

    kind.capture_begin, kind.capture_end, kind.replay = capture_begin, capture_end, replay
