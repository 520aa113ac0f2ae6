import math
import random

import pytest

from opharness.timing.statistics import ExactRule, NoisyRule, estimate, steady_part


def run(duration_us, budget_s=1.0):
    """Feeds the rule `duration_us(call number)`, on a clock that only the samples advance."""
    rule, elapsed_s = NoisyRule(budget_s, warm_up_s=0.01, least_s=0.025), 0.0
    for call in range(10**6):
        sample = duration_us(call)
        elapsed_s += sample / 1e6
        if result := rule.add(sample, elapsed_s):
            return result, elapsed_s
    raise AssertionError("the rule never stopped")


@pytest.mark.parametrize(
    ("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61), (1000, 469, 532)]
)
def test_the_interval_has_the_binomial_ranks(count, low, high):
    result = estimate(range(count, 0, -1))
    assert (result.low, result.high, result.samples) == (low, high, count)


def test_too_few_samples_for_an_interval_are_noisy_however_close():
    assert estimate([5.0] * 5).noisy
    assert not estimate([5.0] * 6).noisy


def test_a_steady_op_stops_long_before_the_budget():
    draw = random.Random(0)
    result, elapsed_s = run(lambda _: draw.gauss(1000, 5))
    assert result.median == pytest.approx(1000, rel=0.005)
    assert not result.noisy
    assert elapsed_s < 0.05


def test_the_interval_holds_the_true_median_despite_early_stopping():
    draw = random.Random(1)
    results = [run(lambda _: 1000 * draw.lognormvariate(0, 0.05))[0] for _ in range(300)]
    assert sum(result.low <= 1000 <= result.high for result in results) >= 0.92 * len(results)
    assert sum(abs(result.median - 1000) <= 10 for result in results) >= 0.95 * len(results)


def test_stray_samples_do_not_move_the_median():
    draw = random.Random(2)
    result, _ = run(lambda _: draw.gauss(500, 2) * (20 if draw.random() < 0.1 else 1))
    assert result.median == pytest.approx(500, rel=0.01)
    assert not result.noisy


@pytest.mark.parametrize(
    "duration_us",
    [
        lambda call: 200_000 if call == 0 else 1000,
        lambda call: 2000 if call < 14 else 1000,
        lambda call: 1000 + 1000 * math.exp(-call / 10),
        lambda call: 1000 + 1000 * math.exp(-call / 60),
    ],
    ids=["slow first call", "slow start", "quick ramp", "long ramp"],
)
def test_warm_up_lasts_until_the_time_is_steady(duration_us):
    result, _ = run(duration_us)
    assert result.median == pytest.approx(1000, rel=0.02)
    assert not result.noisy


def test_a_wild_op_ends_at_the_budget_and_is_noisy():
    draw = random.Random(3)
    result, elapsed_s = run(lambda _: draw.uniform(1000, 9000), budget_s=0.3)
    assert result.noisy
    assert 0.3 <= elapsed_s < 0.31


def test_an_op_that_never_settles_is_noisy():
    result, _ = run(lambda call: 1000 * 1.01**call, budget_s=0.3)
    assert result.noisy


def test_an_op_longer_than_the_budget_is_sampled_three_times():
    result, _ = run(lambda _: 5e6)
    assert (result.median, result.samples, result.noisy) == (5e6, 3, True)


def test_steady_samples_are_all_kept():
    draw = random.Random(4)
    samples = [draw.gauss(100, 1) for _ in range(200)]
    assert steady_part(samples) == samples


def test_a_modelled_time_needs_two_equal_samples():
    rule = ExactRule(1.0, first=9.0)
    assert rule.add(7.0, 0.0) is None
    result = rule.add(7.0, 0.0)
    assert (result.median, result.low, result.high, result.noisy) == (7.0, 7.0, 7.0, False)


def test_a_modelled_time_that_varies_gets_an_interval():
    rule = ExactRule(1.0, first=7.0)
    results = [rule.add(9.0 - call % 2 * 2, 0.0) for call in range(15)]
    assert not any(results[:-1])
    assert (results[-1].low, results[-1].high, results[-1].noisy) == (7.0, 9.0, True)
