"""Counts one op's calls in bounded memory, and keeps a snapshot of each distinct one."""

import functools
import math
import os
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from opharness.capture import arguments
from opharness.capture.orders import Orders
from opharness.capture.origins import Origins
from opharness.capture.spool import COUNTERS, SIZE_CLASSES, Captured, SpoolWriter
from opharness.ops import call_hooks, dispatcher

_MOST_IN_TESTS = 100
_MOST_IN_MODELS = 256
_MOST_COUNTED = 4096  # distinct calls, those with no snapshot too
_MOST_INDEX_SETS = 4  # for one call of a test
_MOST_LOOKS = 64  # at its indices, each of which waits for the device
_NEXT_LOOK = 8  # times as many calls, in a model: its first are a warm-up, on made-up values
_IGNORED = COUNTERS - 1
_NOT_CALLERS = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/")
_PLAIN = {int, float, bool, str, type(None), torch.dtype, torch.device, torch.Size}
_is_real = functools.cache(call_hooks.is_real)


@dataclass(slots=True)
class Seen:
    """One distinct call."""

    counter: int  # its own once it is kept, and until then that of its size class
    size_class: int
    count: int = 0
    next_look: float = 1
    index_sets: set[bytes] = field(default_factory=set)


class _Traced(Exception):
    pass


def _key(value: Any) -> Any:
    """Made for every argument of every call, so it reads nothing from the device."""
    kind: Any = type(value)
    if kind is torch.Tensor or (kind not in _PLAIN and _is_real(kind)):
        offset = value.storage_offset() % arguments.ALIGNMENT
        return value.shape, value.stride(), value.dtype, offset, value.is_cpu, value.is_meta
    if kind in _PLAIN:
        return value if value == value else "nan"
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool):
        raise _Traced
    return value.item() if hasattr(value, "item") else kind


class OpCalls:
    graph: "Counter[tuple[OpCalls, Hashable]] | None" = None  # the calls of one being captured

    def __init__(self, op: str, orders: Orders, origins: Origins, describer: arguments.Describer):
        self._op, self._orders, self._origins, self._describer = op, orders, origins, describer
        self._parameters = dispatcher.op_info(op).parameters
        self._api = None if orders.device == "cpu" else getattr(torch, orders.device)
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._seen: dict[Hashable, Seen] = {}
        self._kept: list[Seen] = []
        self._dtypes: set[Hashable] = set()
        self._notes: set[str] = set()
        self._lock = threading.RLock()
        self._spool: SpoolWriter | None = None

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], None] | None:
        """Nothing that goes wrong here may reach the user's code."""
        try:
            key = (*map(_key, args), *kwargs, *map(_key, kwargs.values()))
            seen = self._seen.get(key) or self._first(key, [*args, *kwargs.values()])
            if OpCalls.graph is not None:
                OpCalls.graph[self, key] += 1
                return None
            self.count(key, 1, seen)
            return self._look(seen, args, kwargs) if seen.count >= seen.next_look else None
        except _Traced:
            return None
        except Exception as error:
            self._note(f"had a call that could not be read: {str(error).partition(chr(10))[0]}")
            return None

    def count(self, key: Hashable, calls: int, seen: Seen | None = None) -> None:
        if (seen := seen or self._seen.get(key)) and self._spool:
            seen.count += calls
            self._spool.counts[seen.counter] += calls

    def note_if_only_in_graphs(self, key: Hashable) -> None:
        if (seen := self._seen.get(key)) and seen.next_look == 1:
            self._note("was called inside a graph capture alone, where values cannot be read")

    def _first(self, key: Hashable, values: list[Any]) -> Seen:
        tensors = arguments.tensors(values)
        bits = sum(one.numel() * one.itemsize for one in tensors).bit_length()
        seen = Seen(min(bits, SIZE_CLASSES - 1), min(bits, SIZE_CLASSES - 1))
        places = {one.device.type for one in tensors}
        if self._orders.device not in places or "meta" in places:
            seen.counter, seen.next_look = _IGNORED, math.inf
        with self._lock:
            self._spool = self._spool or SpoolWriter(Path(self._orders.spool))
            if len(self._seen) >= _MOST_COUNTED:
                kept = range(SIZE_CLASSES, _IGNORED)
                self._seen = {its: one for its, one in self._seen.items() if one.counter in kept}
            return self._seen.setdefault(key, seen)

    def _look(
        self, seen: Seen, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[], None] | None:
        """Reads the arguments now, as the op may change them. They are kept if it returns."""
        if self._api and self._api.is_current_stream_capturing():
            return None
        given = dict(zip((one.name for one in self._parameters), args, strict=False)) | kwargs
        testing, dtypes = (
            self._orders.testing,
            tuple(t.dtype for t in arguments.tensors(given.values())),
        )
        later = seen.count * _NEXT_LOOK
        next_look = (seen.count + 1 if seen.count < _MOST_LOOKS else math.inf) if testing else later
        if seen.counter < SIZE_CLASSES and not self._has_room(seen, dtypes):
            seen.next_look = math.inf if testing else 2 * seen.count
            return None
        indices = arguments.index_digest(given.values()) if testing else b""
        if testing and (indices in seen.index_sets or len(seen.index_sets) >= _MOST_INDEX_SETS):
            seen.next_look = next_look
            return None
        seen.next_look, asked = math.inf, seen.next_look  # an error is not worth meeting again
        try:
            table = self._describer.table(self._parameters, given)
        except arguments.Unfit as error:
            return functools.partial(self._note_unfit, error)
        seen.next_look, state, caller = asked, self._random_state(), self._caller()

        def keep() -> None:
            try:  # only now, since an output from torch.empty often holds stale pointers
                arguments.refuse_addresses([one for one in self._parameters if one.mutated], given)
            except (arguments.Unfit, RuntimeError) as error:
                seen.next_look = math.inf
                return self._note_unfit(error)
            with self._lock:
                seen.next_look = next_look
                seen.index_sets.add(indices)
                self._dtypes.add(dtypes)
                self._give_counter(seen)
                random = not all(map(torch.equal, state, self._random_state()))
                self._add(Captured(self._op, "", seen.counter, table, caller, self._loads, random))

        return keep

    @functools.cached_property
    def _loads(self) -> list[str]:
        return self._origins.loads(self._op)

    def _has_room(self, seen: Seen, dtypes: Hashable) -> bool:
        if len(self._kept) < self._bound or (dtypes not in self._dtypes and len(self._dtypes) < 64):
            return True
        if self._orders.testing:
            self._note(f"met the bound of {self._bound} distinct calls; later ones were not kept")
            return False
        return seen.count > 2 and seen.count > 2 * min(one.count for one in self._kept)

    @property
    def _bound(self) -> int:
        return _MOST_IN_TESTS if self._orders.testing else _MOST_IN_MODELS

    def _give_counter(self, seen: Seen) -> None:
        """A new one, or else that of the call that was made least."""
        assert self._spool is not None
        counts = self._spool.counts
        if seen.counter >= SIZE_CLASSES:
            return
        if len(self._kept) < self._bound or self._orders.testing:
            counter = min(SIZE_CLASSES + len(self._kept), _IGNORED - 1)
            self._kept.append(seen)
        else:
            coldest = min(self._kept, key=lambda one: one.count)
            counter, coldest.counter = coldest.counter, coldest.size_class
            counts[coldest.counter] += coldest.count
            self._kept[counter - SIZE_CLASSES] = seen
        counts[seen.counter] -= seen.count
        seen.counter, counts[counter] = counter, seen.count

    def _random_state(self) -> list[torch.Tensor]:
        return [api.get_rng_state() for api in (torch, self._api) if api]

    def _caller(self) -> str:
        for frame, line in traceback.walk_stack(None):
            file = frame.f_code.co_filename
            if file.endswith(".py") and not file.startswith(_NOT_CALLERS):  # nor generated code
                near = os.path.relpath(file, self._orders.root).rpartition("-packages/")[2]
                return f"{Path(file).name if near.startswith('..') else near}:{line}"
        return ""

    def _note_unfit(self, error: Exception) -> None:
        cause = error if isinstance(error, arguments.Unfit) else "failed on the device"
        self._note(f"had calls that cannot be made again: it {cause}")

    def _note(self, text: str) -> None:
        if text not in self._notes and len(self._notes) < 8:
            self._notes.add(text)
            self._add(Captured(self._op, text))

    def _add(self, entry: Captured) -> None:
        try:
            self._spool = self._spool or SpoolWriter(Path(self._orders.spool))
            self._spool.add(entry)
        except OSError:  # the disk is full, or this process has outlived the capture
            self._seen.clear()
