"""Sees when a plain function does its work on the CPU, or does none.

A kernel launch is no ATen op, so it cannot be watched on a card. The data can: what is copied to
the host, and whether what is copied back is still the same when the call ends.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from opharness.ops.dispatch_mode import DispatchMode

_MOVES = ("_to_copy", "copy_", "clone", "_local_scalar_dense", "_npu_dtype_cast", "npu_dtype_cast")


@dataclass(frozen=True)
class _Known:
    """Device memory whose values no kernel has computed."""

    from_host: bool  # else it is an input, or a copy of one
    tensor: torch.Tensor
    copy: torch.Tensor | None  # to tell whether a kernel has written to it since


class HostWork(DispatchMode):
    def __init__(self, read: Any, written: Any, capturing: Callable[[], bool]) -> None:
        super().__init__()
        self._capturing = capturing
        self._written = list(_on_device(written))
        self._known: dict[StorageWeakRef, _Known] = {}
        self._fetched = False  # anything at all
        self._fetched_a_result = False  # something that the device has computed
        self._computed = False  # by an op that can be seen, or into memory that it allocated
        self.fetched_floats = False  # more than a single number
        for tensor in _on_device(read):
            self._known[_memory(tensor)] = _Known(False, tensor, None)
        for tensor in self._written:
            self._note(tensor, from_host=False)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or a compiled function would run eagerly, or refuse

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if func.is_view and name != "lift_fresh":
            return func(*args, **kwargs)
        if self._capturing():  # a graph takes no copy to the host, so nothing can be followed
            self._known.clear()
            return func(*args, **kwargs)
        given = args[1:2] if name == "copy_" else (args, {**kwargs, "out": None})
        sources = [] if name == "lift_fresh" else list(_on_device(given))  # torch.tensor([...])
        origins = [self._origin(one) for one in sources]
        result = func(*args, **kwargs)
        targets, moves = list(_on_device(result)), name in _MOVES or name == "lift_fresh"
        if moves and sources and not targets:
            self._fetched = True
            self._fetched_a_result |= None in origins
            self.fetched_floats |= sources[0].is_floating_point() and sources[0].numel() > 1
        elif moves and origins == [False]:
            for target in targets:
                self._note(target, from_host=False)
        elif all(origins) and (moves or (sources and func.namespace == "aten")):
            for target in targets:
                # A kernel may rightly leave its zeros as they are.
                if "empty" not in name and (self.fetched_floats or not _is_blank(target)):
                    self._note(target, from_host=True)
        else:
            self._computed |= bool(sources or targets)
            # A registered op may fetch its own result.
            self._fetched_a_result |= (
                func.namespace != "aten" and bool(sources) and not targets and result is not None
            )
        return result

    def on_the_host(self, result: Any) -> bool:
        """Whether the CPU made every output, from what it fetched of the inputs."""
        outputs = self._outputs(result)
        if not self._fetched or self._fetched_a_result or not outputs:
            return False
        return all(not _is_on_device(one) or self._origin(one) for one in outputs)

    def idle(self, result: Any) -> bool:
        """Whether it gave back only inputs and the host's values, with no sign of other work."""
        outputs = self._outputs(result)
        if self._computed or self._written or self._fetched_a_result or not outputs:
            return False
        known = (self._known.get(_memory(one)) for one in _on_device(outputs))
        return all(one and (one.copy is None or self._origin(one.tensor)) for one in known)

    def _outputs(self, result: Any) -> list[Any]:
        """A number beside tensors is a count or a flag, which says nothing of the work."""
        leaves = [one for one in tree_leaves([result, self._written]) if one is not None]
        arrays = [one for one in leaves if hasattr(one, "shape")]
        return [one for one in arrays if 0 not in one.shape] if arrays else leaves

    def _note(self, tensor: torch.Tensor, from_host: bool) -> None:
        whole = tensor.nbytes == tensor.untyped_storage().nbytes()
        # A part that is copied in says nothing of the rest, unless that is an argument.
        if whole or any(_memory(one) == _memory(tensor) for one in self._written):
            self._known[_memory(tensor)] = _Known(from_host, tensor, _bytes(tensor))

    def _origin(self, tensor: torch.Tensor) -> bool | None:
        """True for the host, False for an input, and None for the device's own work."""
        known = self._known.get(_memory(tensor)) if tensor.layout == torch.strided else None
        if known and known.copy is not None and not torch.equal(known.copy, _bytes(known.tensor)):
            del self._known[_memory(tensor)]
            return None
        return known.from_host if known else None


def _is_on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_cpu and not value.is_meta


def _on_device(value: Any) -> Iterator[torch.Tensor]:
    return (
        one
        for one in tree_leaves(value)
        if _is_on_device(one) and one.numel() and one.layout == torch.strided
    )


def _memory(tensor: torch.Tensor) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8)


def _is_blank(tensor: torch.Tensor) -> bool:
    items = _bytes(tensor).view(tensor.numel(), -1)
    return bool((items == items[0]).all() if len(items) > 1 else (items == 0).all())
