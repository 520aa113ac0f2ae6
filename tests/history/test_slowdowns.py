import json
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from opharness.history import trends
from tests.history.nights import ADD, CARD, MODEL, WALL, Nights, checked, statuses, timed


def trend_of(verdict, place=0):
    return trends.trend(verdict.timeline, *verdict.series[place])


def noisy(count, level=100, noise=0.01, seed=5):
    return (level * np.random.default_rng(seed).lognormal(0, noise, count)).tolist()


@pytest.mark.parametrize(
    "device, slow", [(MODEL, 105.5), (CARD, 107), (WALL, 120)], ids=["model", "card", "wall"]
)
def test_a_slowdown_fails_at_once_and_until_it_is_fixed(reports, device, slow):
    nights = Nights(reports, device)
    nights.time(100)
    (slowdown,) = nights.time(slow).slowdowns
    assert nights.rounds >= 1
    assert slowdown.change == pytest.approx(slow / 100 - 1)
    assert (slowdown.since, slowdown.commits.range) == (date(2025, 3, 2), "000000000..000000001")
    for gap in (0, 0, 100):
        nights.past([slow] * gap)
        (still,) = nights.time(slow).slowdowns
        assert (still.since, nights.rounds) == (slowdown.since, 0)
    assert statuses(nights.time(100)) == ["faster"]
    assert statuses(nights.time(100)) == nights.open() == []


@pytest.mark.parametrize("device", [MODEL, CARD, WALL], ids=lambda device: device.clock)
def test_one_slow_process_is_no_slowdown(reports, device):
    nights = Nights(reports, device)
    nights.time(100)
    verdict = nights.run([timed(160, device=device)], lambda: [timed(100, device=device)])
    assert (statuses(verdict), nights.rounds, nights.open()) == ([], 1, [])


def test_a_suspect_that_cannot_be_measured_again_is_not_confirmed(nights):
    nights.time(100)
    again = [checked("big", "not_run", kind="benchmark", reason="no card is left")]
    verdict = nights.run([timed(160)], lambda: again, settings={"gate": True})
    assert (statuses(verdict), verdict.slowdowns) == (["noisy"], ())
    assert verdict.reasons == [
        f"{ADD} big looks slower, and could not be timed again: no card is left"
    ]


def test_twenty_gated_runs_on_a_noisy_wall_clock_raise_no_alarm(reports):
    rng = np.random.default_rng(11)
    nights = Nights(reports, WALL)

    def process():
        speed = rng.choice([0.9, 1.0, 1.1])
        return [timed(100 * speed * rng.lognormal(0, 0.02), str(n), device=WALL) for n in range(10)]

    for _ in range(20):
        assert nights.run(process(), process).slowdowns == ()
    assert nights.open() == []

    def slower():
        return [timed(1.5 * each.timing.time_us, each.case, device=WALL) for each in process()]

    verdict = nights.run(slower(), slower)
    assert len(verdict.slowdowns) == 10
    assert statuses(verdict) == ["slower"] and "10 cases" in verdict.lines()[1]


def under_load(rng, load, time_us, sensitive=True):
    """One process on a machine that runs `load` times slower than at its best."""
    load *= rng.lognormal(0, 0.04 if load > 1 else 0.005)
    return [timed(time_us * load**sensitive, device=WALL, control_us=8 * load)]


def test_a_machine_that_is_busy_for_many_runs_raises_no_alarm(reports):
    rng, nights = np.random.default_rng(2), Nights(reports, WALL)

    def night(load, time_us=100):
        return nights.run(under_load(rng, load, time_us), lambda: under_load(rng, load, time_us))

    for load in [1] * 6 + [1.7] * 10 + [1] * 2:
        assert {"slower", "faster"}.isdisjoint(statuses(night(load)))
        assert nights.open() == []
    assert night(1, 120).slowdowns


def test_a_busy_machine_is_no_excuse_for_an_op_that_load_does_not_touch(reports):
    rng, nights = np.random.default_rng(2), Nights(reports, WALL)
    nights.run(under_load(rng, 1, 100, False))
    slow = [under_load(rng, 1.7, 125, False) for _ in range(5)]
    assert nights.run(slow.pop(), slow.pop).slowdowns


def test_each_process_is_excused_by_its_own_control(reports):
    nights = Nights(reports, WALL)
    for _ in range(10):
        nights.record([timed(26, device=WALL, control_us=11)])
    seen = [(37, 20), (32, 18), (36, 20), (56, 11), (74, 36)]
    processes = [[timed(time, device=WALL, control_us=control)] for time, control in seen]
    assert nights.run(processes.pop(0), lambda: processes.pop(0)).slowdowns == ()


def test_a_night_that_did_not_settle_needs_a_wider_margin(reports):
    nights = Nights(reports, WALL)
    nights.past([100] * 5)
    assert statuses(nights.run([timed(140, device=WALL, noisy=True)])) == ["noisy"]
    assert statuses(nights.run([timed(300, device=WALL, noisy=True)])) == ["slower"]


def test_the_threshold_is_the_ops_own(reports):
    nights = Nights(reports, MODEL)
    nights.time(100)
    assert nights.time(104).slowdowns == ()
    assert nights.time(115, settings={"thresholds": {ADD: 0.2}}).slowdowns == ()
    assert nights.open() == []
    assert nights.time(115).slowdowns


def test_intervals_that_meet_are_no_slowdown(nights):
    nights.run([timed(100, width=0.15, noisy=True)])
    assert statuses(nights.run([timed(112, width=0.03, noisy=True)])) == ["noisy"]


def test_small_steps_add_up_on_the_modelled_clock(reports):
    nights = Nights(reports, MODEL)
    assert [bool(nights.time(t).slowdowns) for t in (100, 102, 104, 106)] == [0, 0, 0, 1]
    assert nights.open()[0].creep


def test_losing_a_gain_is_a_slowdown(reports):
    nights = Nights(reports, MODEL)
    assert [statuses(nights.time(t)) for t in (100, 80, 100)] == [[], ["faster"], ["slower"]]


def test_creep_is_found_and_can_be_accepted(nights, command):
    nights.past(noisy(80) * np.linspace(1, 1.12, 80))
    (slowdown,) = nights.time(112).slowdowns
    assert slowdown.creep and slowdown.change == pytest.approx(0.12, abs=0.02)
    assert command("accept", ADD, "--reason", "the tables grew")[0] == 0
    assert nights.time(112).slowdowns == ()


def test_accepting_sets_a_new_normal_that_outlives_the_index(nights, reports, command):
    nights.run([timed(100), timed(100, "small")])
    nights.run([timed(130), timed(130, "small")])
    status, output = command("accept", "add", "--case", "big", "--reason", "handles tails now")
    assert status == 0 and "+30.0%" in output
    (reports / "history.db").unlink()
    verdict = nights.run([timed(130), timed(130, "small")])
    assert [each.key.case for each in verdict.slowdowns] == ["small"]
    marks = [(mark.index, mark.kind, mark.text) for mark in trend_of(verdict, 1).marks]
    assert (1, "accepted", "handles tails now") in marks
    assert nights.time(160).slowdowns[0].before == pytest.approx(130)


@pytest.mark.parametrize(
    "words, expected",
    [
        (["npu::ad", "--reason", "x"], "Did you mean 'npu::add'?"),
        ([ADD, "--case", "bog", "--reason", "x"], "Did you mean 'big'?"),
        ([ADD, "--reason", "x"], "no open slowdown"),
        ([ADD, "--reason", " "], "reason is empty"),
    ],
)
def test_accept_refuses_clearly(nights, command, words, expected):
    nights.time(100)
    status, output = command("accept", *words)
    assert status == 2 and expected in output


def test_regressions_lists_what_is_open(nights, command):
    nights.time(100)
    assert command("regressions", "--json") == (0, "[]\n")
    nights.time(120, device=replace(CARD, versions=(("cann", "8.3"),)))
    status, output = command("regressions", "--json")
    expected = {"op": ADD, "case": "big", "device": CARD.name, "clock": "device"}
    assert status == 1
    assert (
        json.loads(output)[0].items() >= (expected | {"since": "2025-03-02", "change": 0.2}).items()
    )
    assert "cann 8.2 → 8.3" in command("regressions")[1]


def test_devices_clocks_and_caches_never_share_a_reference(nights):
    nights.time(100)
    for device in (
        replace(CARD, kind="sim"),
        replace(CARD, clock="wall"),
        replace(CARD, name="B3"),
    ):
        assert statuses(nights.run([timed(300, device=device)], device=device)) == []
    assert statuses(nights.run([timed(300, cache="warm")])) == []
    assert statuses(nights.run([timed(400, cache="warm")])) == ["slower"]


def test_a_wrong_result_earns_no_timing(nights):
    nights.time(100)
    assert len(nights.run([replace(timed(10), outcome="failed")]).series) == 0
    assert trend_of(nights.time(100)).time_us.tolist() == [100, 100]


def test_a_baseline_replaces_the_history(nights):
    fast, slow = nights.record([timed(100)]), nights.record([timed(130)])
    assert nights.time(130, baseline=slow).slowdowns == ()
    assert nights.time(130, baseline=fast).slowdowns[0].change == pytest.approx(0.3)
    other = nights.run([timed(130, device=MODEL)], device=MODEL, baseline=fast)
    assert "has nothing to compare" in other.doubts[0]


def test_moving_to_a_slower_card_is_no_regression(nights):
    for time_us in noisy(10):
        nights.record([timed(time_us, card="a:0")])
    for time_us in noisy(8, 115):
        assert statuses(nights.run([timed(time_us, card="a:1")])) == []
    assert nights.run([timed(130, card="a:1")]).slowdowns


def test_a_slowdown_shows_through_cards_that_differ(nights):
    rng = np.random.default_rng(3)
    speeds = np.linspace(0.92, 1.08, 8)

    def night(slower=1.0):
        return [
            timed(
                100 * speeds[card] * rng.lognormal(0, 0.005) * (slower if n == 0 else 1),
                op=f"npu::op{n}",
                card=f"a:{card}",
            )
            for n, card in enumerate(rng.integers(8, size=8))
        ]

    for _ in range(15):
        assert nights.run(night()).slowdowns == ()
    (slowdown,) = nights.run(night(1.1)).slowdowns
    assert (slowdown.key.op, slowdown.change) == ("npu::op0", pytest.approx(0.1, abs=0.02))


def test_throwaway_hosts_do_not_hide_a_slowdown(nights):
    for number, time_us in enumerate(noisy(30) + noisy(6, 112)):
        nights.record([timed(time_us, card=f"runner{number}:0")])
    assert nights.open()[0].change == pytest.approx(0.12, abs=0.02)


def test_trends_put_the_changed_series_first_with_their_marks(nights):
    for _ in range(3):
        nights.run([timed(100, "a"), timed(100, "b")])
    upgraded = replace(CARD, versions=(("cann", "8.3"),))
    trend = trend_of(nights.run([timed(100, "a"), timed(150, "b")], device=upgraded))
    assert (trend.key.case, trend.status) == ("b", "slower")
    assert [(one.start, round(np.exp(one.level))) for one in trend.segments] == [(0, 100), (3, 150)]
    assert [(mark.index, mark.kind) for mark in trend.marks] == [(3, "cann"), (3, "commit")]
    assert (trend.low_us < trend.time_us).all()


def test_compare(nights, command):
    nights.record(
        [timed(100), timed(100, "b"), timed(100, "c", width=0.2), checked("x"), checked("y")]
    )
    nights.record([timed(120), timed(101, "b"), timed(110, "c"), checked("x", "failed")])
    status, output = command("compare", "previous", "latest")
    assert status == 0 and "+20.0%  slower" in output
    assert "4 cases in both, 1 slower, 1 unclear, 1 newly failing, 1 only in A" in output
    nights.record([timed(500, device=MODEL)], device=MODEL)
    assert "slower" not in command("compare", "previous", nights.path)[1]


def test_a_table_keeps_names_whole_and_lined_up(nights, command):
    long = "[bold]:smile: " + "x" * 300
    for time_us in (100, 120):
        nights.record([timed(time_us, case) for case in (long, "加法")])
    first, second = (
        line for line in command("compare", "previous", "latest")[1].splitlines() if "µs" in line
    )
    assert long in first
    assert first.index("100 µs") == second.index("100 µs") + 2  # each of 加法 takes two columns
