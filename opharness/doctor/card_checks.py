"""Tries each card, and then the samples, in a supervised process that a bad card cannot hang."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import opharness
from opharness.device.cards import Card
from opharness.device.faults import (
    CannotOpen,
    DeviceFault,
    NoCard,
    ProcessLost,
    account,
    blames_card,
)
from opharness.device.protocol import job
from opharness.device.seat import Seat
from opharness.device.supervisor import Supervisor
from opharness.doctor.diagnosis import Diagnosis, diagnose
from opharness.errors import UserError
from opharness.history.failure_groups import group_failures
from opharness.machine.target import Target
from opharness.runner.project import JOBS, Project
from opharness.runner.record import Terms
from opharness.runner.run import Run
from opharness.suite.sweep.all_cases import all_cases

_SAMPLES = Path(opharness.__file__).parent / "samples"
_COPY_LIMIT_S = 120
_CASES_OF_A_SAMPLE = 8
_SAMPLES_MEND = (
    "Check that SOC_VERSION is unset or names this chip. The samples are written for Atlas A2 and "
    "A3; on those, please report this with the whole of this output."
)
_CARD_MEND = (
    "See whether `npu-smi info` shows it busy or unhealthy, and read the logs in ~/ascend/log. "
    "Leave it out of ASCEND_RT_VISIBLE_DEVICES until it is mended."
)
_IMPORT_MEND = "Source CANN's set_env.sh, and check that this torch_npu supports this CANN."


def examine(target: Target, samples: bool) -> Iterator[Diagnosis]:
    try:
        with contextlib.closing(Seat(target)) as seat, Project(_SAMPLES, seat=seat) as project:
            yield from _cards(project)
            if samples and seat.usable:
                yield diagnose("samples", functools.partial(_samples, project))
            else:
                yield Diagnosis("samples", "skipped", "no card works" if samples else "as asked")
    except UserError as error:  # about every card: torch did not import, say
        detail = str(error).replace("Run `opharness doctor`.", _IMPORT_MEND)
        yield Diagnosis("cards", "failed", detail)


def _cards(project: Project) -> Iterator[Diagnosis]:
    """What fails alike on every card is put down to the software."""
    supervisor = project.supervisor
    seat, found, doubtful = supervisor.seat, {}, []
    for card in seat.usable:
        try:
            found[card] = _time_a_copy(supervisor, card)
        except (DeviceFault, ProcessLost) as error:
            seat.set_aside[card] = account(error)
            supervisor.replace()
            if not blames_card(error):
                doubtful.append(card)
    if doubtful and not seat.usable:
        raise CannotOpen(seat.set_aside[doubtful[0]])
    for card in seat.cards:
        if card in seat.set_aside:
            detail = f"{seat.set_aside[card]}\n{_CARD_MEND}"
            yield Diagnosis(f"card {card.physical}", "failed", detail)
        else:
            yield Diagnosis(f"card {card.physical}", "ok", found[card])


def _time_a_copy(supervisor: Supervisor, card: Card) -> str:
    """Gives nothing if the card does not open, which sets it aside."""
    seat = supervisor.seat
    seat.card = card
    try:
        supervisor.ready()
    except NoCard:
        if seat.usable:  # so another run keeps it
            raise
    if card in seat.set_aside:
        return ""
    return supervisor.call(job(JOBS.time_a_copy), limit_s=_COPY_LIMIT_S)


def _samples(project: Project) -> str:
    """A short run of their own suites, recorded where it does no harm."""
    project.load(["cpp_extension"], "the samples")
    with tempfile.TemporaryDirectory() as reports:
        run = Run(project, Terms(Path(reports)))
        suites = [project.suite(path) for path in project.suite_paths]
        chosen = [(one, case) for one in suites for case in all_cases(one)[:_CASES_OF_A_SAMPLE]]
        if not run.complete(chosen).verdict.exit_status:
            names = " and ".join(one.op.short_name for one in suites)
            return f"{names} build, and give the right answers"
    groups = group_failures(run.tally.failed.values())
    faults = [f"{one.op} {one.finding.message}" for one in groups]
    raise UserError("\n".join([*faults, *run.tally.not_run, _SAMPLES_MEND]))
