"""Keeps the ATen ops that were captured into graphs, and runs each when the runtime replays it."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

_HostOp = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint32, ctypes.c_size_t)
_runtime = ctypes.PyDLL("libascendcl.so")
_runtime.opharness_sim_any_capture.restype = ctypes.c_bool
_runtime.opharness_sim_graph_exists.restype = ctypes.c_bool
_runtime.opharness_sim_capture_id.argtypes = [ctypes.c_void_p]
_runtime.opharness_sim_capture_host_op.argtypes = [
    *(ctypes.c_void_p, _HostOp, ctypes.c_size_t),  # the stream, and what to call with which number
    *(ctypes.c_void_p, ctypes.c_size_t),  # the spans of memory
]
# With this argument, the size of the result is known before the op runs.
_SIZED_BY = {"repeat_interleave": "output_size", "one_hot": "num_classes"}

_ops: dict[int, list[Callable[[], None]]] = {}  # by the id of their graph
_failure = ctypes.create_string_buffer(1024)

any_capture: Callable[[], bool] = _runtime.opharness_sim_any_capture
capture_id: Callable[[int], int] = _runtime.opharness_sim_capture_id  # of a stream; 0 for none


def record(stream: int, op: Callable[[], None], memory: Sequence[torch.Tensor]) -> None:
    """`op` must hold no simulated tensor: a card's graph keeps addresses, and no memory alive."""
    if (graph := capture_id(stream)) not in _ops:
        for gone in [one for one in _ops if not _runtime.opharness_sim_graph_exists(one)]:
            del _ops[gone]
    ops = _ops.setdefault(graph, [])
    storages = [one.untyped_storage() for one in memory if one.numel()]
    words = [word for one in storages for word in (one.data_ptr(), one.nbytes())]
    spans = (ctypes.c_size_t * len(words))(*words)
    _runtime.opharness_sim_capture_host_op(stream, _REPLAY, len(ops), spans, len(storages))
    ops.append(op)


def check(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Refuses an op that a card could not capture."""
    name = op.name().removeprefix("aten::").partition(".")[0]
    given = dict(zip((one.name for one in op._schema.arguments), args, strict=False)) | kwargs
    indices = given.get("indices")
    indices = [one for one in indices if one is not None] if isinstance(indices, list) else []
    masks = any(one.dtype in (torch.bool, torch.uint8) for one in indices)
    if name in _SIZED_BY:
        waits = given.get(_SIZED_BY[name]) in (None, -1)
    elif name == "index":
        waits = masks
    else:
        waits = bool({torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*op.tags})
    if waits:
        refuse(f"{op.name()} needs its result on the host")
    if masks:  # whether a card waits for these depends on its CANN
        lacking = f"{op.name()} with a mask, in a graph"
        _runtime.opharness_sim_report_lack(lacking.encode())
        raise RuntimeError(f"not simulated: {lacking}")


def refuse(cause: str) -> NoReturn:
    raise RuntimeError(f"{cause}, and a stream in capture cannot be synchronised (error 107027)")


def _replay(graph: int, number: int) -> int | None:
    """No mode of the thread that replays may reach the op."""
    try:
        with (
            torch._C._DisableTorchDispatch(),
            torch._C.DisableTorchFunction(),
            torch._C._DisableAutocast(),
            torch.inference_mode(),
        ):
            _ops[graph][number]()
    except BaseException as error:  # ctypes would only print it
        text = f"a captured ATen op failed in the replay: {error!r}"
        _failure.value = text.encode()[: len(_failure) - 1]
        return ctypes.addressof(_failure)
    return None


_REPLAY = _HostOp(_replay)
