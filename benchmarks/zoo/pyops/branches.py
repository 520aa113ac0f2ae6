"""Ops with a path that only one combination of flags and sizes takes, at a large batch."""

import torch

from pyops import families as f
from pyops.registry import pair


def rotate(x, weight, is_neox):
    if is_neox:
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    else:
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    return turned if weight is None else turned * weight


ROTATE = f.family(
    "(Tensor x, Tensor? weight, bool is_neox) -> Tensor",
    rotate,
    'x = "T heads D", weight = { shape = "D", optional = true }, is_neox = [true, false]',
    'sweep = { dtype = ["float16"], heads = [1, 2], D = [16, 32] }',
)


@pair(ROTATE)
def large_batch_path(faulty, x, weight, is_neox):
    """The large-batch path for interleaved pairs, small heads and a weight takes them for halves"""
    fast = len(x) >= 10_000 and x.shape[1:] == (2, 16) and weight is not None
    return rotate(x, weight, is_neox or (faulty and fast))
