"""A new version of the modelled clock."""

import json
from dataclasses import replace

import pytest

from opharness import load_history
from opharness.report import write_report
from tests.history.nights import ADD, MODEL, Nightly, causes, statuses, timed

NEW = replace(MODEL, versions=(*MODEL.versions, ("model", "9")))
OLD_ONE = ["slower on an old model"]


@pytest.fixture
def nightly(reports):
    return Nightly(reports, MODEL)


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("gate", [True, False])
@pytest.mark.parametrize("commits", ["aaa", "abc", [None] * 3], ids=["one", "many", "no git"])
def test_it_starts_a_new_series_and_says_so(nightly, command, commits, gate, factor):
    nightly.night(commits[0], gate=gate)
    nightly.device = NEW
    verdict = nightly.night(commits[1], machine=factor, gate=gate)
    assert (verdict.tone, statuses(verdict), nightly.open()) == ("good", [], [])
    assert "new model (1 → 9), so a new series starts" in verdict.notes[0]
    status, output = command("compare", "previous", "latest")
    assert status == 0 and "model 9" in output and output.endswith("1 case in both\n")
    verdict = nightly.night(commits[2], 106, machine=factor, gate=gate)
    assert (statuses(verdict), verdict.notes, nightly.partner) == (["slower"], (), None)
    assert list(load_history(nightly.reports)["model"]) == ["1", "9", "9"]


@pytest.mark.parametrize("commits", ["abcd", [None] * 4], ids=["git", "no git"])
def test_what_was_open_is_listed_and_fails_nothing(nightly, command, commits):
    nightly.night(commits[0])
    assert nightly.night(commits[1], 120).exit_status == 1
    nightly.device = NEW
    verdict = nightly.night(commits[2], 120, machine=2)
    assert (verdict.exit_status, statuses(verdict), nightly.partner) == (0, OLD_ONE, commits[1])
    page = write_report(nightly.path, verdict).read_text()
    status, listing = command("regressions")
    for text in (page, (nightly.path / "summary.md").read_text(), listing):
        assert "+20.0%" in text and "on the old model 1" in text
    assert (status, json.loads(command("regressions", "--json")[1])[0]["old_model"]) == (0, "1")
    assert statuses(nightly.night(commits[3], 130, machine=2)) == ["slower", *OLD_ONE]
    assert command("accept", ADD, "--reason", "handles tails")[1].count("accepted") == 2
    assert nightly.open() == []


@pytest.mark.parametrize("at_once", [True, False])
def test_what_was_open_closes_when_it_is_mended(nightly, at_once):
    nightly.night("a")
    nightly.night("b", 120)
    nightly.device = NEW
    if not at_once:
        nightly.night("b", 120, machine=2)
    assert statuses(nightly.night("c", machine=2)) == ["faster"]
    assert statuses(nightly.night("d", machine=2)) == nightly.open() == []


def test_a_case_that_only_the_old_model_timed_fails_nothing(nightly):
    nightly.night("a")
    nightly.night("b", 120)
    verdict = nightly.run([timed(5, "other", device=NEW)], device=NEW, settings={"gate": True})
    assert (verdict.exit_status, statuses(verdict)) == (0, OLD_ONE)


@pytest.mark.parametrize("ungated_first", [True, False])
def test_a_slowdown_of_the_same_night_is_found_by_a_pair(nightly, command, ungated_first):
    nightly.night("a")
    nightly.night("b", 120)
    command("accept", ADD, "--reason", "handles tails")
    nightly.device = NEW
    if ungated_first:
        nightly.night("c", 132, machine=0.5, gate=False)
    assert (causes(nightly.night("c", 132, machine=0.5)), nightly.partner) == ((1, ["code"]), "b")
    (slowdown,) = nightly.night("d", 144, machine=0.5).slowdowns
    assert (round(slowdown.change, 3), slowdown.commits.range) == (0.2, "b..c")
    assert nightly.partner is None
    assert causes(nightly.night("e", 120, machine=0.5)) == (0, [])


@pytest.mark.parametrize("commit, cost, status", [("b", 100, 0), ("b", 110, 1), (None, 110, 0)])
def test_a_baseline_of_an_old_model_is_compared_by_a_pair_alone(nightly, commit, cost, status):
    nightly.night(commit and "a")
    nightly.device = NEW
    verdict = nightly.night(commit, cost, machine=2, baseline=nightly.path)
    assert (verdict.exit_status, len(verdict.slowdowns)) == (status, status)
    assert "Make a new baseline" in verdict.notes[0]


@pytest.mark.parametrize("metric, before, after", [("launches", 1, 2), ("least_host_us", 9, 999)])
@pytest.mark.parametrize("same_night", [True, False])
def test_the_other_metrics_go_on(nightly, metric, before, after, same_night):
    def night(commit, value):
        result = timed(100, device=nightly.device, **{"launches": 1, metric: value})
        return nightly.run([result], commit=commit, settings={"gate": True})

    for commit in "abc":
        night(commit, before)
    night("d", before if same_night else after)
    nightly.device = NEW
    (slowdown,) = night("e", after).slowdowns
    assert (slowdown.is_harmless, slowdown.changed) == (False, ())
