import math

import numpy as np
import pytest

from opharness.history.detection import pairs

LIMIT = math.log(1.05)


def night(rng, step, noise, cases=20):
    """Each case's reading, and how many pairs of processes they took in all."""
    ratios, readings = [[] for _ in range(cases)], {}
    for count in range(1, pairs.MOST + 1):
        going = [case for case in range(cases) if readings.get(case, "unclear") == "unclear"]
        for case in going:
            ratios[case].append(math.log1p(step) + noise(rng) - noise(rng))
        usual = pairs.usual_deviation(ratios)
        for case in going if count >= pairs.FEWEST else ():
            readings[case] = pairs.reading(*pairs.estimate(ratios[case], usual), count, LIMIT)
    return list(readings.values()), sum(map(len, ratios))


NOISES = {
    "calm": lambda rng: rng.normal(0, 0.002),
    "a card": lambda rng: rng.normal(0, 0.01),
    "two modes": lambda rng: rng.normal(0, 0.005) + 0.1 * (rng.random() < 0.5),
    "strays": lambda rng: rng.normal(0, 0.005) + rng.uniform(0.1, 1) * (rng.random() < 0.03),
}


@pytest.mark.parametrize("noise", NOISES)
def test_the_same_code_is_never_slower(noise):
    rng = np.random.default_rng(1)
    assert not any("slower" in night(rng, 0, NOISES[noise])[0] for _ in range(20))


@pytest.mark.parametrize("noise", ["calm", "a card", "strays"])
def test_a_step_of_the_threshold_is_found_and_half_of_it_is_not(noise):
    rng = np.random.default_rng(2)
    whole, half = (
        [one for _ in range(10) for one in night(rng, step, NOISES[noise])[0]]
        for step in (0.05, 0.025)
    )
    assert whole.count("slower") >= 0.95 * len(whole)
    assert half.count("slower") <= 0.01 * len(half)


def test_calm_unchanged_cases_take_the_fewest_processes():
    assert night(np.random.default_rng(3), 0, NOISES["calm"]) == (["same"] * 20, 20 * pairs.FEWEST)


def test_an_exact_clock_is_held_to_the_threshold_itself():
    readings = [pairs.reading(math.log(ratio), 0, 2, LIMIT) for ratio in (0.9, 1.049, 1.051)]
    assert readings == ["faster", "same", "slower"]
