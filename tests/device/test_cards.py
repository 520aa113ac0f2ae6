import fcntl
import os
import re
import socket
import threading

import pytest

from opharness.device import lock_holders
from opharness.device.cards import Card, visible_cards
from opharness.device.locks import CardLocks
from opharness.errors import UserError
from opharness.machine.target import Target

CARDS = [Card(0, "4"), Card(1, "5")]


@pytest.fixture
def nodes(tmp_path):
    for name in ("davinci4", "davinci10", "davinci5", "davinci_manager"):
        (tmp_path / name).touch()
    return tmp_path


@pytest.fixture
def locks(tmp_path, monkeypatch):
    monkeypatch.setenv("OPHARNESS_LOCKS", str(tmp_path))
    made = [CardLocks("npu") for _ in range(3)]
    yield made
    for one in made:
        one.close()


@pytest.mark.parametrize(
    ("visible", "physical"),
    [(None, ["4", "5", "10"]), ("1,2", ["5", "10"]), ("0, 1", ["4"]), ("1,9,2", ["5"])],
)
def test_visible_cards_follow_canns_reading(nodes, monkeypatch, visible, physical):
    if visible:
        monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", visible)

    assert visible_cards(Target("npu"), nodes) == tuple(Card(*one) for one in enumerate(physical))


@pytest.mark.parametrize("visible", ["", "2,1", "1,1", "x"])
def test_a_list_that_leaves_no_card_is_refused(nodes, monkeypatch, visible):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", visible)

    with pytest.raises(UserError, match="leaves no card"):
        visible_cards(Target("npu"), nodes)


def test_runs_spread_over_the_cards_and_a_freed_one_is_taken_again(locks):
    assert [one.claim(CARDS) for one in locks[:2]] == CARDS
    locks[1].close()

    assert locks[2].claim(CARDS) == CARDS[1]


def test_checks_share_a_card_and_a_timing_has_it_alone(locks, tmp_path):
    order = []

    def time_it():
        with locks[2].using(CARDS[0], alone=True), (tmp_path / "npu-4.use").open() as other:
            try:
                fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                order.append("timed alone")

    timing = threading.Thread(target=time_it)
    with locks[0].using(CARDS[0]), locks[1].using(CARDS[0]):
        timing.start()
        timing.join(0.2)
        order.append("checked")
    timing.join()

    assert order == ["checked", "timed alone"]


def test_a_wait_names_the_holder_and_ends_once_for_all_cases(locks, monkeypatch):
    monkeypatch.setenv("OPHARNESS_CARD_WAIT", "1")
    said = []
    waiter = CardLocks("npu", said.append)
    holder = rf"held by pid {os.getpid()} of user \S+ \(`.*py.*`\), since \d{{4}}-\d\d-\d\d \d\d:"

    with locks[0].using(CARDS[0], alone=True):
        for _ in range(2):
            with pytest.raises(UserError, match=f"card 4 .*{holder}"), waiter.using(CARDS[0]):
                pass
    with waiter.using(CARDS[0]):  # now that it is free
        pass
    waiter.close()

    assert len(said) == 1 and re.search(f"Waiting for card 4.*{holder}", said[0])


def test_a_holder_in_another_container_is_named_by_its_note(locks, tmp_path, monkeypatch):
    monkeypatch.setattr(lock_holders, "_pids", lambda _: [])

    with locks[0].using(CARDS[0]), (tmp_path / "npu-4.use").open() as lock:
        text = lock_holders.holders(lock.fileno())

    assert f"pid {os.getpid()} of user" in text and f"on {socket.gethostname()} took it" in text
