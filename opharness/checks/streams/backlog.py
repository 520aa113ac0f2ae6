"""Keeps a stream and torch_npu's task queue busy, so that what is queued next has to wait."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from opharness.device.interface import Device

_MOST_COPIES = 1000
_HEAD_START_S = 0.002


class Backlog:
    """Built from device copies, which need no op library."""

    def __init__(self, device: Device, card: torch.device) -> None:
        self._api, self._card = device.api, card
        # A copy has to take longer to run than to queue.
        size = (8 if device.info.simulated else 128) << 20
        self._source, self._target = torch.empty((2, size), dtype=torch.uint8, device=card)
        self._end = self._api.Event()
        self._copy_s = min(self._time_copy() for _ in range(3))

    @contextmanager
    def holding(self, seconds: float, task_queue: bool = False) -> Iterator[None]:
        """Holds the card's current stream for about so long, from the start of the block.

        The task queue serves all streams, so holding it too hides a launch on the wrong one.
        """
        for _ in range(min(int(seconds / self._copy_s) + 1, _MOST_COPIES)):
            self._target.copy_(self._source)
        self._end.record(self._api.current_stream(self._card))
        if not task_queue or self._card.type != "npu":
            yield
            return
        started = threading.Event()
        stream = self._api.current_stream(self._card)
        plug = threading.Thread(target=self._plug_task_queue, args=(stream, started), daemon=True)
        plug.start()
        started.wait()
        time.sleep(_HEAD_START_S)
        try:
            yield
        finally:
            plug.join()

    @property
    def busy(self) -> bool:
        return not self._end.query()

    def _plug_task_queue(self, stream: Any, started: threading.Event) -> None:
        """A copy from pageable memory stops the queue's thread until the stream has caught up.

        It stops its caller too, which is why that is a thread of its own.
        """
        try:
            self._api.set_device(self._card)
            with self._api.stream(stream):
                target, pageable = self._target[:1], torch.zeros(1, dtype=torch.uint8)
                started.set()
                target.copy_(pageable, non_blocking=True)
        except RuntimeError:
            pass  # the op has faulted the device, which the main thread will find too
        finally:
            started.set()

    def _time_copy(self) -> float:
        start = time.perf_counter()
        self._target.copy_(self._source)
        self._api.synchronize(self._card)
        return time.perf_counter() - start
