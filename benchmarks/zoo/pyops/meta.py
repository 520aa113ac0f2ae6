"""Ops whose Meta kernel gives the wrong shape or dtype."""

import torch

from pyops import families as f
from pyops.registry import pair


def _meta_square(faulty, x, y):
    return x.new_empty(x.shape[0], y.shape[0 if faulty else 1])


@pair(f.MATMUL, meta=_meta_square)
def meta_shape(faulty, x, y):
    """The Meta kernel takes K for N"""
    return (x.float() @ y.float()).to(x.dtype)


def _meta_float(faulty, x):
    return x.new_empty(x.shape[0], dtype=torch.float32 if faulty else x.dtype)


@pair(f.ROW_SUM, meta=_meta_float)
def meta_dtype(faulty, x):
    """The Meta kernel always says float32"""
    return x.float().sum(-1).to(x.dtype)


def _meta_squeezes(faulty, x):
    out = x.new_empty(x.shape)
    return out.squeeze(0) if faulty else out


@pair(f.SOFTMAX, meta=_meta_squeezes)
def meta_at_batch_one(faulty, x):
    """The Meta kernel drops a batch dimension of 1"""
    return x.float().softmax(-1).to(x.dtype)
