"""Tries each card, and then the samples, in a supervised process that a bad card cannot hang."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import opharness
from opharness import build
from opharness.device.cards import Card, visible_cards
from opharness.device.faults import DeviceFault, ProcessLost
from opharness.device.supervisor import NoCard, Supervisor
from opharness.doctor.diagnosis import Diagnosis, diagnose
from opharness.errors import UserError

_PROBES = "opharness.doctor.probes"
_SAMPLES = Path(opharness.__file__).parent / "samples/cpp_extension"
_PROBE_LIMIT_S = 120
_CARD_MEND = (
    "See whether `npu-smi info` shows it busy or unhealthy, and read the logs in ~/ascend/log. "
    "Leave it out of ASCEND_RT_VISIBLE_DEVICES until it is mended."
)
_IMPORT_MEND = "Source CANN's set_env.sh, and check that this torch_npu supports this CANN."


def examine(target: build.Target, samples: bool) -> Iterator[Diagnosis]:
    try:
        with contextlib.closing(Supervisor(target, _SAMPLES)) as supervisor:
            sound = False
            for card in visible_cards(target):
                diagnosis = _card(supervisor, card)
                sound |= diagnosis.status == "ok"
                yield diagnosis
            if samples and sound:
                yield diagnose("samples", functools.partial(_samples, supervisor))
            else:
                yield Diagnosis("samples", "skipped", "no card works" if samples else "as asked")
    except UserError as error:  # about every card: torch did not import, say
        yield Diagnosis(
            "cards", "failed", str(error).replace("Run `opharness doctor`.", _IMPORT_MEND)
        )


def _card(supervisor: Supervisor, card: Card) -> Diagnosis:
    subject = f"card {card.physical}"
    supervisor.replace()
    supervisor.card = card
    with contextlib.suppress(NoCard):
        supervisor.ready()  # moves on to another card if this one does not answer
    if card not in supervisor.set_aside:
        try:
            return Diagnosis(subject, "ok", _probe(supervisor, "copy_and_time"))
        except UserError as error:
            supervisor.set_aside[card] = str(error)
    return Diagnosis(subject, "failed", f"{supervisor.set_aside[card]}\n{_CARD_MEND}")


def _samples(supervisor: Supervisor) -> str:
    supervisor.load(build.resolve_loads(["."], _SAMPLES, supervisor.target))
    try:
        return _probe(supervisor, "run_samples")
    except UserError as error:
        raise UserError(
            f"{error}\nCheck that SOC_VERSION is unset or names this chip. The samples are written "
            "for Atlas A2 and A3; on those, please report this with the whole of this output."
        ) from None


def _probe(supervisor: Supervisor, name: str) -> str:
    try:
        description: str = supervisor.call(f"{_PROBES}:{name}", limit_s=_PROBE_LIMIT_S)
    except DeviceFault as fault:
        raise UserError(str(fault)) from None
    except ProcessLost as lost:
        raise UserError(f"The process {lost}.\n{lost.output}".strip()) from None
    return description
