"""Both sides of each size at which the comparator changes how it works."""

import math
import os

import pytest
import torch
from torch.nn import functional as F

from opharness.compare import bias, from_reference, scan
from opharness.compare.rounding import fused, shadows, softmax, sums
from opharness.compare.standards import auto
from opharness.errors import UserError
from tests.compare.judging import errors, expected_of, judge, randn


def two_products(a, b):
    return a * b - a * a


def passes_until_spoiled(actual, reference, *inputs):
    assert 0.5 <= judge(actual, reference, *inputs).allowance_used <= 1  # so it needs the spread
    actual.view(-1)[-1] += 5
    (finding,) = errors(actual, reference, *inputs)
    assert finding.message.startswith("is wrong in 1 of")


LENGTHS = {scan.CHUNK, scan.MOST_KEPT, shadows.BLOCK, auto.SAMPLE, bias.SAMPLE}


@pytest.mark.parametrize("length", sorted({n + more for n in LENGTHS for more in (0, 1)}))
def test_elementwise_steps(length):
    a, b = randn(length), randn(length, seed=1)
    passes_until_spoiled(two_products(a, b), two_products, a, b)
    assert errors(two_products(a, b) * 1.02, two_products, a, b)


def test_the_allowance_does_not_shrink_past_33_million_elements():
    a, b = (randn(4096, seed=seed).repeat((1 << 13) + 1) for seed in range(2))
    small = judge(two_products(a, b)[:4096], two_products, a[:4096], b[:4096])
    large = judge(two_products(a, b), two_products, a, b)
    assert large.findings == ()
    assert large.allowance_used == pytest.approx(small.allowance_used, rel=0.05)


@pytest.mark.parametrize("more", [0, 1])
def test_rows_of_a_matmul(more):
    def dequantising(x, weight):
        return x @ (weight * 0.3)

    x, weight = randn(sums._PRODUCT_BLOCK // 256 + more, 256), randn(256, 16, seed=1)
    passes_until_spoiled(dequantising(x, weight), dequantising, x, weight)


@pytest.mark.parametrize("more", [0, 1])
def test_scores_of_fused_attention(more):
    keys = 4096
    q = randn(1, 1, fused._SCORES // keys + more, 16)
    k, v = randn(1, 1, keys, 16, seed=1), randn(1, 1, keys, 16, seed=2)
    actual = (q.float() @ k.float().mT / 4).softmax(-1).half().float() @ v.float()
    passes_until_spoiled(actual.half(), F.scaled_dot_product_attention, q, k, v)


@pytest.mark.parametrize("more", [0, 1])
def test_a_chain_of_steps(more):
    def chain(x):
        for _ in range(shadows.MOST_DEPTH + more):
            x = x * 1.0123
        return x

    x = randn(2000)
    passes_until_spoiled(chain(x), chain, x)


@pytest.mark.parametrize("more", [0, 1])
def test_only_a_short_row_of_nan_scores_may_give_zeros(more):
    x = torch.full((1, softmax.SHORT_ROW + more), math.nan).half()
    assert bool(errors(torch.zeros_like(x), lambda x: x.softmax(-1), x)) == bool(more)


@pytest.mark.parametrize("more", [0, 1])
def test_one_sided_rounding_needs_enough_values(more):
    x = torch.arange(bias.FEWEST + 1 + more) + 0.75  # both ends are left out, as if clamped
    rounding = lambda x: x.round().int()  # noqa: E731
    assert bool(errors(x.int(), rounding, x, rtol=0, atol=1)) == bool(more)


def test_a_reference_too_large_for_the_machine_is_refused_before_it_runs():
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    fits, too_many = (torch.zeros(()).expand(memory // 16 + more) for more in (0, 1))
    from_reference._check_room(from_reference.Reference(torch.clone, {"input": fits}))
    with pytest.raises(UserError, match=r"needs about \d+ GiB in float64"):
        expected_of(torch.clone, too_many)
