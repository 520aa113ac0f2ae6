"""Keeps device processes on a card that answers, and replaces those that are lost."""

import contextlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opharness import build, simulator
from opharness.device.cards import Card, visible_cards
from opharness.device.faults import Crashed, DeviceFault, ProcessLost
from opharness.device.locks import CardLocks
from opharness.device.process import DeviceProcess, ForkServer
from opharness.errors import UserError
from opharness.results import DeviceInfo

_CHILD = "opharness.device.child"
WORK_LIMIT_S = 600  # for all but an op's own calls: loading, inputs, references


class NoCard(UserError):
    """Every card has been set aside."""


@dataclass
class _Running:
    process: DeviceProcess
    loaded: int = 0


class Supervisor:
    """Has one process for each `setup`: a function that installs an allocator, or None."""

    def __init__(self, target: build.Target, root: Path, preload: Sequence[str] = ()) -> None:
        build.check_torch(target)
        if target.kind == "npu":
            build.check_cann()
        elif target.kind == "sim":
            simulator.toolkit()  # here, where its progress can be seen
        self.target = target
        self.loads: list[str] = []
        self.set_aside: dict[Card, str] = {}
        self._cards = visible_cards(target)
        self._patience_s = _card_timeout()
        self._locks = CardLocks(target.kind)
        self.card = self._locks.claim(self._cards)
        self._running: dict[str | None, _Running] = {}
        self._info: DeviceInfo | None = None
        self._server = ForkServer(target, root, preload)

    @property
    def info(self) -> DeviceInfo:
        if self._info is None:
            self.ready()
        assert self._info is not None
        return self._info

    def load(self, entries: Sequence[str]) -> None:
        """Loads these in every process from now on."""
        known = len(self.loads)
        self.loads += (entry for entry in entries if entry not in self.loads)
        try:
            self.ready()
        except UserError:
            del self.loads[known:]
            self.replace()
            raise

    def call(
        self,
        function: str,
        *arguments: Any,
        setup: str | None = None,
        alone: bool = False,
        also: Card | None = None,
        limit_s: float = WORK_LIMIT_S,
    ) -> Any:
        """Runs `function(device, *arguments)`, `alone` on the card or with `also` a second."""
        process = self.ready(setup)
        with self._locks.using(self.card, *filter(None, [also]), alone=alone):
            return process.call(function, *arguments, limit_s=limit_s)

    def second_card(self) -> Card | None:
        """Another card that answers, if there is one."""
        for card in self._usable():
            if card != self.card:
                try:
                    check = f"{_CHILD}:check_card"
                    self.call(check, card.index, also=card, limit_s=self._patience_s)
                except (DeviceFault, ProcessLost) as error:
                    self.set_aside[card] = str(error)
                    self.replace()
                else:
                    return card
        return None

    def ready(self, setup: str | None = None) -> DeviceProcess:
        """A live process with everything loaded. Starting one checks the card's health."""
        running = self._running.get(setup)
        if running is None or not running.process.alive:
            self.replace(setup)
            process = self._start_on_a_sound_card(setup)
            running = self._running[setup] = _Running(process)
        for entry in self.loads[running.loaded :]:
            try:
                with self._locks.using(self.card):
                    running.process.call(f"{_CHILD}:load", [entry], limit_s=WORK_LIMIT_S)
            except ProcessLost as lost:
                raise UserError(
                    f"The process {lost} while loading {entry}. Mend it, or rebuild it against "
                    f"the installed torch and torch_npu.\n{lost.output}".strip()
                ) from None
            running.loaded += 1
        return running.process

    def replace(self, *setups: str | None) -> None:
        """Ends these processes, or all. The next call starts a fresh one."""
        for setup in setups or list(self._running):
            if running := self._running.pop(setup, None):
                running.process.close()

    def close(self) -> None:
        self._server.close()
        self.replace()
        self._locks.close()

    def _usable(self) -> list[Card]:
        return [card for card in self._cards if card not in self.set_aside]

    def _start_on_a_sound_card(self, setup: str | None) -> DeviceProcess:
        while usable := self._usable():
            if self.card not in usable:
                self.replace()
                self.card = self._locks.claim(usable)
            try:
                return self._start_patiently(setup)
            except (DeviceFault, ProcessLost) as error:
                self.set_aside[self.card] = str(error)  # never reset: others may be using it
        reasons = "; ".join(f"card {card.physical}: {why}" for card, why in self.set_aside.items())
        raise NoCard(f"No card answers ({reasons}). Run `opharness doctor`.")

    def _start_patiently(self, setup: str | None) -> DeviceProcess:
        """Neither a stray kill nor our own allocator may cost a card its place."""
        try:
            with contextlib.suppress(Crashed):
                return self._start(setup)
            return self._start(setup)
        except (DeviceFault, ProcessLost, RuntimeError):
            if setup is None:
                raise
        return self._start(None)  # the memory check then reports its guards as not run

    def _start(self, setup: str | None) -> DeviceProcess:
        process = DeviceProcess(self._server)
        try:
            # What torch_npu prints as it starts is no part of any case.
            with self._locks.using(self.card), contextlib.redirect_stderr(io.StringIO()):
                place = (self.target, self.card.index, setup)
                self._info = process.call("open", *place, limit_s=self._patience_s)
                process.call(f"{_CHILD}:check_card", limit_s=self._patience_s)
        except BaseException:
            process.close()
            raise
        return process


def _card_timeout() -> float:
    text = os.environ.get("OPHARNESS_CARD_TIMEOUT") or "60"
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise UserError(f"OPHARNESS_CARD_TIMEOUT cannot be {text!r}. Give seconds, such as 60.")
    return float(text)
