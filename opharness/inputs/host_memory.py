"""Host memory for tensors of any size, without needless copies or page faults."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from opharness.compare import differing

_LARGE_BYTES = 4 << 20  # from here numpy asks for huge pages, which fill several times as fast
_UNCOPIED_BYTES = 1 << 30  # a second copy of this much may not fit
_ALIGNMENT = 64  # as torch's own allocator gives


def empty(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE_BYTES:
        return torch.empty(shape, dtype=dtype)
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return torch.from_numpy(memory[start : start + size]).view(dtype).view(shape)


def fetch(tensor: torch.Tensor) -> torch.Tensor:
    """A copy on the host, which a later call of the op cannot change."""
    if tensor.dtype == torch.bool:  # as bytes, or the copy would turn poison into True
        return fetch(tensor.view(torch.uint8)).view(torch.bool)
    if tensor.is_cpu and tensor.nbytes >= _UNCOPIED_BYTES:
        return tensor.detach().resolve_conj()
    if tensor.nbytes < _LARGE_BYTES or not tensor.is_contiguous():
        return tensor.detach().to("cpu", copy=True)
    return empty(tensor.shape, tensor.dtype).copy_(tensor.detach())


def refetch(base: torch.Tensor, sent: torch.Tensor) -> torch.Tensor:
    """`sent` itself if the dense tensor on the device still holds just that, or else a copy."""
    if base.nbytes < _LARGE_BYTES:
        fetched = fetch(base)
        return sent if differing(fetched, sent) is None else fetched
    step = _LARGE_BYTES // base.itemsize
    parts = zip(base.view(-1).split(step), sent.view(-1).split(step), strict=True)
    same = all(differing(now if now.is_cpu else fetch(now), was) is None for now, was in parts)
    return sent if same else fetch(base)
