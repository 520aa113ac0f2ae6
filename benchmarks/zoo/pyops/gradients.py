"""Ops whose backward is wrong."""

import torch

from pyops import families as f
from pyops.registry import pair


def _swapped(faulty, grad, x, y):
    return (grad * x, grad * y) if faulty else (grad * y, grad * x)


@pair(f.MULTIPLY, backward=_swapped)
def gradients_swapped(faulty, x, y):
    """The backward returns its two gradients in the wrong order"""
    return x * y


def _slightly_high(faulty, grad, x, y):
    return grad * y * (1.002 if faulty else 1), grad * x


@pair(f.MULTIPLY, backward=_slightly_high)
def gradient_slightly_high(faulty, x, y):
    """One gradient is 0.2% too large"""
    return x * y


def _dense_gradient(faulty, grad, x, y):
    if faulty and 0 in grad.stride():
        grad = torch.zeros(grad.shape, dtype=grad.dtype, device=grad.device)
    return grad * y, grad * x


@pair(f.MULTIPLY, backward=_dense_gradient)
def expanded_gradient(faulty, x, y):
    """The backward mishandles the expanded gradient that sum() sends"""
    return x * y


def _second_alone(faulty, grad, x, y):
    return grad * y, grad * (y if faulty and not x.requires_grad else x)


@pair(f.MULTIPLY, backward=_second_alone)
def frozen_input(faulty, x, y):
    """The backward is wrong when only the second input needs a gradient"""
    return x * y
