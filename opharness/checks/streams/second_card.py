"""The op runs where its inputs are, whichever card is current."""

import itertools

import torch

from opharness.check_table import Check
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.streams.backlog import Backlog
from opharness.checks.streams.queued_call import QueuedCall
from opharness.checks.streams.retries import Retries, require_queues
from opharness.device.faults import Inconclusive, Skip

_ELSEWHERE = Circumstance(
    Check.SECOND_CARD,
    "when its inputs are on a card that is not the current one",
    "uses the current card",
    "start the op with a device guard for its input's device, and keep any cache per card",
)


def check(exam: Examination) -> None:
    device, card = exam.device, exam.device.second_card
    if card is None:
        if device.api and device.api.device_count() > 1:
            raise Inconclusive("the other cards have been set aside")
        raise Skip("no second card is free")
    first = exam.plain_call()
    if first is None:
        return
    if not first.arguments.tensors:
        raise Skip("the op takes no tensor that could be on another card")
    numbers, retries = itertools.count(1), Retries(exam)
    if retries.passes(lambda seconds: _elsewhere(exam, card, next(numbers), seconds)):
        require_queues(exam)
        retries.conclude()


def _elsewhere(
    exam: Examination, card: torch.device, number: int, seconds: float
) -> QueuedCall | None:
    device, queued = exam.device, QueuedCall(exam, number, exam.case, card)
    try:
        with exam.subject.watched():
            backlog = Backlog(device, card)
            with backlog.holding(seconds):
                queued.launch(backlog)
            current = device.api.current_device()
    finally:
        device.api.set_device(device.torch_device)
    exam.subject.wait()

    places = {one.device for one in queued.results if one is not None and not one.is_cpu}
    for place in places - {card}:
        message = f"returns a tensor on {place} {_ELSEWHERE.when}"
        exam.fail(message, _ELSEWHERE.hint, _ELSEWHERE.cause)
    if current != device.torch_device.index:
        message = "leaves its input's card as the current one"
        hint = "use a device guard, which switches back, in place of set_device"
        exam.fail(message, hint)
    return queued if not exam.failed and queued.holds(_ELSEWHERE) else None
