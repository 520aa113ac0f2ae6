"""What `auto` allows a kernel that rounds as production ones do, and what it does not."""

import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F

from opharness.compare import compare
from tests.compare.judging import errors, expected_of, findings_of, judge, randn


def two_products(a, b, c, d):
    return a * b - c * d


def quantise(x, scale, rounding=torch.round):
    return rounding(x.float() / scale.float()).clamp(-128, 127).to(torch.int8)


def weighted(weights, values):
    return weights @ values


def test_the_score_does_not_depend_on_earlier_calls():
    inputs = [randn(4000, seed=seed) for seed in range(4)]
    nearest = two_products(*(one.double() for one in inputs)).half()
    outputs = [nearest, two_products(*inputs), nearest * 1.01, two_products(*inputs), nearest]
    kept = expected_of(two_products, *inputs)
    in_turn = [compare(one, kept) for one in outputs]
    assert in_turn == [judge(one, two_products, *inputs) for one in outputs]
    assert [bool(one.errors) for one in in_turn] == [False, False, True, False, False]


def test_a_float32_output_gets_no_16_bit_grace():
    def wide(a, b, c, d):
        return two_products(a.float(), b.float(), c.float(), d.float())

    inputs = [randn(4000, seed=seed) for seed in range(4)]
    assert errors(wide(*inputs), wide, *inputs) == []
    assert errors(two_products(*inputs).float(), wide, *inputs)


def test_sums_in_the_outputs_dtype_pass_only_as_atomics():
    x = randn(300, 64)
    total = torch.zeros(64).half()
    for row in x:
        total += row
    column_sums = partial(torch.sum, dim=0)
    assert findings_of(total, column_sums, x, atomic=True) == []
    assert findings_of(total, column_sums, x)
    assert findings_of(total - x[0], column_sums, x, atomic=True)


def test_a_quantised_value_may_go_either_way_only_where_it_is_in_doubt():
    x, scale = randn(64, 512), torch.tensor(0.03).half()
    by_reciprocal = (x * (1 / scale)).round().clamp(-128, 127).to(torch.int8)
    assert not torch.equal(by_reciprocal, quantise(x, scale))
    assert errors(by_reciprocal, quantise, x, scale) == []

    exact = x.double() / scale.double()
    by_reciprocal.view(-1)[(exact - 10).abs().argmin()] += 1
    assert errors(by_reciprocal, quantise, x, scale)[0].message.startswith("is wrong in 1 of")


def test_an_exact_tie_must_follow_the_references_rule():
    x, scale = (torch.arange(-20, 20) + 0.5).half() / 4, torch.tensor(0.25).half()
    half_away = quantise(x, scale, lambda y: (y + 0.5 * y.sign()).trunc())
    assert errors(half_away, quantise, x, scale)


@pytest.mark.parametrize(
    ("rounding", "message"), [(torch.floor, "rounds down"), (torch.trunc, "rounds toward zero")]
)
def test_one_sided_rounding_fails_even_where_one_step_is_allowed(rounding, message):
    x, scale = randn(64, 512), torch.tensor(0.03).half()
    (finding,) = errors(quantise(x, scale, rounding), quantise, x, scale, rtol=0, atol=1)
    assert finding.message == message


def test_nan_may_be_skipped_only_where_its_weight_is_zero():
    weights, values = randn(8, 32).abs(), randn(32, 16, seed=1)
    values[5, 3] = math.nan
    skipping = (weights.float() @ values.float().nan_to_num()).half()
    assert errors(skipping, weighted, weights, values)

    weights[:, 5] = 0
    skipping = (weights.float() @ values.float().nan_to_num()).half()
    assert errors(skipping, weighted, weights, values) == []
    assert errors(weights @ values, weighted, weights, values) == []
    skipping[:, 3] += 1
    assert errors(skipping, weighted, weights, values)


def test_zero_over_zero_may_be_any_number_and_nan_there_is_a_warning():
    def normalise(x):
        return x / x.abs().amax(-1, keepdim=True)

    x = randn(4, 16)
    x[2] = 0
    assert findings_of(normalise(x).nan_to_num(), normalise, x) == []
    (finding,) = findings_of(normalise(x), normalise, x)
    assert (finding.severity, finding.cause) == ("warning", "0/0")
    assert "in 16 of 64 elements" in finding.message


def test_a_reference_in_numpy_allows_rounding_between_steps_but_no_wrong_scale():
    def in_numpy(*inputs):
        result = two_products(*(one.double().numpy() for one in inputs))
        return torch.from_numpy(result).to(inputs[0].dtype)

    inputs = [randn(50, 80, seed=seed) for seed in range(4)]
    assert errors(two_products(*inputs), in_numpy, *inputs) == []
    assert errors(two_products(*inputs) * 1.02, in_numpy, *inputs)


def test_a_one_pass_variance_fails_on_a_narrow_row():
    def norm(x):
        return F.layer_norm(x, x.shape[-1:])

    x = (300 + 0.3 * randn(8, 1024, dtype=torch.float32)).half()
    wide = x.float()
    mean = wide.mean(-1, keepdim=True)
    two_pass = (wide - mean).square().mean(-1, keepdim=True)
    one_pass = wide.square().mean(-1, keepdim=True) - mean.square()
    assert errors(((wide - mean) * (two_pass + 1e-5).rsqrt()).half(), norm, x) == []
    assert errors(((wide - mean) * (one_pass + 1e-5).rsqrt()).half(), norm, x)


def with_added_mask(scores, values, hidden):
    return (scores + hidden.to(scores.dtype) * torch.finfo(scores.dtype).min).softmax(-1) @ values


def with_filled_mask(scores, values, hidden):
    weights = scores.float().masked_fill(hidden, -math.inf).softmax(-1)
    return (weights @ values.float()).half()


def test_nan_under_an_added_mask_may_be_skipped_but_not_nan_beside_it():
    scores, values = randn(40, 40), randn(40, 8, seed=1)
    inputs = scores, values, torch.ones(40, 40, dtype=torch.bool).triu(1)
    scores[3, 30], scores[4, 30], scores[0, 0] = math.nan, math.inf, -math.inf
    assert errors(with_filled_mask(*inputs), with_added_mask, *inputs) == []
    scores[30, 3] = math.nan
    assert errors(with_filled_mask(scores.nan_to_num(), *inputs[1:]), with_added_mask, *inputs)


def test_a_row_that_is_all_masked_may_be_zeros_but_not_nan():
    inputs = randn(4, 40), randn(40, 8, seed=1), (torch.arange(4) == 2)[:, None].expand(4, 40)
    assert errors(with_filled_mask(*inputs).nan_to_num(), with_added_mask, *inputs) == []
    assert errors(with_filled_mask(*inputs), with_added_mask, *inputs)


def chained(a, b, c):
    return a @ (b @ c)


def test_two_products_may_be_taken_in_either_order():
    a, b, c = randn(64, 1), randn(1, 256, seed=1), randn(256, 512, seed=2)
    assert errors(a @ b @ c, chained, a, b, c) == []
    assert errors(a @ b @ c * 1.02, chained, a, b, c)


def test_an_operand_of_a_matmul_may_overflow_as_it_must_be_16_bits():
    a, b, c = randn(8, 16) / 300, randn(16, 64, seed=1) * 300, randn(64, 8, seed=2) * 300
    assert errors(chained(a, b, c), chained, a, b, c) == []
    assert errors(chained(a, b, c), chained, a, b / 300, c)


def test_a_value_and_its_zero_point_may_both_flip():
    def asymmetric(x, scale, low):
        return ((x / scale).round() - (low / scale).round()).to(torch.int8)

    x, scale, low = torch.tensor([[7.5], [3.0], [-4.5]]).half()  # 2.5 and -1.5 steps
    allowed = [
        value
        for value in range(8)
        if not errors(torch.tensor([value], dtype=torch.int8), asymmetric, x, scale, low)
    ]
    assert allowed == [2, 3, 4, 5, 6]


def test_a_word_that_packs_a_nan_may_hold_anything():
    def pack(x):
        nibbles = x.round().clamp(0, 15).int()
        return nibbles[:, 0] | nibbles[:, 1] << 4

    x = torch.tensor([[math.nan, 3], [1, 2]])
    assert errors(torch.tensor([0x30, 0x21]).int(), pack, x) == []
    assert errors(torch.tensor([0x30, 0x22]).int(), pack, x)


@pytest.mark.parametrize("word", [torch.int8, torch.int32])
@pytest.mark.parametrize("zero_point", [0, 8])
def test_nibbles_summed_into_a_word_may_flip_together_and_across_its_sign(word, zero_point):
    def pack(values):
        count = 2 * word.itemsize
        nibbles = (values.clamp(-8, 7).int() + zero_point & 15).unflatten(-1, (-1, count))
        return (nibbles << 4 * torch.arange(count)).sum(-1).to(word)

    def reference(x):
        return pack((x.float() / (x.float().abs().amax(-1, True) / 7)).round())

    x = randn(256, 512).bfloat16()
    scaled = x * (7 / x.abs().amax(-1, True))
    assert errors(pack(scaled.round()), reference, x) == []
    assert errors(pack(scaled.floor()), reference, x)


def test_a_byte_that_wraps_is_wrong_though_its_rounding_is_in_doubt():
    def convert(x, scale):
        return (x / scale).round().clamp(-128, 127).to(torch.int8)

    x, scale = torch.tensor([[379.5], [3.0]]).half()  # 126.5 steps
    assert errors(torch.tensor([127], dtype=torch.int8), convert, x, scale) == []
    assert errors(torch.tensor([-128], dtype=torch.int8), convert, x, scale)


@pytest.mark.parametrize(
    "reference",
    [
        lambda y, gates: (y * gates[..., None]).sum(1),
        lambda y, gates: torch.einsum("tkh,tk->th", y, gates),
        lambda y, gates: (gates[:, None] @ y)[:, 0],
    ],
)
def test_a_short_sum_may_round_its_products_however_it_is_spelled(reference):
    y, gates = randn(64, 8, 256), randn(64, 8, seed=1).abs()
    combined = (y * gates[..., None]).float().sum(1)
    assert errors(combined.half(), reference, y, gates) == []
    assert errors((combined * 1.02).half(), reference, y, gates)


@pytest.mark.parametrize("mean", [0, 30])
@pytest.mark.parametrize("cast_first", [False, True])
def test_a_zero_point_may_be_scaled_before_it_is_subtracted(mean, cast_first):
    def reference(x, w, zero, scale):
        centred = w.to(x.dtype) - zero.to(x.dtype) if cast_first else (w - zero).to(x.dtype)
        return x @ (centred * scale).flatten(1).T

    x, scale = randn(8, 512) + mean, randn(256, 4, 1, seed=1).abs() / 100
    w, zero = ((randn(256, 4, n, seed=n) * 3 + 8).clamp(0, 15).to(torch.int8) for n in (128, 1))
    result = x.float() @ (w * scale - zero * scale).flatten(1).float().T
    assert errors(result.half(), reference, x, w, zero, scale) == []
    assert errors((result * 1.02).half(), reference, x, w, zero, scale)
