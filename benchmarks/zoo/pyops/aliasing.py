"""Ops whose results share memory that their schemas keep apart."""

from pyops import families as f
from pyops.registry import dense, pair

_outputs = {}


@pair(f.family("(Tensor x, float alpha) -> Tensor", f.scale, 'x = "*S", alpha = [1.0, 0.5]'))
def returns_its_input(faulty, x, alpha):
    """Scaling by one returns a view of the input"""
    return x.view(x.shape) if faulty and alpha == 1 else x * alpha


@pair(f.ADD)
def one_output_buffer(faulty, x, y):
    """Calls of one shape all return the same buffer"""
    if not faulty:
        return x + y
    key = (x.shape, x.dtype, x.device)
    if key not in _outputs:
        _outputs.clear()
        _outputs[key] = dense(x)
    return _outputs[key].copy_(x + y).view(x.shape)


def double_each(tensors):
    return [tensor * 2 for tensor in tensors]


@pair(f.family("(Tensor[] tensors) -> Tensor[]", double_each, 'tensors = "*S"'))
def list_shares_a_result(faulty, tensors):
    """From the third tensor on, results go to one buffer"""
    results = [tensor * 2 for tensor in tensors]
    return results[:2] + [results[-1]] * len(results[2:]) if faulty else results


def add_and_give(x, y):
    return x.add_(y).clone()


@pair(f.family("(Tensor(a!) x, Tensor y) -> Tensor", add_and_give, 'x = "*S", y = "*S"'))
def returns_what_it_wrote(faulty, x, y):
    """The written argument is returned, where the schema promises a new tensor"""
    return x.add_(y) if faulty else x.add_(y).clone()


def double_both(x, y):
    x *= 2
    return y.copy_(x).clone()


@pair(f.family("(Tensor(a!) x, Tensor(b!) y) -> Tensor(a!)", double_both, 'x = "*S", y = "*S"'))
def returns_the_other_input(faulty, x, y):
    """Of two written arguments with equal values, the wrong one is returned"""
    y.copy_(x.mul_(2))
    return y if faulty else x
