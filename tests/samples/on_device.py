"""What the samples promise beyond their suites. test_wheel.py runs this on the simulator."""

import op_extension  # noqa: F401
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.nn.functional import leaky_relu

from opharness import simulator

add, matmul = torch.ops.npu.my_add, torch.ops.npu.my_matmul_leakyrelu


@pytest.fixture(autouse=True)
def no_findings():
    torch.manual_seed(0)
    yield
    torch.npu.synchronize()
    assert list(simulator.take_findings()) == []


def whole(*shape, dtype=torch.float16):
    """Small whole numbers, so that sums are exact in any order."""
    return torch.randint(-4, 5, shape).to(dtype)


def operands(m, k, n):
    return whole(m, k), whole(k, n), whole(n, dtype=torch.float32)


def reference(x, y, bias):
    return leaky_relu(x.float() @ y.float() + bias, 0.001)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.int32])
@pytest.mark.parametrize("shape", [(), (0, 3), (1000,), (3, 333_331)])
def test_add_is_exact(shape, dtype):
    x, y = ((100 * torch.randn(shape)).to(dtype) for _ in range(2))
    assert torch.equal(add(x.npu(), y.npu()).cpu(), x + y)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        *[(0, 2, 3), (2, 0, 3), (2, 3, 0), (0, 0, 0), (1, 1, 1), (300, 33, 531)],
        *[(70_001, 2, 3), (2, 70_001, 3), (3, 2, 400_001)],
    ],
)
def test_matmul_takes_any_shape(m, k, n):
    inputs = operands(m, k, n)
    torch.testing.assert_close(matmul(*(x.npu() for x in inputs)).cpu(), reference(*inputs))


def test_views_are_read_where_they_lie():
    def views(base, bias):
        return base[1:, 3:], base.t()[3:, 1:], bias[1:]

    base, bias = whole(20, 20), whole(20, dtype=torch.float32)
    actual = matmul(*views(base.npu(), bias.npu()))
    torch.testing.assert_close(actual.cpu(), reference(*views(base, bias)))
    on_device = base.npu()
    assert torch.equal(add(on_device[3], on_device[:, 5]).cpu(), base[3] + base[:, 5])


def test_the_tensors_card_and_the_current_stream_are_used():
    inputs = operands(40, 8, 8)
    on_second = [x.to("npu:1") for x in inputs]
    z = matmul(*on_second)
    assert add(z, z).device == torch.device("npu:1")
    assert torch.npu.current_device() == 0
    torch.testing.assert_close(z.cpu(), reference(*inputs))

    x = whole(500_000)
    with torch.npu.stream(torch.npu.Stream()):
        total = step = x.npu()
        for _ in range(5):
            total = add(total, step)
        assert torch.equal(total.cpu(), 6 * x)


def test_gradients_match_the_references():
    def gradients(function, inputs):
        inputs = [x.requires_grad_() for x in inputs]
        z = function(*inputs)
        upstream = torch.linspace(-1, 1, z.numel()).view_as(z).to(z.device, z.dtype)
        return [gradient.cpu() for gradient in torch.autograd.grad(z, inputs, upstream)]

    for op, plain, inputs in [
        (add, torch.add, (whole(7), whole(7))),
        (matmul, reference, operands(5, 9, 11)),
    ]:
        actual = gradients(op, [x.npu() for x in inputs])
        torch.testing.assert_close(actual, gradients(plain, inputs))


def test_meta_kernels_keep_sizes_symbolic():
    inputs = operands(5, 9, 11)
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        x, y, bias = (mode.from_tensor(x, static_shapes=False) for x in inputs)
        z = matmul(add(x, x), y, bias)
    assert [size.node.expr for size in z.shape] == [x.size(0).node.expr, y.size(1).node.expr]
    assert z.dtype == torch.float32


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (add, (whole(3), whole(1)), "does not broadcast"),
        (add, (whole(3), whole(3).float()), "x is Half but y is Float"),
        (add, (whole(3).long(), whole(3).long()), "not Long"),
        (matmul, (whole(2, 3), whole(4, 5), whole(5).float()), r"not \[2, 3\], \[4, 5\]"),
        (matmul, (whole(2, 3), whole(3, 5), whole(5)), "a float32 bias"),
    ],
)
def test_bad_arguments_are_refused(op, inputs, message):
    with pytest.raises(RuntimeError, match=message):
        op(*(x.npu() for x in inputs))


def test_a_tensor_left_on_the_host_is_refused():
    with pytest.raises(RuntimeError, match="x is on npu:0 but y is on cpu"):
        add(whole(3).npu(), whole(3))
