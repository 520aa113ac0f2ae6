"""The op keeps its place in the caller's stream, and its memory until its kernel has run."""

import itertools
import random
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch

from opharness.check_table import Check
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.streams.backlog import Backlog
from opharness.checks.streams.queued_call import QueuedCall
from opharness.checks.streams.retries import Retries, require_queues
from opharness.results import Finding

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
    require_queues(exam)
    if exam.plain_call() is None:
        return
    with exam.subject.watched():
        backlog = Backlog(exam.device, exam.device.torch_device)
    shared, retries = (exam, backlog, itertools.count(1)), Retries(exam)
    attempts = (
        partial(_single, *shared, _BUSY, False),
        partial(_single, *shared, _BUSY, True),
        partial(_single, *shared, _SIDE, False),
        partial(_burst, *shared),
    )
    if all(map(retries.passes, attempts)):
        retries.conclude()


def _single(
    exam: Examination,
    backlog: Backlog,
    numbers: Iterator[int],
    circumstance: Circumstance,
    task_queue: bool,
    seconds: float,
) -> QueuedCall | None:
    api = exam.device.api
    with api.stream(api.Stream()) if circumstance is _SIDE else nullcontext():
        queued = QueuedCall(exam, next(numbers), exam.case)
        exam.subject.wait()
        stream = api.current_stream()
        with exam.subject.watched(), backlog.holding(seconds, task_queue):
            queued.launch(backlog)
        exam.subject.wait()
        if api.current_stream() != stream:
            api.set_stream(stream)
            exam.fail("leaves another stream current", "switch streams with a stream guard")
    return queued if queued.holds(circumstance) else None


def _burst(
    exam: Examination, backlog: Backlog, numbers: Iterator[int], seconds: float
) -> QueuedCall | None:
    cases = [exam.case, *(case for case in exam.case.neighbours if not case.probe)]
    burst = [QueuedCall(exam, next(numbers), cases[at // 2 % len(cases)]) for at in range(_BURST)]
    sizes = _likely_sizes(exam)
    pattern = torch.full((max(sizes),), _CANARY, dtype=torch.uint8)
    source = pattern.to(exam.device.torch_device)
    canaries, rng = [], random.Random(exam.seed)
    exam.subject.wait()
    with exam.subject.watched(), backlog.holding(2 * seconds, task_queue=True):
        for queued in burst:
            queued.launch(backlog)
            # These take whatever the op has just given back, and write to it in stream order.
            canaries += [source[:size].clone() for size in rng.sample(sizes, len(sizes))]
    exam.subject.wait()
    if not all(queued.holds(_AMID) for queued in burst):
        return None
    if not all(torch.equal(canary.cpu(), pattern[: len(canary)]) for canary in canaries):
        message = f"overwrites another tensor {_AMID.when}"
        stray = Finding(Check.ASYNCHRONY, "error", message, "overwrites another tensor")
        exam.report_misuse([stray.with_hint(_AMID.hint)])
        return None
    return burst[0]


def _likely_sizes(exam: Examination) -> list[int]:
    """Of a tiling buffer, and of a workspace that goes by the size of an input."""
    tensors = [value for value in exam.trial.inputs.values() if isinstance(value, torch.Tensor)]
    largest = max((tensor.nbytes for tensor in tensors), default=0)
    return sorted({256, max(largest, 256), max(2 * largest, 256)})
