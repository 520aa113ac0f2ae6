"""Plain Python functions round a sound kernel. Their annotations give their signatures."""

import torch

from pyops import families as f
from pyops.registry import ZOO, Entry, dense, raw


def _add_kernel(x, y):
    """Takes its inputs to be contiguous."""
    out = dense(x)
    raw(out).copy_(raw(x) + raw(y))
    return out


def _add_twice(x, y):
    return x + y + y


def one_input_left_strided(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """A wrapper makes y contiguous for its first kernel, and not for its second"""
    return _add_kernel(_add_kernel(x.contiguous(), y.contiguous()), y)


def one_input_left_strided_twin(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    y = y.contiguous()
    return _add_kernel(_add_kernel(x.contiguous(), y), y)


def odd_sizes_on_the_cpu(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """A wrapper has a path on the CPU for the sizes that its kernel once could not take"""
    if x.numel() % 16:
        return _add_twice(x.cpu(), y.cpu()).to(x.device)
    return one_input_left_strided_twin(x, y)


odd_sizes_on_the_cpu_twin = one_input_left_strided_twin

_SUITE = f.family("", _add_twice, 'x = "*S", y = "*S"').suite
ZOO += [
    Entry(f"{__name__}:{one.__name__}", one.__doc__, _SUITE, needs_device)
    for one, needs_device in ((one_input_left_strided, False), (odd_sizes_on_the_cpu, True))
]
