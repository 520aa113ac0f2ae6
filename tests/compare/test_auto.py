import math
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from tests.compare.judging import FLOATS, NO_BIAS, checks, errors, judge, randn, stepped

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)
shapes = st.lists(st.integers(1, 9), max_size=3)


def row_sum(x):
    return x.sum(-1)


def running_sum(x, dtype=torch.float32):
    return torch.from_numpy(x.to(dtype).numpy().cumsum(-1)[..., -1].copy()).to(x.dtype)


@quick
@given(shapes, st.sampled_from(FLOATS), st.integers(-30, 12), st.integers(0, 99))
def test_a_step_either_way_from_the_nearest_value_passes(shape, dtype, exponent, seed):
    x = randn(*shape, dtype=torch.float32, seed=seed).mul(2.0**exponent).to(dtype)
    nearest = (x.double() * 1.7).to(dtype)
    steps = randn(*shape, seed=seed + 1).sign() * (nearest != 0)
    assert errors(stepped(nearest, steps), lambda x: x * 1.7, x) == []


@quick
@given(shapes, st.sampled_from(FLOATS), st.integers(0, 999), st.sampled_from([1, math.nan, 1e9]))
def test_one_spoiled_element_is_found_and_named(shape, dtype, place, by):
    x = randn(*shape, dtype=dtype)
    actual, place = x.tanh(), place % x.numel()
    actual.view(-1)[place] += by
    (finding,) = errors(actual, torch.tanh, x)
    index = [int(i) for i in torch.unravel_index(torch.tensor(place), shape or [1])]
    assert finding.message.startswith("is wrong in 1 of")
    assert dict(finding.details)["worst"].startswith(str(index))


@quick
@given(st.integers(1, 3), st.integers(1, 5000), st.sampled_from(FLOATS), st.integers(0, 99))
def test_a_running_sum_passes_even_where_it_cancels(rows, length, dtype, seed):
    x = randn(rows, length, dtype=dtype, seed=seed)
    x = torch.cat([x, -x.flip(-1).roll(1, -1)], -1)
    assert errors(running_sum(x), row_sum, x) == []


def test_a_long_running_sum_of_one_sign_passes():
    x = randn(1 << 20, dtype=torch.float32).abs()
    assert errors(running_sum(x), row_sum, x) == []


def test_cancellation_inside_the_formula_passes_on_one_element():
    for x in randn(50, 1, dtype=torch.float32) / 20:
        assert errors(1 - stepped(x.cos(), -1), lambda x: 1 - x.cos(), x) == []


def test_one_element_in_millions_that_is_one_percent_off_fails():
    x = randn(2_000_003)
    actual = x * 2
    actual[1_234_567] *= 1.01
    (finding,) = errors(actual, lambda x: x * 2, x)
    assert finding.message == "is wrong in 1 of 2,000,003 elements"


@pytest.mark.parametrize("lanes", [1, 128])
def test_a_float16_accumulator_fails(lanes):
    x = randn(64, 2048)
    partial = running_sum(x.view(64, -1, lanes).mT, torch.float16)
    (finding,) = errors(partial.sum(-1), row_sum, x)
    assert "float32" in dict(finding.details)["hint"]


def test_a_matmul_that_keeps_partial_sums_in_float16_fails():
    x, y = randn(32, 256), randn(256, 32, seed=1)
    assert errors(x[:, :128] @ y[:128] + x[:, 128:] @ y[128:], torch.mm, x, y)


def test_float32_that_passes_through_float16_fails():
    x, y = (randn(64, 4096, dtype=torch.float32, seed=seed) for seed in range(2))
    assert errors(x.half().float() @ y.T, lambda x, y: x @ y.T, x, y)


@each_float
def test_a_softmax_of_zeros_fails(dtype):
    x = randn(2, 100_000, dtype=dtype)
    assert errors(torch.zeros_like(x), lambda x: x.softmax(-1), x)


def test_the_wrong_gelu_fails_in_float32():
    x = randn(1000, dtype=torch.float32)
    assert errors(F.gelu(x, approximate="tanh"), F.gelu, x)


def test_rounding_between_steps_as_torch_does_passes_but_overflowing_as_it_does_fails():
    x, y, z = (randn(5000, seed=seed) for seed in range(3))
    assert errors(x * y + z, lambda x, y, z: x * y + z, x, y, z) == []

    def norm(x):
        return x * (x * x).mean(-1, keepdim=True).rsqrt()

    assert errors(norm(x * 300), norm, x * 300)


def test_a_sigmoid_computed_in_float16_passes():
    x = randn(50_000)
    assert errors(1 / (1 + (-x).exp()), torch.sigmoid, x) == []


@each_float
def test_tanh_may_be_built_from_exp_but_expm1_may_not(dtype):
    x = randn(1000, dtype=dtype) / 4096
    from_exp = (1 - 2 / ((2 * x.float()).exp() + 1)).to(dtype)
    assert errors(from_exp, torch.tanh, x) == []
    assert errors(from_exp, torch.ops.aten.tanh.default, x) == []
    assert errors(from_exp * 1.05, torch.tanh, x)
    assert errors(x.float().exp() - 1, torch.expm1, x.float())


@each_float
def test_a_lone_torch_kernel_passes_even_where_it_is_poor(dtype):
    def norm(x):
        return F.layer_norm(x, (1,))  # exactly 0, but ATen multiplies before it subtracts

    x = randn(50, 1, dtype=dtype) * 300
    assert errors(norm(x), norm, x) == []
    assert errors(norm(x) + 1, norm, x)


def test_a_tie_is_no_excuse():
    x = torch.arange(-20, 20) + 0.5
    assert errors((x + 0.5).floor(), torch.round, x)


def test_a_huge_value_does_not_loosen_the_rest():
    x = randn(100, dtype=torch.float32)
    x[0] = 80
    actual = x.exp()
    actual[1] *= 1.001
    assert errors(actual, torch.exp, x)


def test_overflow():
    x = torch.tensor([32752.0, 60000.0, 1.0]).half()
    twice = lambda x: x * 2  # noqa: E731
    assert errors(x * 2, twice, x) == []
    assert errors(torch.tensor([math.inf, math.inf, 2]).half(), twice, x) == []  # at the edge
    (finding,) = errors(torch.tensor([65504, 65504, 2]).half(), twice, x)
    assert "saturates" in dict(finding.details)["hint"]

    x = torch.tensor([1e30, 3.0])
    for answer in (x, (x * x).sqrt()):
        assert errors(answer, lambda x: (x * x).sqrt(), x) == []


def test_flushed_subnormals_pass_in_float32_only():
    for dtype, passes in ((torch.float32, True), (torch.float16, False)):
        x = torch.tensor([torch.finfo(dtype).tiny / 2, 0], dtype=dtype)
        assert (errors(torch.zeros_like(x), torch.clone, x) == []) == passes


def test_nan_and_infinity_must_be_in_their_places():
    x = torch.tensor([math.nan, math.inf, -math.inf, 1])
    assert errors(x.clone(), torch.clone, x) == []
    for other in (x.roll(1), x.nan_to_num(), -x, x * math.nan):
        assert errors(other, torch.clone, x)
    assert errors(x.half().nan_to_num(), torch.nan_to_num, x.half()) == []


def test_a_steady_bias_fails_though_each_element_is_allowed():
    x = randn(64, 256, dtype=torch.bfloat16)
    actual = (F.silu(x.float()) * 1.0055).bfloat16()
    assert errors(actual, F.silu, x, context=NO_BIAS) == []
    (finding,) = errors(actual, F.silu, x)
    assert finding.check == "bias"
    assert re.fullmatch(r"is 0\.5[456]% too large on average", finding.message)


def test_truncation_is_a_bias():
    x = randn(1000, dtype=torch.bfloat16)
    truncated = (x.float().exp().view(torch.int32) & -65536).view(torch.float32).bfloat16()
    assert [finding.message for finding in errors(truncated, torch.exp, x)] == [
        "rounds toward zero"
    ]


def test_a_constant_rounded_to_the_dtype_is_no_bias():
    x = randn(5000)
    for scale in (0.1, 0.001, 1 + 2**-11 - 2**-20, 1 + 2**-11 + 2**-20):
        actual = x * torch.tensor([scale]).half()
        assert errors(actual, lambda x, scale=scale: x * scale, x) == []


def test_integers_are_exact_beyond_float64():
    x = torch.tensor([2**62, 5])
    assert judge(x + 1, lambda x: x + 1, x).allowance_used == 0
    assert errors(x + torch.tensor([2, 1]), lambda x: x + 1, x)
    assert errors(x > 5, lambda x: x >= 5, x)


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2], ids=str
)
def test_other_dtypes(dtype):
    x = randn(100, dtype=torch.float32).to(dtype)
    wide = x.to(torch.complex128 if dtype.is_complex else torch.float64)
    assert checks((wide * 1.3).to(dtype), lambda x: x * 1.3, x) == []
    wrong = {8: 1 + 1e-4, 1: 2}[dtype.itemsize]
    assert errors((wide * 1.3 * wrong).to(dtype), lambda x: x * 1.3, x)


def test_the_allowance_used_grows_with_the_error():
    x = randn(20)
    used = [judge(stepped(x, steps), torch.clone, x).allowance_used for steps in range(5)]
    assert used == sorted(used)
    assert used[0] == 0 < used[3] <= 1 < used[4]
