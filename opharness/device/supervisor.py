"""Keeps one build's device processes on a card that answers, and replaces those that are lost."""

import contextlib
import io
from collections.abc import Generator, Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from opharness import simulator
from opharness.check_table import Allocator
from opharness.device.cards import Card
from opharness.device.faults import (
    CannotOpen,
    Crashed,
    DeviceFault,
    ProcessLost,
    account,
    blames_card,
)
from opharness.device.process import DeviceProcess, ForkServer
from opharness.device.protocol import Batch, Job, Reply, Value, job, stand_in
from opharness.device.seat import Seat
from opharness.errors import UserError
from opharness.machine.cann import check_cann
from opharness.machine.torch_install import check_torch
from opharness.results import DeviceInfo

if TYPE_CHECKING:
    from opharness.device.device_jobs import DeviceJobs

_JOBS: "DeviceJobs" = stand_in
WORK_LIMIT_S = 600  # for all but an op's own calls: loading, inputs, references


@dataclass
class _Running:
    process: DeviceProcess
    card: Card
    loaded: int = 0


class Supervisor:
    """Has one process for each allocator. `jobs` is their class, as "module:name"."""

    def __init__(self, seat: Seat, server: ForkServer, jobs: str) -> None:
        check_torch(seat.target)
        if seat.target.kind == "npu":
            check_cann()
        elif seat.target.kind == "sim":
            simulator.toolkit()  # here, where its progress can be seen
        self.seat = seat
        self.loads: list[str] = []
        self._running: dict[Allocator, _Running] = {}
        self._info: DeviceInfo | None = None
        self._unopenable: CannotOpen | None = None
        self._server = server
        self._first_jobs: list[Job[None]] = []
        server.prepare(seat.target, jobs)

    def for_copy(self, repository: Path, copy: Path) -> "Supervisor":
        """For another commit, on this card and with no wait for torch. End it with `replace`."""
        other = shallow_copy(self)
        other.loads, other._running = [], {}
        other._first_jobs = [job(_JOBS.move, repository, copy)]
        return other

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

    def note_modes(self, modes: tuple[tuple[str, str], ...]) -> None:
        """Brings `info` up to date, after the user's code has been imported."""
        self._info = replace(self.info, modes=modes)

    def call(
        self,
        work: Job[Value],
        allocator: Allocator = "stock",
        also: Card | None = None,
        limit_s: float = WORK_LIMIT_S,
    ) -> Value:
        return next(self.send(Batch([work]), allocator, also, limit_s)).value

    def send(
        self,
        batch: Batch[Value],
        allocator: Allocator,
        also: Card | None,
        limit_s: float,
        alone: bool = False,
    ) -> Generator[Reply[Value], None, None]:
        """The process works on while each reply is read. Closing this early ends the process."""
        process = self.ready(allocator)
        with self.seat.using(also, alone):
            try:
                reply = process.start(batch, limit_s)
                while reply.more:
                    yield reply
                    reply = process.receive(limit_s)
            except GeneratorExit:
                self.replace(allocator)
                raise
        yield reply

    def second_card(self) -> Card | None:
        """Another card that answers, if there is one."""
        seat = self.seat
        for card in (card for card in seat.usable if card != seat.card):
            try:
                self.call(job(_JOBS.check_card, card.index), also=card, limit_s=seat.patience_s)
                return card
            except (DeviceFault, ProcessLost) as error:
                seat.set_aside[card] = account(error)
                self.replace()
        return None

    def ready(self, allocator: Allocator = "stock") -> DeviceProcess:
        """A live process with everything loaded. Starting one checks the card's health."""
        running = self._running.get(allocator)
        if running is None or running.card != self.seat.sound_card() or not running.process.alive:
            self.replace(allocator)
            running = self._running[allocator] = self._on_any_card(allocator)
        for entry in self.loads[running.loaded :]:
            try:
                with self.seat.using():
                    running.process.start(Batch([job(_JOBS.load, entry)]), WORK_LIMIT_S)
            except ProcessLost as lost:
                raise UserError(
                    f"The process {lost} while loading {entry}. Mend it, or rebuild it against "
                    f"the installed torch and torch_npu.\n{lost.output}".strip()
                ) from None
            running.loaded += 1
        return running.process

    def replace(self, *allocators: Allocator) -> None:
        """Ends these processes, or all. The next call starts a fresh one."""
        for allocator in allocators or list(self._running):
            if running := self._running.pop(allocator, None):
                running.process.close()

    def close(self) -> None:
        self._server.close()
        self.replace()

    def _on_any_card(self, allocator: Allocator) -> _Running:
        """An error is a card's own if the same software works, or has worked, on some card."""
        seat = self.seat
        doubtful: list[Card] = []
        while seat.usable or not doubtful:
            if self._unopenable:
                raise self._unopenable
            card = seat.sound_card()
            try:
                return _Running(self._patiently(allocator), card)
            except (DeviceFault, ProcessLost) as error:
                seat.set_aside[card] = account(error)
                self.replace()
                if self._info is None and not blames_card(error):
                    doubtful.append(card)
        first, *_ = [seat.set_aside.pop(card) for card in doubtful]
        self._unopenable = CannotOpen(first)
        raise self._unopenable

    def _patiently(self, allocator: Allocator) -> DeviceProcess:
        """Neither a stray kill nor our own allocator may cost a card its place."""
        try:
            with contextlib.suppress(Crashed):
                return self._start(allocator)
            return self._start(allocator)
        except (DeviceFault, ProcessLost, RuntimeError):
            if allocator == "stock":
                raise
        return self._start("stock")  # the memory check then reports its guards as not run

    def _start(self, allocator: Allocator) -> DeviceProcess:
        process, seat = DeviceProcess(self._server), self.seat
        try:
            # What torch_npu prints as it starts is no part of any case.
            with seat.using(), contextlib.redirect_stderr(io.StringIO()):
                opening = job(_JOBS.open, seat.target, seat.card.index, allocator)
                info = process.start(Batch([opening]), seat.patience_s).value
                for first in self._first_jobs:
                    process.start(Batch([first]), seat.patience_s)
                process.start(Batch([job(_JOBS.check_card, seat.card.index)]), seat.patience_s)
        except BaseException:
            process.close()
            raise
        self._info = replace(info, modes=(self._info or info).modes)  # it has loaded nothing yet
        return process
