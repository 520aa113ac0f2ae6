"""What each floating-point format can hold."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Format:
    eps: float  # the gap between 1 and the next value
    tiny: float  # the smallest normal value
    largest: float

    def ulp(self, values: Floats) -> Floats:
        """The gap between neighbours at each value; infinite where the value is not finite."""
        bits, exponent = (np.int64, 0x7FF << 52) if values.itemsize == 8 else (np.int32, 0xFF << 23)
        gap: Floats = np.bitwise_and(values.view(bits), exponent).view(values.dtype)
        np.maximum(gap, self.tiny, out=gap)
        gap *= self.eps
        return gap


@cache
def format_of(dtype: torch.dtype) -> Format:
    info = torch.finfo(dtype)
    return Format(info.eps, info.tiny, info.max)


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
