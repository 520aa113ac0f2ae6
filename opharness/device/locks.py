"""Shares a machine's cards among workers and runs. The kernel frees a killed holder's locks.

These are flocks, not filelock's, because checking shares a card and only timing has it alone.
"""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from opharness.device.cards import Card
from opharness.errors import UserError


class CardLocks:
    def __init__(self, kind: str) -> None:
        # Not TMPDIR, which a scheduler sets for each job.
        self._folder = Path(os.environ.get("OPHARNESS_LOCKS") or "/tmp/opharness-locks")
        self._kind = kind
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
                # Whoever waits holds the door, so a stream of sharers cannot starve a timing.
                fcntl.flock(door, fcntl.LOCK_EX)
                try:
                    fcntl.flock(use, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
                finally:
                    fcntl.flock(door, fcntl.LOCK_UN)
                held.callback(fcntl.flock, use, fcntl.LOCK_UN)
            yield

    def close(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])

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
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        except FileExistsError:  # O_CREAT on another user's file is refused in a sticky folder
            return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        os.fchmod(descriptor, 0o444)
        return descriptor
