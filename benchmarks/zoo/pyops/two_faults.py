"""Ops that miss their tolerance by a little in every case, and have a worse fault behind that."""

from pyops import families as f
from pyops.registry import pair, raw


def _roughly(faulty, values):
    return values * 1.02 if faulty else values


@pair(f.ADD)
def view_behind_a_scale(faulty, x, y):
    """Every sum is 2% high, and a transposed x is read as if it were dense"""
    if faulty and x.dim() > 1 and x.mT.is_contiguous():
        x = raw(x).view(x.shape).to(x.device)
    return _roughly(faulty, x + y)


@pair(f.ADD_ON_CORES)
def cores_behind_a_scale(faulty, x, y, block_dim=8):
    """Every sum is 2% high, and on three cores the last element is negated"""
    out = _roughly(faulty, x + y).contiguous()
    if faulty and block_dim == 3:
        out.view(-1)[-1:] *= -1
    return out
