"""A run's place at one of the machine's cards. All of its builds share it."""

import contextlib
from collections.abc import Iterator

from opharness.device import time_limits
from opharness.device.cards import Card, visible_cards
from opharness.device.faults import NoCard
from opharness.device.locks import CardLocks, Say
from opharness.machine.target import Target


class Seat:
    def __init__(self, target: Target, say: Say = print) -> None:
        self.target = target
        self.patience_s = time_limits.answer_limit_s()
        self.set_aside: dict[Card, str] = {}  # never reset: others may be using them
        self.cards = visible_cards(target)
        self._locks = CardLocks(target.kind, say)
        self._alone = False
        self.card = self._locks.claim(self.cards)

    @property
    def usable(self) -> list[Card]:
        return [card for card in self.cards if card not in self.set_aside]

    def sound_card(self) -> Card:
        """Moves on from a card that has been set aside."""
        if self.card not in self.set_aside:
            return self.card
        if not self.usable:
            why = "; ".join(f"card {card.physical}: {why}" for card, why in self.set_aside.items())
            raise NoCard(f"No card answers ({why}). Run `opharness doctor`.")
        self.card = self._locks.claim(self.usable)
        return self.card

    @contextlib.contextmanager
    def using(self, also: Card | None = None, alone: bool = False) -> Iterator[None]:
        """Inside a block that has the card alone, nothing more is locked."""
        if self._alone:
            yield
            return
        with self._locks.using(self.card, *filter(None, [also]), alone=alone):
            self._alone = alone
            try:
                yield
            finally:
                self._alone = False

    def close(self) -> None:
        self._locks.close()
