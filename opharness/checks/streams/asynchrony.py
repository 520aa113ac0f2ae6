"""The op keeps its place in the caller's stream, and its memory until its kernel has run."""

import itertools
import random
from contextlib import nullcontext

import torch

from opharness.check_table import Check
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.streams.backlog import Backlog
from opharness.checks.streams.queued_call import HOLD_S, QueuedCall
from opharness.device.faults import Skip

_BURST = 6
_CANARY = 0x5A

_BUSY = Circumstance(
    Check.ASYNCHRONY,
    "when its inputs are still being produced on the stream",
    "runs out of stream order",
    "launch through the task queue (OpCommand::RunOpApi) on the current stream; "
    "any other stream must wait for that one, and be waited for",
)
_SIDE = Circumstance(
    Check.ASYNCHRONY,
    "on a stream other than the default one",
    "ignores the current stream",
    "ask for getCurrentNPUStream() in every call; neither cache it nor take the default stream",
)
_AMID = Circumstance(
    Check.ASYNCHRONY,
    "in a burst of calls with allocations and no synchronise between them",
    "loses memory that a queued launch needs",
    "a workspace or tiling buffer is freed or rewritten before the kernel has used it; "
    "let the queued task own it",
)


def check(exam: Examination) -> None:
    if not exam.device.asynchronous:
        raise Skip(f"{exam.device.info.name} has no streams")
    if exam.plain_call() is None:
        return
    with exam.subject.watched():
        backlog = Backlog(exam.device, exam.device.torch_device)
    api, numbers, waits = exam.device.api, itertools.count(1), 0
    for circumstance, task_queue in ((_BUSY, False), (_BUSY, True), (_SIDE, False)):
        # On a busy host the backlog may run out too soon. That call counts, but proves too little.
        for seconds in (HOLD_S, 2 * HOLD_S, 16 * HOLD_S):
            with api.stream(api.Stream()) if circumstance is _SIDE else nullcontext():
                queued = QueuedCall(exam, next(numbers), exam.case)
                _launch(exam, queued, backlog, seconds, task_queue)
            if not queued.holds(circumstance):
                return
            # Once, that may be a stalled host. Twice, it is an op that waits for its stream.
            waits += queued.was_behind and not queued.stayed_behind
            if queued.stayed_behind or (queued.was_behind and waits > 1):
                break
    _burst(exam, backlog, next(numbers))


def _launch(
    exam: Examination, queued: QueuedCall, backlog: Backlog, seconds: float, task_queue: bool
) -> None:
    exam.subject.wait()
    stream = exam.device.api.current_stream()
    with exam.subject.watched(), backlog.holding(seconds, task_queue):
        queued.launch(backlog)
    exam.subject.wait()
    if exam.device.api.current_stream() != stream:
        exam.device.api.set_stream(stream)
        exam.fail("leaves another stream current", "switch streams with a stream guard")


def _burst(exam: Examination, backlog: Backlog, first: int) -> None:
    cases = [exam.case, *(case for case in exam.case.neighbours if not case.probe)]
    burst = [QueuedCall(exam, first + at, cases[at // 2 % len(cases)]) for at in range(_BURST)]
    sizes = _likely_sizes(exam)
    pattern = torch.full((max(sizes),), _CANARY, dtype=torch.uint8)
    source = pattern.to(exam.device.torch_device)
    canaries, rng = [], random.Random(exam.seed)
    exam.subject.wait()
    with exam.subject.watched(), backlog.holding(2 * HOLD_S, task_queue=True):
        for queued in burst:
            queued.launch(backlog)
            # These take whatever the op has just given back, and write to it in stream order.
            canaries += [source[:size].clone() for size in rng.sample(sizes, len(sizes))]
    exam.subject.wait()
    if all(queued.holds(_AMID) for queued in burst) and not all(
        torch.equal(canary.cpu(), pattern[: len(canary)]) for canary in canaries
    ):
        exam.fail(f"overwrites another tensor {_AMID.when}", _AMID.hint, _AMID.cause)


def _likely_sizes(exam: Examination) -> list[int]:
    """Of a tiling buffer, and of a workspace that goes by the size of an input."""
    tensors = [value for value in exam.trial.inputs.values() if isinstance(value, torch.Tensor)]
    largest = max((tensor.nbytes for tensor in tensors), default=0)
    return sorted({256, max(largest, 256), max(2 * largest, 256)})
