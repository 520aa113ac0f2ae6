import torch


def add_rms_norm(x, residual, weight, epsilon):
    total = x + residual
    return total * torch.rsqrt(total.square().mean(-1, keepdim=True) + epsilon) * weight, total


def softmax(x):
    return x.softmax(-1)
