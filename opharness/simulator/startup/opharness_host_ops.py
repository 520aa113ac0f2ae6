"""Runs ATen's ops for simulated tensors on the CPU, since CANN's op library is not simulated.

Simulated memory is this process's memory, so ATen's CPU kernel works on it where it lies. The op
first waits for its own stream, and for no other, which keeps it in stream order. On a stream in
capture it is recorded, and runs in the same way at each replay.
"""

import contextlib
import ctypes
import functools
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch.utils._pytree import tree_leaves

if TYPE_CHECKING or __package__:
    from opharness.simulator.startup import opharness_graphs as graphs
else:
    import opharness_graphs as graphs

# torch_npu's own kernels for these need only the runtime.
_NATIVE = {
    *("_lazy_clone", "_local_scalar_dense", "_pin_memory", "_reshape_alias", "_to_copy"),
    *("as_strided", "as_strided_", "contiguous", "empty", "empty_like", "empty_strided"),
    *("is_pinned", "is_set_to", "new_empty_strided", "resize_", "resize_as_", "set_"),
    *("squeeze", "unfold", "unsqueeze", "view", "view_as_complex", "view_as_real"),
}
# These choose a device or a layout for their result, which ATen's generic kernels do rightly.
_GENERIC = {"_pack_padded_sequence", "ones_like"}
_TAKE_HOST_INDICES = ("index", "ctc_loss")

_BY_ADDRESS = 4  # ACL_MEMCPY_DEFAULT
_CPU = torch.device("cpu")
_Key = torch._C.DispatchKey
_NPU_KEYS = torch._C.DispatchKeySet(_Key.PrivateUse1)
_library = torch.library.Library("aten", "IMPL")
_runtime = ctypes.CDLL("libascendcl.so")
_runtime.opharness_sim_begin_host_op.argtypes = [ctypes.c_void_p]
_runtime.opharness_sim_end_host_op.argtypes = [
    ctypes.c_void_p,
    *[ctypes.c_size_t] * 2,
    ctypes.c_int64,
]
_runtime.opharness_sim_take_for_pageable.argtypes = [ctypes.c_void_p]
_runtime.aclrtMemcpyAsync.argtypes = [
    *(ctypes.c_void_p, ctypes.c_size_t),  # the destination
    *(ctypes.c_void_p, ctypes.c_size_t),  # the source
    *(ctypes.c_int, ctypes.c_void_p),  # the kind of copy, and the stream
]
_npu = sys.modules["torch_npu"]


def register() -> None:
    """Replaces each ATen kernel of torch_npu's that would call the op library."""
    implicit = _registered("CompositeImplicitAutograd")
    on_cpu = _registered("CPU", "CompositeExplicitAutograd")
    on_cpu |= _registered("CompositeExplicitAutogradNonFunctional")
    replaced = _registered("PrivateUse1")
    # torch 2.5.1 cannot call a kernel that has been replaced, so there copies skip the task queue.
    get_kernel = getattr(torch.library, "get_kernel", None)
    native_copy = get_kernel and get_kernel("aten::copy_", "PrivateUse1")
    own: dict[str, Any] = {"clone": _clone, "copy_": functools.partial(_copy, native_copy)}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of each kernel that is replaced
        for name in replaced & (on_cpu | implicit):
            if name in own:
                kernel = own[name]
            elif name in _GENERIC:
                kernel = functools.partial(_redirect, name, _Key.CompositeExplicitAutograd)
            elif name in on_cpu:
                kernel = functools.partial(_run_on_host, name)
            else:
                kernel = functools.partial(_redirect, name, _Key.CompositeImplicitAutograd)
            _library.impl(name, kernel, "PrivateUse1")
        # torch_npu's own derivatives call its own ops, and a decomposition needs none.
        derived = _registered("AutogradPrivateUse1") & (_registered("Autograd") | implicit)
        for name in derived | (replaced & implicit - on_cpu):
            key = _Key.CompositeImplicitAutograd if name in implicit else _Key.Autograd
            _library.impl(name, functools.partial(_redirect, name, key), "AutogradPrivateUse1")


def _registered(*keys: str) -> set[str]:
    return {
        name[6:]
        for key in keys
        for name in torch._C._dispatch_get_registrations_for_dispatch_key(key)
        if name.startswith("aten::") and name[6:].partition(".")[0] not in _NATIVE
    }


@functools.cache
def _overload(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _redirect(name: str, key: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _overload(name)._op_dk(key, *args, **kwargs)


def _clone(source: torch.Tensor, *, memory_format: Any = None) -> Any:
    if source.is_contiguous() or memory_format == torch.contiguous_format:
        return torch.empty(source.shape, dtype=source.dtype, device=source.device).copy_(source)
    return _redirect("clone", _Key.CompositeExplicitAutograd, source, memory_format=memory_format)


def _copy(native: Any, to: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> Any:
    """A plain copy stays on ACL's asynchronous path; a cast or a strided one needs a kernel."""
    alike = to.dtype == source.dtype and to.shape == source.shape
    plain = alike and _is_plain(to) and _is_plain(source)
    if native and plain:
        if non_blocking and source.is_cpu and source.numel() and not source.is_pinned():
            return _copy_from_pageable(native, to, source)
        return native.call_boxed(_NPU_KEYS, to, source, non_blocking)
    if plain and to.device == source.device and to.get_device() == _npu._C._npu_getDevice():
        return _copy_on_stream(to, source)
    if to.is_cpu != source.is_cpu and to.numel() and _is_captured([to, source]):
        return _copy_with_host_in_capture(to, source, plain, non_blocking)
    if to.device != source.device and _CPU not in (to.device, source.device):
        source = source.cpu()
    return _run_on_host("copy_", to, source)


def _copy_from_pageable(native: Any, to: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Stops the task queue and this thread until the stream has caught up, but no other thread.

    torch_npu's kernel would wait by itself, and `call_boxed` would keep the GIL all that time.
    """
    pinned = source.pin_memory()
    _runtime.opharness_sim_take_for_pageable(pinned.data_ptr())
    native.call_boxed(_NPU_KEYS, to, pinned, True)
    _npu.npu.current_stream(to.device).synchronize()
    return to


def _copy_with_host_in_capture(
    to: torch.Tensor, source: torch.Tensor, plain: bool, non_blocking: bool
) -> torch.Tensor:
    """Only a plain copy reaches the host. Any cast or stride is dealt with on the device."""
    host, on_device = (to, source) if to.is_cpu else (source, to)
    if not (non_blocking and host.is_pinned() and _is_plain(host) and to.shape == source.shape):
        graphs.refuse("this copy between the host and the device is synchronous")
    if plain:
        return _copy_on_stream(to, source)
    staged = torch.empty(host.shape, dtype=host.dtype, device=on_device.device)
    return to.copy_(staged.copy_(source, non_blocking=True), non_blocking=True)


def _copy_on_stream(to: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Does not wait, so that copies can keep a stream busy as they do on a card."""
    stream = _raw_stream(max(to.get_device(), source.get_device()))
    arguments = (to.data_ptr(), to.nbytes, source.data_ptr(), source.nbytes, _BY_ADDRESS, stream)
    if status := _runtime.aclrtMemcpyAsync(*arguments):
        raise RuntimeError(f"aclrtMemcpyAsync failed with error {status}")
    return to


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _stored_bytes(tensor: torch.Tensor) -> int:
    return min(tensor.nbytes, tensor.untyped_storage().nbytes())


def _raw_stream(index: int) -> int:
    """Asking for a stream drains the task queue of the current card, whichever card it is on."""
    with contextlib.nullcontext() if index == _npu._C._npu_getDevice() else _npu.npu.device(index):
        stream: int = _npu._C._npu_getCurrentRawStream(index)
    return stream


def _is_captured(arguments: Any) -> bool:
    if not graphs.any_capture():
        return False
    places = (getattr(one, "device", one) for one in tree_leaves(arguments))
    cards = (one.index for one in places if isinstance(one, torch.device) and one.type == "npu")
    card = next(cards, None)
    return bool(graphs.capture_id(_raw_stream(_npu._C._npu_getDevice() if card is None else card)))


def _run_on_host(name: str, /, *args: Any, **kwargs: Any) -> Any:
    if _is_captured((args, kwargs)):
        return _capture(name, args, kwargs)
    try:
        return _HostCall(name, _alias).run(args, kwargs)
    except RuntimeError as error:
        if "not resizable" not in str(error):
            raise
    # An `out=` tensor has to grow, which only a copy of it can.
    return _HostCall(name, lambda tensor: _alias(tensor).clone()).run(args, kwargs)


def _capture(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    graphs.check(_overload(name), args, kwargs)
    # Zero is a legal index, and one a legal divisor or weight.
    with contextlib.suppress(RuntimeError):
        return _CapturedCall(name, functools.partial(_stand_in, 0)).run(args, kwargs)
    return _CapturedCall(name, functools.partial(_stand_in, 1)).run(args, kwargs)


def _stand_in(value: int, tensor: torch.Tensor) -> torch.Tensor:
    return torch.full(tensor.shape, value, dtype=tensor.dtype, device=_CPU)


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor on a simulated tensor's memory."""
    if tensor.numel() == 0:
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=_CPU)
    storage = tensor.untyped_storage()
    memory = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), _CPU, storage.nbytes()
    )
    alias = torch.empty(0, dtype=tensor.dtype, device=_CPU)
    alias.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        torch._C._set_conj(alias, tensor.is_conj())
        torch._C._set_neg(alias, tensor.is_neg())
    return alias


class _HostCall:
    """One call of an op: its arguments go to the host, and its results come back."""

    def __init__(self, name: str, to_host: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self._name = name
        self._to_host = to_host
        self._device: torch.device | None = None
        self._generator: torch.Generator | None = None
        self._originals: dict[int, torch.Tensor] = {}  # by the id of the host's tensor
        self._bytes_in = self._bytes_out = 0

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        op = _overload(self._name)
        host_args = self._argument(args)
        host_kwargs = {key: self._argument(value) for key, value in kwargs.items()}
        with self._seeded() if _is_random(self._name) else contextlib.nullcontext():
            began = time.perf_counter_ns()
            result = op(*host_args, **host_kwargs)
        for position, key in _written(self._name):
            self._write_back(host_args[position] if position < len(args) else host_kwargs.get(key))
        result = self._result(result)
        took_ns = time.perf_counter_ns() - began
        _runtime.opharness_sim_end_host_op(self._wait(), self._bytes_in, self._bytes_out, took_ns)
        return result

    def _argument(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, list | tuple):
            return [self._argument(item) for item in value]
        if isinstance(value, torch.device):
            self._use(_npu.npu.current_device() if value.index is None else value.index)
            return _CPU
        if isinstance(value, torch.Generator):
            self._generator = value
            return None
        return value

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cpu:
            may_mix = self._name == "copy_" or any(map(self._name.count, _TAKE_HOST_INDICES))
            if tensor.dim() > 0 and not may_mix:
                raise self._two_devices("npu", "cpu")
            host = tensor
        else:
            self._use(tensor.get_device())
            host = self._to_host(tensor)
        self._originals[id(host)] = tensor
        self._bytes_in += _stored_bytes(tensor)
        return host

    def _use(self, index: int) -> None:
        if self._device is None:
            self._device = torch.device("npu", index)
            self._wait()
        elif self._device.index != index:
            raise self._two_devices(self._device, f"npu:{index}")

    def _two_devices(self, one: object, other: object) -> RuntimeError:
        return RuntimeError(
            f"Expected all tensors to be on the same device, but aten::{self._name} "
            f"was given at least two devices, {one} and {other}"
        )

    def _wait(self) -> int:
        """Lets the current stream finish, and gives its handle."""
        assert self._device is not None
        stream = _raw_stream(self._device.index)
        if _runtime.opharness_sim_begin_host_op(stream) != 0:
            _npu.npu.synchronize(self._device)  # raises the device's fault in torch_npu's words
        return stream

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        """Draws from the device's generator, and leaves the CPU's as it was."""
        assert self._device is not None
        generator = self._generator or _npu.npu.default_generators[self._device.index]
        offset = generator.get_offset()
        generator.set_offset(offset + 4)
        state = torch.default_generator.get_state()
        torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)) % 2**32)
        try:
            yield
        finally:
            torch.default_generator.set_state(state)

    def _write_back(self, host: Any) -> None:
        if isinstance(host, list):
            for item in host:
                self._write_back(item)
        elif host is not None and (original := self._originals[id(host)]) is not host:
            self._bytes_in -= _stored_bytes(original)  # a target is written, not read
            self._bytes_out += host.nbytes
            moved = host.data_ptr() != original.data_ptr()
            if original.shape != host.shape:
                self._fill(original.resize_(host.shape), host.clone())
            elif moved:
                self._fill(original, host)

    def _result(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            items = [self._result(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) in self._originals and _written(self._name):
            return self._originals[id(value)]
        self._bytes_out += value.nbytes
        return self._fill(torch.empty(value.shape, dtype=value.dtype, device=self._device), value)

    def _fill(self, tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        self._wait()  # an allocator may have queued work on new memory
        _alias(tensor).copy_(values)
        return tensor


class _CapturedCall(_HostCall):
    """The inputs hold nothing yet, so the op runs on stand-ins, for the form of its results."""

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().run(args, kwargs)
        self._to_host = _alias
        host_args = self._argument(args)
        host_kwargs = {key: self._argument(value) for key, value in kwargs.items()}
        self._originals.clear()
        targets = [_alias(one) for one in _tensors(result)]

        def replay() -> None:
            with _HostCall._seeded(self) if _is_random(self._name) else contextlib.nullcontext():
                values = _overload(self._name)(*host_args, **host_kwargs)
            for target, value in zip(targets, _tensors(values), strict=True):
                if target.shape != value.shape:
                    raise RuntimeError(f"the size of aten::{self._name}'s result has changed")
                target.copy_(value)

        memory = [one for one in _tensors((args, kwargs, result)) if not one.is_cpu]
        graphs.record(self._wait(), replay, memory)
        return result

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        host = super()._tensor(tensor.clone() if tensor.is_cpu else tensor)  # a scalar, by value
        if tensor.is_cpu and tensor.dim() > 0:
            graphs.refuse(f"aten::{self._name} has to copy a tensor from the host")
        return host

    def _wait(self) -> int:
        assert self._device is not None
        return _raw_stream(self._device.index)

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            yield

    def _fill(self, tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        return tensor


def _tensors(values: Any) -> list[torch.Tensor]:
    return [one for one in tree_leaves(values) if isinstance(one, torch.Tensor)]


@functools.cache
def _written(name: str) -> list[tuple[int, str]]:
    arguments = enumerate(_overload(name)._schema.arguments)
    return [(at, one.name) for at, one in arguments if one.alias_info and one.alias_info.is_write]


@functools.cache
def _is_random(name: str) -> bool:
    return torch.Tag.nondeterministic_seeded in _overload(name).tags
