"""In-place ops whose results are not what their schemas say."""

from pyops import families as f
from pyops.registry import pair


def add_and_give(x, y):
    return x.add_(y).clone()


def double_both(x, y):
    x *= 2
    return y.copy_(x).clone()


@pair(f.family("(Tensor(a!) x, Tensor y) -> Tensor", add_and_give, 'x = "*S", y = "*S"'))
def returns_what_it_wrote(faulty, x, y):
    """The written argument is returned, where the schema promises a new tensor"""
    return x.add_(y) if faulty else x.add_(y).clone()


@pair(f.family("(Tensor(a!) x, Tensor(b!) y) -> Tensor(a!)", double_both, 'x = "*S", y = "*S"'))
def returns_the_other_input(faulty, x, y):
    """Of two written arguments with equal values, the wrong one is returned"""
    y.copy_(x.mul_(2))
    return y if faulty else x
