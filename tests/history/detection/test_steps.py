"""From times alone. benchmarks/detectors.py holds the full comparison."""

import numpy as np
import pytest

from opharness.history.detection.policy import assess
from opharness.history.detection.series import Series
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import POINT


def rise(logs):
    points = np.zeros(len(logs), POINT)
    points["time_us"] = 100 * np.exp(logs)
    points["low_us"] = points["high_us"] = points["control"] = np.nan
    key = SeriesKey("op", "case", "card", "device")
    return assess(Series(key, points, np.arange(len(logs)), np.zeros(len(logs)), (), 0.05)).rise


def batch(kind, count=600, nights=60):
    rng = np.random.default_rng(404)
    logs = rng.normal(size=(count, nights)) * rng.uniform(0.01, 0.03, (count, 1))
    if kind == "drifting":
        for night in range(1, nights):
            logs[:, night] = 0.3 * logs[:, night - 1] + 0.954 * logs[:, night]
    if kind == "two modes":
        logs += 0.07 * (rng.random(logs.shape) < 0.3)
    return logs + (rng.random(logs.shape) < 0.03) * rng.uniform(-0.1, 0.4, logs.shape)


@pytest.mark.parametrize("kind", ["steady", "drifting", "two modes"])
def test_false_alarms_are_rare(kind):
    assert np.mean([rise(logs) is not None for logs in batch(kind)]) <= 0.02


@pytest.mark.parametrize("step, share", [(0.05, 0.8), (0.1, 0.98)])
def test_steps_are_found_within_five_nights(step, share):
    series = batch("steady")
    series[:, -5:] += np.log1p(step)
    assert np.mean([rise(logs) is not None for logs in series]) >= share


def test_an_old_step_stays_open_with_its_night_and_size():
    for logs in batch("steady", 30, 365):
        logs[40:] += 0.15
        found = rise(logs)
        assert abs(found.since - 40) <= 3 and not found.creep
        assert found.after - found.before == pytest.approx(0.15, abs=0.04)


def test_a_reverted_step_is_closed():
    series = batch("steady", 100)
    series[:, 30:50] += 0.2
    assert sum(rise(logs) is not None for logs in series) <= 2


@pytest.mark.parametrize("nights", range(1, 12))
def test_short_and_flat_series(nights):
    assert rise(np.zeros(nights)) is None
    assert rise(np.append(np.zeros(nights), 0.5)) is None  # one stray night
    if nights >= 5:
        assert rise(np.append(np.zeros(nights), [0.2] * 5)).since == nights
