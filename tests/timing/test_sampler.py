from contextlib import nullcontext

import pytest

from opharness.timing import sampler
from opharness.timing.conditions import Scratch
from opharness.timing.workload import Workload
from tests.timing.card import Card


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setattr(sampler, "perf_counter", card.seconds)
    monkeypatch.setattr(Scratch, "copy", lambda _: card.evict())
    monkeypatch.setattr(Scratch, "flush", lambda _: card.evict())
    return card


def time(card, op, cache=None):
    return sampler.Sampler(card, Workload(lambda _: nullcontext(op), {}), cache).measure(1.0)


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize(
    ("device_us", "host_us", "launch_bound"),
    [(4, 60, True), (10, 3000, True), (10, 90_000, True), (500, 20, False), (20_000, 20, False)],
)
def test_host_time_stays_out_of_device_time(card, cache, device_us, host_us, launch_bound):
    timing = time(card, lambda: card.queue(device_us, host_us), cache)
    assert timing.time_us == pytest.approx(device_us)
    assert (timing.host_us, timing.least_host_us, timing.syncs) == pytest.approx(
        (host_us, host_us, 0)
    )
    assert (timing.launch_bound, timing.escapes_stream) == (launch_bound, False)


def test_the_lead_grows_when_the_host_slows_down(card):
    calls = iter(range(10**6))
    timing = time(card, lambda: card.queue(10, 20 if next(calls) < 5 else 4000))
    assert timing.time_us == pytest.approx(10)
    assert not timing.noisy


@pytest.mark.parametrize(("cache", "expected"), [(None, 100), ("cold", 100), ("warm", 30)])
def test_the_cache_is_as_asked_and_is_recorded(card, cache, expected):
    def op():
        card.queue(30 if card.cached else 100, host_us=20)
        card.cached = True

    timing = time(card, op, cache)
    assert (timing.time_us, timing.cache) == (pytest.approx(expected), cache or "cold")


def test_an_op_that_waits_for_the_device_is_still_timed_and_is_launch_bound(card):
    def op():
        card.queue(1000)
        card.synchronize()

    timing = time(card, op)
    assert timing.time_us == pytest.approx(1000, rel=0.02)
    assert timing.launch_bound
    assert (timing.syncs, timing.least_host_us) == (1, None)


def test_work_on_another_stream_is_flagged_and_counted(card):
    timing = time(card, lambda: card.queue(2000, stream="other"))
    assert timing.escapes_stream
    assert timing.time_us == pytest.approx(2000, rel=0.02)


def test_another_stream_that_is_waited_for_is_no_escape(card):
    def op():
        card.free_at["other"] = card.free_at["timed"]
        card.free_at["timed"] = card.queue(2000, stream="other")

    timing = time(card, op)
    assert not timing.escapes_stream
    assert timing.time_us == pytest.approx(2000)
