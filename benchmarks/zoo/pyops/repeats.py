"""Ops that are wrong in a few of many equal calls."""

import itertools
import random

from pyops import families as f
from pyops.registry import pair, raw

_chance = random.Random(1)
_calls = itertools.count(1)


@pair(f.ADD)
def rare_race(faulty, x, y):
    """In 5% of calls, one element is stored before it is computed"""
    out = (x + y).contiguous()
    if faulty and out.numel() and _chance.random() < 0.05:
        raw(out)[_chance.randrange(out.numel())] += 1
    return out


@pair(f.ADD)
def every_256th_call(faulty, x, y):
    """An 8-bit launch counter wraps, and that call does nothing"""
    return x * 0 if faulty and next(_calls) % 256 == 0 else x + y
