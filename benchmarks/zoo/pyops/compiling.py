"""Ops that are right when they are called, and mislead torch.compile."""

from pyops import families as f
from pyops.registry import pair


def _meta_by_len(faulty, x):
    return x.new_empty(len(x) if faulty else x.shape[0])


@pair(f.ROW_SUM, meta=_meta_by_len)
def meta_fixes_the_batch(faulty, x):
    """The Meta kernel turns the number of rows into a constant"""
    return x.float().sum(-1).to(x.dtype)


def _meta_by_table(faulty, x, _shapes={}):  # noqa: B006
    return x.new_empty(_shapes.setdefault(x.shape, x.shape) if faulty else x.shape)


@pair(f.SOFTMAX, meta=_meta_by_table)
def meta_needs_numbers(faulty, x):
    """The Meta kernel looks its sizes up in a cache, and symbols cannot be looked up"""
    return x.float().softmax(-1).to(x.dtype)


@pair(f.ADD_IN_PLACE, meta=lambda *_: None, faulty_schema="(Tensor x, Tensor y) -> ()")
def write_not_declared(faulty, x, y):
    """The schema declares no write and no result, so torch.compile drops the call"""
    x.add_(y)
