import pytest

from opharness.ops import discovery

MODULE = """
import torch
from torch import Tensor

library = torch.library.Library("found", "FRAGMENT")
for schema in (
    "kinds(Tensor(a!) x, Tensor?[] ys, int[2] k=1, ScalarType to=float, *, Scalar? s=None)"
    " -> (Tensor top, Tensor)",
    "add(Tensor x, Tensor y, float alpha=1., int block_dim=8) -> Tensor",
    "mul(Tensor x, Tensor y, Tensor z) -> Tensor",
    "many.a(Tensor x) -> Tensor",
    "many.b(Tensor x) -> Tensor",
    "fused(Tensor x, Tensor y, Tensor bias) -> Tensor",
    "norm(Tensor x, Tensor gamma, float eps) -> Tensor",
    "lookup(Tensor table, Tensor ids, str mode) -> Tensor",
    "bitwise_and(Tensor x, Tensor y) -> Tensor",
    "mm(Tensor a, Tensor b) -> Tensor",
):
    library.define(schema)


def fused_meta(x, y, bias):
    assert (x.dtype, bias.dtype) == (torch.float16, torch.float32)
    assert x.dim() == 2 and x.shape[1] == y.shape[0] and bias.shape == y.shape[1:]
    return bias.new_empty(len(x), len(bias))


library.impl("fused", fused_meta, "Meta")


@torch.library.custom_op("found_too::bare", mutates_args=())
def bare(x: Tensor) -> Tensor:
    return x + 1


@torch.library.custom_op("found_too::whole", mutates_args=())
def whole(x: Tensor) -> Tensor:
    return x + 1


whole.register_fake(lambda x: torch.empty_like(x))
whole.register_autograd(lambda context, grad: grad)


def in_order(a, b, scale):
    return a + scale * b


def by_name(alpha, y, x):
    return x + alpha * y


def norm(x, gamma, eps):
    return x * gamma + eps
"""


@pytest.fixture(scope="session")
def module_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("ops") / "my ops.py"
    path.write_text(MODULE)
    discovery.load([str(path)])
    return path
