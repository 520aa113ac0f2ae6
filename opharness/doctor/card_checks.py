"""Tries each card, and then the samples, in a supervised process that a bad card cannot hang."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import opharness
from opharness.device.cards import Card
from opharness.device.faults import DeviceFault, ProcessLost
from opharness.device.protocol import job
from opharness.device.seat import NoCard, Seat
from opharness.device.supervisor import Supervisor
from opharness.doctor.diagnosis import Diagnosis, diagnose
from opharness.errors import UserError
from opharness.history.failure_groups import group_failures
from opharness.machine.target import Target
from opharness.runner.project import JOBS, Project
from opharness.runner.run import Run, Terms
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
            for card in seat.usable:
                yield _card(project.supervisor, card)
            if samples and seat.usable:
                yield diagnose("samples", functools.partial(_samples, project))
            else:
                yield Diagnosis("samples", "skipped", "no card works" if samples else "as asked")
    except UserError as error:  # about every card: torch did not import, say
        detail = str(error).replace("Run `opharness doctor`.", _IMPORT_MEND)
        yield Diagnosis("cards", "failed", detail)


def _card(supervisor: Supervisor, card: Card) -> Diagnosis:
    subject, seat = f"card {card.physical}", supervisor.seat
    seat.card = card
    with contextlib.suppress(NoCard):
        supervisor.ready()  # moves on to another card if this one does not answer
    if card not in seat.set_aside:
        try:
            found = supervisor.call(job(JOBS.time_a_copy), limit_s=_COPY_LIMIT_S)
            return Diagnosis(subject, "ok", found)
        except DeviceFault as fault:
            seat.set_aside[card] = str(fault)
        except ProcessLost as lost:
            seat.set_aside[card] = f"The process {lost}.\n{lost.output}".strip()
        supervisor.replace()
    return Diagnosis(subject, "failed", f"{seat.set_aside[card]}\n{_CARD_MEND}")


def _samples(project: Project) -> str:
    """A short run of their own suites, recorded where it does no harm."""
    project.load(["cpp_extension"], "the samples")
    with tempfile.TemporaryDirectory() as reports:
        run = Run(project, Terms(Path(reports)))
        suites = [project.suite(path) for path in project.suite_paths]
        chosen = [(one, case) for one in suites for case in all_cases(one)[:_CASES_OF_A_SAMPLE]]
        if not run.complete(chosen).exit_status:
            names = " and ".join(one.op.short_name for one in suites)
            return f"{names} build, and give the right answers"
    groups = group_failures(run.tally.failed.values())
    faults = [f"{one.op} {one.finding.message}" for one in groups]
    raise UserError("\n".join([*faults, *run.tally.not_run, _SAMPLES_MEND]))
