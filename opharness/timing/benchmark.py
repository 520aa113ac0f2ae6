"""Times one benchmark case of a suite."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from opharness.check_table import Check
from opharness.device.faults import FellBack, OutOfMemory, Refusal
from opharness.device.subject import Subject
from opharness.inputs.placement import place
from opharness.ops.references import resolve
from opharness.results import Finding, Timing
from opharness.suite import Case
from opharness.timing.peaks import peak_bytes_per_s, peak_flops_per_s
from opharness.timing.sampler import Sampler
from opharness.timing.workload import BareCall, Workload

_ESCAPES = Finding(
    Check.TIMING,
    "warning",
    "leaves work running on another stream when its own has finished",
    cause="work escapes the timed stream",
    details=(("timed", "until the whole device was idle, which includes the wait's own cost"),),
).with_hint("launch on the current stream, or make it wait for the other before returning")


def workload_of(subject: Subject, case: Case, inputs: dict[str, Any]) -> Workload:
    with subject.watched():
        arguments = place(case, inputs, subject.device.torch_device).values
    written = frozenset(one.name for one in subject.suite.op.parameters if one.mutated)
    return Workload(lambda fresh: subject.bound(fresh, case.block_dim), arguments, written)


def measure_case(
    subject: Subject, case: Case, work: Workload
) -> tuple[Timing, tuple[Finding, ...]]:
    suite, device = subject.suite, subject.device
    findings: list[Finding] = []
    if suite.op.is_function:
        findings += subject.launch_on_the_device(work.fresh_arguments(), case.block_dim)[1]
    timing = Sampler(device, work, suite.timing.cache).measure(suite.timing.budget_s)
    findings += [_ESCAPES] if timing.escapes_stream else []

    flops = suite.flops(case)
    with subject.watched():
        bandwidth = peak_bytes_per_s(device)
        rate = peak_flops_per_s(device, getattr(torch, case.dtype)) if flops else None
    timing = replace(timing, flops=flops, peak_bytes_per_s=bandwidth, peak_flops_per_s=rate)

    if baseline := suite.timing.baseline:
        try:
            timing = replace(timing, baseline_us=_time_baseline(subject, work, baseline))
        except FellBack as error:  # its time would be that of two copies, or of the host
            message = f"cannot be timed against its baseline {baseline}: {error}"
            finding = Finding(Check.FALLBACK, "error", message, "the baseline falls back")
            hint = f"in {suite.path}, name a `baseline` that runs on the NPU, or take it out"
            findings.append(finding.with_hint(hint))
        except (Refusal, OutOfMemory) as error:
            message = f"has no speed-up, as its baseline {baseline} failed: {error}"
            findings.append(Finding(Check.TIMING, "warning", message, cause="the baseline failed"))
    return timing, tuple(findings)


def _time_baseline(subject: Subject, work: Workload, name: str) -> float:
    suite = subject.suite
    function, settings = resolve(name, suite.op, suite.block_dim_argument), suite.timing

    @contextmanager
    def bind(arguments: dict[str, Any]) -> Iterator[BareCall]:
        call = functools.partial(function, **arguments)
        with subject.watched(call):
            yield call

    work = replace(work, bind=bind)
    return Sampler(subject.device, work, settings.cache).measure(settings.budget_s).time_us
