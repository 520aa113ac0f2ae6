"""What a busy machine leaves unproved is skipped, and says that this was chance."""

import pytest

from opharness.results import Cause

NEVER_HOLDS = """
from opharness.checks.streams.backlog import Backlog
from opharness.checks.streams import backlog

backlog._MOST_COPIES = 0
Backlog.busy = False
"""


def by_chance(result):
    marks = [(one.check, one.severity, one.cause) for one in result.findings]
    return result.outcome == "skipped" and marks == [("vacuous", "warning", Cause.BY_CHANCE)]


@pytest.fixture
def supervisor(project):
    supervisor = project.supervisor
    loads = list(supervisor.loads)
    yield supervisor
    supervisor.loads = loads
    supervisor.seat.set_aside.clear()
    supervisor.replace()


@pytest.mark.parametrize("check", ["asynchrony", "second_card"])
def test_an_op_that_waits_for_its_stream_passes(bench, check):
    assert bench.run(bench.suite("waits"), check).outcome == "passed"


@pytest.mark.parametrize("check", ["asynchrony", "second_card"])
def test_a_backlog_that_never_holds_is_no_pass(bench, supervisor, check):
    (bench.project.root / "never_holds.py").write_text(NEVER_HOLDS)
    supervisor.load(["never_holds"])

    assert by_chance(bench.run(bench.suite("sound"), check))


def test_an_op_that_is_slow_on_the_host_is_not_taken_for_one_that_waits(bench):
    result = bench.run(bench.suite("slow_and_out_of_turn"), "asynchrony")

    assert [one.cause for one in result.errors] == ["runs out of stream order"]


def test_a_second_card_that_was_set_aside_loses_no_coverage(bench, supervisor):
    seat = supervisor.seat
    seat.set_aside |= {card: "dead" for card in seat.cards if card != seat.card}

    assert by_chance(bench.run(bench.suite("sound"), "second_card"))


def test_a_probe_is_unsupported_only_if_it_finds_no_room_on_an_empty_card(bench, supervisor):
    assert bench.run(bench.suite("greedy"), "leaks", probe=True).outcome == "unsupported"
    assert by_chance(bench.run(bench.suite("crowded_out"), "leaks", probe=True))
