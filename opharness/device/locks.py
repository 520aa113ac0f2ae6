"""Shares a machine's cards among workers and runs. The kernel frees a killed holder's locks.

These are flocks, not filelock's, because checking shares a card and only timing has it alone.
"""

import contextlib
import fcntl
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from opharness.device import lock_holders, time_limits
from opharness.device.cards import Card
from opharness.device.faults import NoCard
from opharness.errors import UserError

Say = Callable[[str], object]

_QUIET_S = 3.0  # runs wait this long for each other's timings all night
_BETWEEN_NOTICES_S = 60.0
_PAUSE_S = 0.002  # the same for all who wait, so that each has the same chance


class CardLocks:
    def __init__(self, kind: str, say: Say = print) -> None:
        # Not TMPDIR, which a scheduler sets for each job.
        self._folder = Path(os.environ.get("OPHARNESS_LOCKS") or "/tmp/opharness-locks")
        self._kind, self._say = kind, say
        self._limit_s = time_limits.wait_limit_s()
        self._quiet_until = 0.0
        self._given_up: dict[Card, str] = {}
        self._files: dict[str, int] = {}
        self._seat: int | None = None

    def claim(self, cards: Sequence[Card]) -> Card:
        """Takes a seat at the card that has the fewest of our processes."""
        if self._seat is not None:
            fcntl.flock(self._seat, fcntl.LOCK_UN)
        seats = ((card, seat) for seat in itertools.count() for card in cards)
        while True:
            card, seat = next(seats)
            self._seat = self._file(card, f"seat{seat}")
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._seat, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return card

    @contextlib.contextmanager
    def using(self, *cards: Card, alone: bool = False) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            for card in sorted(cards, key=lambda card: card.physical):  # one order, no deadlock
                door, use = self._file(card, "door"), self._file(card, "use")
                pauses = self._pauses(card)
                # Whoever waits holds the door, so a stream of sharers cannot starve a timing.
                _lock(door, fcntl.LOCK_EX, pauses)
                try:
                    _lock(use, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, pauses)
                finally:
                    fcntl.flock(door, fcntl.LOCK_UN)
                held.callback(fcntl.flock, use, fcntl.LOCK_UN)
                self._given_up.pop(card, None)
                lock_holders.sign(use)
            yield

    def close(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])

    def _pauses(self, card: Card) -> Iterator[float]:
        """Between tries for a card. A wait that has ended in vain is not made for every case."""
        began = time.monotonic()
        notice_at = max(began + min(_QUIET_S, self._limit_s / 2), self._quiet_until)
        while card not in self._given_up:
            now = time.monotonic()
            if now - began >= self._limit_s:
                self._given_up[card] = (
                    f"Gave up waiting for card {card.physical} after {self._limit_s:g} s. It is "
                    f"held by {self._holders(card)}. End that, or raise OPHARNESS_CARD_WAIT."
                )
            elif now >= notice_at:
                notice_at, self._quiet_until = math.inf, now + _BETWEEN_NOTICES_S
                self._say(
                    f"Waiting for card {card.physical}, for at most {self._limit_s:g} s. "
                    f"It is held by {self._holders(card)}."
                )
            yield _PAUSE_S
        raise NoCard(self._given_up[card])

    def _holders(self, card: Card) -> str:
        use = self._file(card, "use")
        try:
            fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return lock_holders.holders(use)
        fcntl.flock(use, fcntl.LOCK_UN)
        return lock_holders.holders(self._file(card, "door"))  # one that was stopped as it waited

    def _file(self, card: Card, role: str) -> int:
        name = f"{self._kind}-{card.physical}.{role}"
        if name not in self._files:
            try:
                self._files[name] = self._open(self._folder / name)
            except OSError as error:
                raise UserError(
                    f"Cannot lock the cards in {self._folder}: {error}. Set OPHARNESS_LOCKS to a "
                    "folder that everyone who runs opharness on this machine can write to."
                ) from None
        return self._files[name]

    def _open(self, path: Path) -> int:
        with contextlib.suppress(FileExistsError):
            self._folder.mkdir(parents=True)
            self._folder.chmod(0o1777)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        except FileExistsError:  # O_CREAT on another user's file is refused in a sticky folder
            access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
            return os.open(path, access | os.O_NOFOLLOW)
        os.fchmod(descriptor, 0o666)
        return descriptor


def _lock(file: int, how: int, pauses: Iterator[float]) -> None:
    """flock has no timeout of its own."""
    while True:
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(file, how | fcntl.LOCK_NB)
        time.sleep(next(pauses))
