"""What a slowdown is put down to, with pairs and without."""

import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from opharness.history import judge
from opharness.history.store.files import append_lines
from opharness.history.store.records import REMEASUREMENTS, to_record
from opharness.report import write_report
from opharness.results import Pair
from tests.history.nights import (
    ADD,
    CARD,
    MODEL,
    WALL,
    Nightly,
    Nights,
    causes,
    checked,
    statuses,
    timed,
)

GATE = {"gate": True}


@pytest.fixture(params=[CARD, WALL], ids=["card", "wall"])
def nightly(reports, request):
    return Nightly(reports, request.param)


def test_a_slow_machine_is_named_and_passes(nightly, command):
    nightly.night("a")
    assert (causes(nightly.night("a", machine=1.5)), nightly.partner) == ((0, ["machine"]), None)
    verdict = nightly.night("b", machine=1.5)
    assert (causes(verdict), nightly.partner) == ((0, ["machine"]), "a")
    assert (verdict.headline, verdict.tone) == ("1 op: 1 on a slow machine", "good")
    status, output = command("regressions", "--json")
    assert (status, json.loads(output)[0]["cause"]) == (0, "machine")


def test_a_fast_night_hides_no_slowdown(nightly, command):
    nightly.night("a")
    verdict = nightly.night("b", 106, machine=0.8, parent="a", subject="Unroll <less>")
    assert causes(verdict) == (1, ["code"])
    (record,) = json.loads(command("regressions", "--json")[1])
    assert (record["change"], record["commit"], record["pair"]["commit"]) == (0.06, "b", "a")
    page = write_report(nightly.path, verdict).read_text()
    for text in (page, (nightly.path / "summary.md").read_text()):
        assert all(one in text for one in ("timed in turns", "+6.0%", "Unroll &lt;less&gt;"))


def test_small_steps_add_up(nightly):
    verdicts = [nightly.night(*one) for one in (("a", 100), ("b", 102), ("c", 104), ("d", 106))]
    assert [one.exit_status for one in verdicts] == [0, 0, 0, 1]
    (slowdown,) = verdicts[-1].slowdowns
    assert (slowdown.creep, slowdown.commits.range) == (True, "a..d")


def test_a_slowdown_stays_open_and_keeps_its_commits_until_it_is_mended(nightly):
    for commit, cost in (("a", 100), ("b", 100), ("c", 108)):
        nightly.night(commit, cost)
    for commit, gate in (("d", True), ("d", False), ("e", False), ("f", True)):
        (slowdown,) = nightly.night(commit, 108, gate=gate).slowdowns
        assert (slowdown.cause, slowdown.commits.range) == ("code", "b..c")
    assert statuses(nightly.night("g")) == ["faster"]
    assert statuses(nightly.night("h")) == nightly.open() == []


def test_a_gain_and_an_acceptance_each_move_the_reference(nightly, command):
    nightly.night("a")
    assert statuses(nightly.night("b", 80)) == ["faster"]
    assert (causes(nightly.night("c", 90)), nightly.partner) == ((1, ["code"]), "b")
    assert command("accept", ADD, "--reason", "handles tails")[0] == 0
    assert nightly.open() == []
    assert (causes(nightly.night("d", 92)), nightly.partner) == ((0, []), "c")
    assert causes(nightly.night("e", 96)) == (1, ["code"])


def test_a_fast_machine_does_not_move_the_reference(nightly):
    nightly.night("a")
    for number in range(12):
        nightly.night(f"b{number}", 103, machine=0.7)
    assert (causes(nightly.night("c", 106)), nightly.partner) == ((1, ["code"]), "a")


@pytest.mark.parametrize(
    "name, status", [("cann", 1), ("driver", 1), ("torch_npu", 1), ("torch", 0)]
)
def test_the_machine_fails_the_gate_only_after_an_upgrade(reports, command, name, status):
    nightly = Nightly(reports, replace(CARD, versions=((name, "1"),)))
    for commit, machine in (("a", 1), ("a", 1.1), ("b", 1.1)):
        assert nightly.night(commit, machine=machine).exit_status == 0
    nightly.device = replace(CARD, versions=((name, "2"),))
    verdict = nightly.night("c", machine=1.5)
    assert causes(verdict) == (status, ["machine"])
    assert f"{name} 1 → 2" in "".join(verdict.reasons or verdict.lines())
    assert command("accept", "--cause", "machine", "--reason", "known")[0] == 0
    assert causes(nightly.night("d", machine=1.5)) == (0, [])


def test_a_commit_that_does_not_build_is_told_of_and_in_time_given_up(nightly):
    nightly.night("a")
    nightly.broken = {"a"}
    for commit in "bcd":
        verdict = nightly.night(commit)
        assert (nightly.partner, verdict.exit_status) == ("a", 0)
        assert "history alone" in verdict.doubts[0] and "does not build" in verdict.doubts[0]
    nightly.night("e")
    assert nightly.partner == "b"
    nightly.broken = {"a", "b"}
    assert causes(nightly.night("f", 150)) == (1, ["unknown"])


@pytest.mark.parametrize("change, tone", [(0.1, "good"), (0.35, "warn")])
def test_a_noisy_pair_passes_with_a_doubt_if_it_leans_to_slower(nights, change, tone):
    def pair(commit, _):
        return Pair(commit, "", 24, change, 0.09, {"time": 100 / math.exp(change)}, {"time": 100})

    nights.time(100)
    verdict = nights.run([timed(100)], pair=pair, settings=GATE)
    assert (verdict.exit_status, verdict.tone, statuses(verdict)) == (0, tone, ["noisy"])


def test_giving_up_on_a_commit_closes_no_slowdown(nightly):
    nightly.night("a")
    nightly.night("b", 120, machine=0.8)
    nightly.broken = {"a"}
    for commit in "cdefg":
        assert causes(nightly.night(commit, 120, machine=0.8)) == (1, ["code"])


def test_the_old_commit_is_not_slower_than_itself(nightly):
    nightly.night("a")
    nightly.night("b", 120)
    assert causes(nightly.night("a", machine=1.5)) == (0, ["machine"])


def test_an_edit_that_was_not_seen_to_be_used_is_not_taken_for_the_machine(nights):
    def pair(commit, _):
        return Pair(commit, "", 6, math.log(2), 0.002, {"time": 100}, {"time": 200})

    nights.time(100, commit="a")
    edited = replace(timed(200), uncommitted=False)
    (slowdown,) = nights.run([edited], pair=pair, commit="a", dirty=True).slowdowns
    assert (slowdown.cause, slowdown.commits.text) == ("code", "uncommitted changes")


@pytest.mark.parametrize(
    "damage",
    [{"change": "x"}, {"change": math.nan}, {"error": -1}, {"old": {}}, {"processes": 0}],
    ids=str,
)
def test_a_damaged_pair_is_no_pass(nights, damage):
    pair = asdict(Pair("a", "", 6, 0.1, 0.002, {"time": 90}, {"time": 100})) | damage
    path = nights.record([timed(100)], settings=GATE)
    line = to_record(replace(timed(1), timing=None)) | {"pair": pair}
    (path / REMEASUREMENTS).write_text(json.dumps(line) + "\n")
    assert "1 line cannot be read" in judge(nights.reports, path).reasons[0]


def test_a_commit_that_has_the_slowdown_itself_clears_no_code(nightly):
    for commit, cost in (("a", 100), ("b", 100), ("c", 150)):
        nightly.night(commit, cost, gate=False)
    path = nightly.record([timed(150, device=nightly.device)], commit="d", settings=GATE)
    pair = Pair("c", "", 6, 0, 0.002, {"time": 150}, {"time": 150})
    line = to_record(replace(timed(1, device=nightly.device), timing=None, pair=pair))
    append_lines(path / REMEASUREMENTS, [line])
    assert causes(judge(nightly.reports, path)) == (1, ["unknown"])


def test_code_that_git_does_not_hold_is_never_taken_for_the_machine(nightly):
    nightly.night("a", outside="wheel 1")
    assert causes(nightly.night("a", machine=1.5, outside="wheel 1")) == (0, ["machine"])
    nightly.night("a", outside="wheel 1")
    assert (causes(nightly.night("b", 200, outside="wheel 2")), nightly.partner) == (
        (1, ["unknown"]),
        None,
    )


@pytest.mark.parametrize("device", [MODEL, CARD], ids=["model", "card"])
@pytest.mark.parametrize("first", [True, False], ids=["first", "later"])
@pytest.mark.parametrize(
    "experiment",
    [{"dirty": True}, {"against": "a"}, {"more": [checked("x", "failed")]}],
    ids=["uncommitted", "against", "wrong"],
)
def test_an_experiment_sets_no_reference(reports, device, first, experiment):
    nightly = Nightly(reports, device)
    nightly.costs["a"] = 100
    if not first:
        nightly.night("a")
    for _ in range(2):
        nightly.night("a" if "dirty" in experiment else "b", 50, **experiment)
    assert nightly.night("a", more=[checked("x")]).slowdowns == ()
    assert nightly.open() == []
    assert nightly.night("a", 120, dirty=True).slowdowns


def test_an_edit_that_is_not_tested_makes_no_experiment(reports):
    nights = Nights(reports, MODEL)
    nights.time(100)
    nights.run([replace(timed(50, device=MODEL), uncommitted=False)], dirty=True)
    assert nights.time(100).slowdowns


def test_an_edit_with_no_history_is_paired_with_its_commit(nightly):
    nightly.costs["a"] = 100
    verdict = nightly.night("a", 110, dirty=True)
    assert (causes(verdict), verdict.slowdowns[0].commits.text) == (
        (1, ["code"]),
        "uncommitted changes",
    )


def test_a_pull_request_can_accept_its_slowdown_and_no_more(nightly, command):
    nightly.costs["main"] = 100
    assert causes(nightly.night("b", 120, against="main")) == (1, ["code"])
    assert command("accept", ADD, "--reason", "handles tails")[0] == 0
    assert causes(nightly.night("c", 121, machine=2, against="main")) == (0, [])
    assert causes(nightly.night("d", 130, against="main")) == (1, ["code"])


def test_a_baseline_is_still_paired_once_a_slowdown_is_accepted(nightly, command):
    nightly.night("a")
    held = {"baseline": nightly.path}
    assert causes(nightly.night("b", 120, machine=0.6, **held)) == (1, ["code"])
    assert command("accept", ADD, "--reason", "handles tails")[0] == 0
    assert causes(nightly.night("b", 120, **held)) == (0, [])
    assert causes(nightly.night("c", 120, machine=1.5, **held)) == (0, ["machine"])
    assert causes(nightly.night("d", 130, machine=0.6, **held)) == (1, ["code"])


def crowd(nights, rng, shift, lone=1.0):
    """Twelve ops, of which the last two do not feel the machine."""
    factors = [1 + shift * (1 + number / 10) for number in range(10)] + [1, lone]
    results = [
        timed(100 * factor * rng.lognormal(0, 0.003), op=f"npu::op{number}")
        for number, factor in enumerate(factors)
    ]
    return nights.run(results, settings=GATE)


def test_ops_that_slow_together_are_one_event_and_a_lone_step_stays_apart(nights, command):
    rng = np.random.default_rng(4)
    for shift in (0, 0, 0, 0, 0.2, 0, 0, 0, 0):
        crowd(nights, rng, shift)
    verdict = crowd(nights, rng, 0.2, lone=1.15)
    assert sorted(causes(verdict)[1]) == ["shared"] * 10 + ["unknown"]
    assert [(op, change.status) for op, change in verdict.rows] == [
        ("npu::op11", "slower"),
        ("10 ops", "slower together"),
    ]
    assert command("regressions")[1].count("One event") == 1
    assert command("accept", "--cause=shared", "--reason", "a new host")[0] == 0
    assert [one.key.op for one in nights.open()] == ["npu::op11"]
