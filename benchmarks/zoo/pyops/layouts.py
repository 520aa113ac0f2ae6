"""Ops that overlook a view's strides or offset."""

from pyops import families as f
from pyops.registry import pair, raw

_PAGES = '"pages slots D"'


@pair(f.ADD)
def strides_ignored(faulty, x, y):
    """The second argument is taken to be contiguous"""
    if faulty and 0 not in y.stride():
        y = y.as_strided((y.numel(),), (1,)).view(y.shape)
    return x + y


@pair(f.ADD)
def offset_ignored(faulty, x, y):
    """The first argument is read from the start of its storage"""
    x = x.contiguous()
    return (x.as_strided(x.shape, x.stride(), 0) if faulty else x) + y


@pair(f.ADD_IN_PLACE)
def updates_a_copy(faulty, x, y):
    """An in-place op on a view updates a contiguous copy of it"""
    (x.contiguous() if faulty else x).add_(y)


@pair(f.ADD)
def both_transposed(faulty, x, y):
    """Inputs with equal, dense strides are read flat into a contiguous output"""
    if faulty and x.dim() == 2 and x.t().is_contiguous() and y.t().is_contiguous():
        return (x + y).t().reshape(x.shape)
    return x + y


def _as_kernel_sees(faulty, cache):
    """Dense pages are taken where they lie. Anything else is refused."""
    if not cache.numel() or not cache[0].is_contiguous():
        raise RuntimeError("each page must be contiguous")
    size = cache[0].numel()
    pitch = size if faulty or len(cache) == 1 else cache.stride(0)
    if cache.stride(0) < size and len(cache) > 1:
        raise RuntimeError("pages may not overlap")
    memory = raw(cache, (len(cache) - 1) * pitch + size)
    return memory.as_strided(cache.shape, (pitch, *cache.stride()[1:]))


def negate(cache):
    return -cache


def store(cache, new):
    cache.copy_(new)


@pair(f.family("(Tensor cache) -> Tensor", negate, f"cache = {_PAGES}"))
def pages_read_end_to_end(faulty, cache):
    """Pages are read one after another, though the cache is a slice of a larger one"""
    return (-_as_kernel_sees(faulty, cache)).to(cache.device)


@pair(f.family("(Tensor(a!) cache, Tensor new) -> ()", store, f"cache = {_PAGES}, new = {_PAGES}"))
def pages_written_end_to_end(faulty, cache, new):
    """Pages are written one after another, over the other half of a shared cache"""
    _as_kernel_sees(faulty, cache).copy_(new.cpu())


@pair(f.family("(Tensor x, Tensor y) -> Tensor", f.add, f"x = {_PAGES}, y = {_PAGES}"))
def both_caches_sliced(faulty, x, y):
    """Two caches must have equal strides, which is then taken to mean that they are contiguous"""
    if x.stride() != y.stride():
        raise RuntimeError("the caches must be laid out alike")
    return (_as_kernel_sees(faulty, x) + _as_kernel_sees(faulty, y)).to(x.device)
