"""An NPU allocator that poisons every allocation and puts guard bands round it."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from opharness.checks.memory.heap import BAND, KEPT_WATCHED, Breach, Heap, band_byte, find_breach
from opharness.device.faults import DeviceFault, OutOfMemory
from opharness.inputs.poison import POISON
from opharness.ops.hooks import replace_npu_allocator

_ALIGNMENT = 512  # as torch_npu's own allocator gives
_POOL_BYTES = 128 << 20
_POOL_BLOCKS = 128
_HUGE_FIRST, _DEVICE_TO_HOST = 0, 2


@dataclass(frozen=True)
class _Block:
    start: int  # as the runtime gave it
    capacity: int
    card: int
    address: int
    size: int
    band: int


class GuardAllocator(Heap):
    poisons = True

    def __init__(self, mark_tensor: Callable[[int, int], None]) -> None:
        self._mark_tensor = mark_tensor
        self._acl = _runtime()
        self._fill, self._band = POISON, band_byte(POISON)
        self._live: dict[int, _Block] = {}
        self._pool: list[_Block] = []  # freed blocks, the latest last
        self._pooled_bytes = 0
        self._watched: list[_Block] = []
        self._made_by_op: list[_Block] = []
        self._op = ""
        self._kept: dict[str, list[_Block]] = {}
        self._refused: int | None = None
        self._buffer = ctypes.create_string_buffer(BAND)
        self._take_freed = replace_npu_allocator(self._allocate)
        self.installed = self._take_freed is not None

    def upload(self, values: torch.Tensor, device: torch.device, fill: int) -> torch.Tensor:
        self._fill = self._band = fill
        tensor = torch.empty(values.shape, dtype=values.dtype, device=device)
        self._raise_if_refused()
        return tensor.copy_(values)

    @contextmanager
    def poisoning(self, op: str, fill: int) -> Iterator[None]:
        self._op, self._fill, self._band = op, fill, band_byte(fill)
        first = len(self._watched)
        try:
            yield
        finally:
            self._made_by_op += self._watched[first:]
            self._raise_if_refused()

    def breaches(self) -> list[Breach]:
        kept = [block for block in self._kept.get(self._op, ()) if self._is_live(block)]
        found = [breach for block in self._watched + kept if (breach := self._inspect(block))]
        # A tensor is freed while its kernel is still queued, so only now can its memory be reused.
        while self._take_freed and (address := self._take_freed()):
            self._release(self._live.pop(address))
        kept = [block for block in kept + self._made_by_op if self._is_live(block)]
        # A workspace that the op caches is among the oldest, a result among the newest.
        self._kept[self._op] = kept[:KEPT_WATCHED]
        self._watched, self._made_by_op = [], []
        return found

    def _allocate(self, size: int, card: int) -> int | None:
        if size == 0:
            return None
        capacity = size + 2 * BAND + _ALIGNMENT
        step = 1 << min(capacity.bit_length() - 2, 20)  # few sizes, so that blocks fit again
        capacity = -(-capacity // step) * step
        start = self._reuse(card, capacity) or self._acquire(capacity)
        if start is None:
            self._refused = size  # an exception cannot cross the C caller
            return None
        address = -(-(start + BAND) // _ALIGNMENT) * _ALIGNMENT
        block = _Block(start, capacity, card, address, size, self._band)
        self._paint_bands(block)
        self._acl.aclrtMemset(address, size, self._fill, size)
        self._mark_tensor(address, size)
        self._live[address] = block
        self._watched.append(block)
        return address

    def _is_live(self, block: _Block) -> bool:
        return self._live.get(block.address) is block

    def _raise_if_refused(self) -> None:
        size, self._refused = self._refused, None
        if size is not None:
            raise OutOfMemory(f"the device has no room for {size:,} more bytes")

    def _acquire(self, capacity: int) -> int | None:
        start = ctypes.c_void_p()
        status = self._acl.aclrtMalloc(ctypes.byref(start), capacity, _HUGE_FIRST)
        return None if status else start.value

    def _reuse(self, card: int, capacity: int) -> int | None:
        for at in reversed(range(len(self._pool))):
            if self._pool[at].capacity == capacity and self._pool[at].card == card:
                self._pooled_bytes -= capacity
                return self._pool.pop(at).start
        return None

    def _release(self, block: _Block) -> None:
        self._pool.append(block)
        self._pooled_bytes += block.capacity
        while self._pooled_bytes > _POOL_BYTES or len(self._pool) > _POOL_BLOCKS:
            oldest = self._pool.pop(0)
            self._pooled_bytes -= oldest.capacity
            self._acl.aclrtFree(oldest.start)

    def _paint_bands(self, block: _Block) -> None:
        for start in (block.address - BAND, block.address + block.size):
            self._acl.aclrtMemset(start, BAND, block.band, BAND)

    def _inspect(self, block: _Block) -> Breach | None:
        front, back = self._read(block.address - BAND), self._read(block.address + block.size)
        breach = find_breach(block.address, block.size, block.band, front, back)
        if breach:
            self._paint_bands(block)  # or the next call would be blamed too
        return breach

    def _read(self, address: int) -> bytes:
        if status := self._acl.aclrtMemcpy(self._buffer, BAND, address, BAND, _DEVICE_TO_HOST):
            raise DeviceFault(f"reading a guard band failed with ACL error {status}")
        return self._buffer.raw


def install_guards(mark_tensor: Callable[[int, int], None]) -> GuardAllocator | None:
    """Call it before the NPU is opened. None where torch_npu has no such hook."""
    guards = GuardAllocator(mark_tensor)
    return guards if guards.installed else None


def _runtime() -> ctypes.CDLL:
    acl = ctypes.CDLL("libascendcl.so")
    pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    acl.aclrtMalloc.argtypes = [pointer, size, number]
    acl.aclrtFree.argtypes = [pointer]
    acl.aclrtMemset.argtypes = [pointer, size, number, size]
    acl.aclrtMemcpy.argtypes = [pointer, size, pointer, size, number]
    return acl
