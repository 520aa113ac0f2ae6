"""What each floating-point format can hold."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64


def ulp(values: Floats, dtype: torch.dtype) -> Floats:
    """The gap between the dtype's neighbours at each value; infinite where that is not finite."""
    form = torch.finfo(dtype)
    bits, exponent = (np.int64, 0x7FF << 52) if values.itemsize == 8 else (np.int32, 0xFF << 23)
    gap: Floats = np.bitwise_and(values.view(bits), exponent).view(values.dtype)
    np.maximum(gap, form.tiny, out=gap)
    gap *= form.eps
    return gap


def inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def flat(tensor: torch.Tensor) -> torch.Tensor:
    """The elements in row-major order, a complex one as two."""
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return (tensor.detach() if tensor.requires_grad else tensor).reshape(-1)


def all_finite(tensor: torch.Tensor) -> bool:
    """With no temporary of the tensor's size."""
    values = flat(tensor)
    ends = (values.float() if values.itemsize == 1 else values).aminmax() if len(values) else ()
    return all(math.isfinite(end) for end in ends)


def rounded(values: Floats, dtype: torch.dtype) -> Floats:
    return torch.from_numpy(values).to(dtype).double().numpy()


def spread_out(size: int, most: int) -> slice:
    """About `most` elements from all over. The step is odd, so as not to follow one column."""
    return slice(None, None, size // most | 1)
