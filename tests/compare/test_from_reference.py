import numpy as np
import pytest
import torch
from torch.nn import functional as F

from opharness.compare import compare_all, expect, flatten
from opharness.errors import UserError
from opharness.ops.schema import OpInfo, Parameter
from tests.compare.judging import OP, errors, expected_of, randn

HALF, FLOAT = randn(4, 4), randn(4, 4, dtype=torch.float32)


@pytest.mark.parametrize(
    ("reference", "inputs", "dtype"),
    [
        (lambda x, b: F.leaky_relu(x @ x + b), (HALF, FLOAT), torch.float32),
        (lambda x, w: (x * w).to(x.dtype), (HALF, FLOAT), torch.float16),
        (lambda x, s: x * s, (HALF, torch.tensor(2.0)), torch.float16),
        (lambda x: x.float() @ x.float(), (HALF,), torch.float32),
        (lambda x: x.bfloat16(), (FLOAT,), torch.bfloat16),
        (lambda x: x.to(torch.float8_e4m3fn), (HALF,), torch.float8_e4m3fn),
        (lambda x, dtype: x.sum(dtype=dtype), (HALF, torch.float32), torch.float32),
        (lambda x: x.argmax(-1), (HALF,), torch.int64),
        (lambda x: x > 0, (HALF,), torch.bool),
        (lambda x: x / 2, (torch.arange(3),), torch.float32),
        (lambda xs: torch.cat(xs), ([HALF, HALF],), torch.float16),
        (lambda x: np.tanh(x.numpy()), (HALF,), torch.float16),
        (lambda x: x.view(torch.int16), (HALF,), torch.int16),
        (torch.ops.aten.add.Tensor, (HALF, FLOAT), torch.float32),
    ],
)
def test_the_dtype_is_what_the_reference_gives_on_the_real_inputs(reference, inputs, dtype):
    expected = expected_of(reference, *inputs)
    assert expected.dtype == dtype
    (native,) = flatten(reference(*inputs))
    torch.testing.assert_close(expected.golden.double(), native.double(), rtol=4e-3, atol=4e-3)
    assert torch.get_default_dtype() == torch.float32


def test_where_torch_cannot_mix_the_dtypes_either_will_do():
    for dtype in (torch.float16, torch.float32):
        assert errors((HALF.float() @ FLOAT).to(dtype), torch.mm, HALF, FLOAT) == []
    assert errors((HALF.float() @ FLOAT).bfloat16(), torch.mm, HALF, FLOAT)[0].cause == "dtype"


def test_float32_in_a_reference_does_not_blunt_the_golden_run():
    def third(x):
        return torch.zeros(4, 4).add_(x.float() / 3).to(torch.float32)

    expected = expected_of(third, HALF)
    assert torch.equal(expected.golden, HALF.double() / 3)
    assert torch.equal(expected.yardstick, HALF.float() / 3)


def test_a_reference_with_float32_constants_runs_in_float32():
    assert errors(FLOAT @ FLOAT, lambda x: x @ FLOAT, FLOAT) == []


def test_a_right_answer_costs_one_run_of_the_reference():
    seen = []

    def reference(x):
        seen.append(x.dtype)
        return x.exp()

    for x in (HALF, randn(9)):
        assert compare_all([x.exp()], expect(reference, {"x": x}, OP), [None]).findings == ()
    assert seen == [torch.float64, torch.float16, torch.float64]


def test_several_outputs_are_named_and_counted():
    op = OpInfo("test::op", "", (), ("values", "", "rest"))
    expected = expect(lambda x: (*x.max(-1), None), {"x": HALF}, op)
    values, indices = HALF.max(-1)

    def messages(*actuals):
        return [f.message for f in compare_all(actuals, expected, [None] * 3).findings]

    assert messages(values, indices, None) == []
    assert messages(values + 1, indices.int(), values) == [
        "is wrong in 4 of 4 elements of output values",
        "gives int32 in output 1, not int64",
        "gives a tensor where the reference gives None",
    ]
    assert messages(None, indices[:2], None) == [
        "gives None in output values, not a tensor",
        "gives shape [2] in output 1, not [4]",
    ]
    assert messages(values) == ["gives 1 output(s), but the reference gives 3"]


def doubles_in_place(x):
    x *= 2


@pytest.mark.parametrize("reference", [doubles_in_place, lambda x: x.mul_(2), lambda x: x * 2])
@pytest.mark.parametrize(("returns", "names"), [("()", ()), ("Tensor(a!)", ("",))])
def test_an_in_place_reference_may_write_or_return(reference, returns, names):
    x = Parameter("x", "tensor", "Tensor", mutated=True)
    op = OpInfo("test::op_", f"test::op_(Tensor(a!) x) -> {returns}", (x,), names)
    given = HALF.clone()
    expected = expect(reference, {"x": given}, op)
    count = len(names) + 1
    assert compare_all([HALF * 2] * count, expected, [None] * count).findings == ()
    assert expected[-1].name == ("argument x")
    assert torch.equal(given, HALF)


def test_a_reference_that_raises_names_its_line_and_its_inputs():
    with pytest.raises(UserError) as raised:
        expect(lambda x: x @ x[:3], {"x": HALF}, OP)
    assert f"test::op raised RuntimeError at {__file__}:" in str(raised.value)
    assert "x=float16[4, 4]" in str(raised.value)
    with pytest.raises(UserError, match="a result is a str"):
        expect(lambda x: "x", {"x": HALF}, OP)
