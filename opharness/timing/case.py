"""Times one benchmark case of a suite."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from opharness.checks.inputs import to_device
from opharness.checks.run import last_trial
from opharness.device.faults import OutOfMemory, Refusal
from opharness.device.subject import Subject
from opharness.ops.references import resolve
from opharness.results import Finding, Timing
from opharness.suite import Case
from opharness.timing.peaks import peak_bytes_per_s, peak_flops_per_s
from opharness.timing.sampler import time_workload
from opharness.timing.workload import Call, Workload

_ESCAPES = Finding(
    "timing",
    "warning",
    "leaves work running on another stream when its own has finished",
    cause="work escapes the timed stream",
    details=(
        ("timed", "until the whole device was idle, which includes the wait's own cost"),
        ("hint", "launch on the current stream, or make it wait for the other before returning"),
    ),
)


def measure_case(subject: Subject, case: Case, seed: int) -> tuple[Timing, tuple[Finding, ...]]:
    suite, device = subject.suite, subject.device
    inputs = last_trial.get(suite, case, seed).inputs
    with subject.watched():
        arguments = to_device(case, inputs, device)
    work = Workload(
        bind=lambda fresh: subject.bound(fresh, case.block_dim),
        arguments=arguments,
        overwritten=frozenset(one.name for one in suite.op.parameters if one.mutated),
    )
    timing = time_workload(device, work, suite.timing.cache, suite.timing.budget_s)
    findings = [_ESCAPES] if timing.escapes_stream else []

    flops = suite.flops(case)
    with subject.watched():
        bandwidth = peak_bytes_per_s(device)
        rate = peak_flops_per_s(device, getattr(torch, case.dtype)) if flops else None
    timing = replace(timing, flops=flops, peak_bytes_per_s=bandwidth, peak_flops_per_s=rate)

    if baseline := suite.timing.baseline:
        try:
            timing = replace(timing, baseline_us=_time_baseline(subject, work, baseline))
        except (Refusal, OutOfMemory) as error:
            message = f"has no speed-up, as its baseline {baseline} failed: {error}"
            findings.append(Finding("timing", "warning", message, cause="the baseline failed"))
    return timing, tuple(findings)


def _time_baseline(subject: Subject, work: Workload, name: str) -> float:
    suite = subject.suite
    function, settings = resolve(name, suite.op, suite.block_dim_argument), suite.timing

    @contextmanager
    def bind(arguments: dict[str, Any]) -> Iterator[Call]:
        with subject.watched():
            yield functools.partial(function, **arguments)

    work = replace(work, bind=bind)
    return time_workload(subject.device, work, settings.cache, settings.budget_s).time_us
