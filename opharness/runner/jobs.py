"""What the runner asks of the device process. Each job takes the Device first."""

import dataclasses
import re
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from opharness.checks import reproducer
from opharness.checks.run import run_case
from opharness.device import faults
from opharness.device.block_dim import SLOT
from opharness.device.interface import Device
from opharness.device.subject import Subject
from opharness.errors import UserError
from opharness.ops import discovery, references
from opharness.ops.schema import OpInfo, Signature
from opharness.ops.signature import probe
from opharness.results import Finding
from opharness.runner.attempt import Attempt
from opharness.runner.effect import with_effect
from opharness.suite import Case, Suite, TensorList, TensorSpec
from opharness.timing.case import measure_case

_CARD_SHARE_OF_TIMEOUT = 0.8  # the card gives up first, so that no kernel outlives its process
# What a stray access or a missing barrier leads to.
_SYMPTOMS = ("accuracy", "bias", "memory", "block_dim_agreement", "repeats", "asynchrony")
_subject: Subject


def describe(device: Device, name: str) -> OpInfo:
    return discovery.describe(name)


def discover(device: Device, namespaces: Sequence[str]) -> list[OpInfo]:
    return discovery.discover(namespaces)


def signature(device: Device, op: OpInfo, reference: str | None) -> Signature:
    return probe(op, reference)


def resolve(device: Device, suite: Suite) -> None:
    if suite.reference is not None:
        references.resolve(suite.reference, suite.op, suite.block_dim_argument)
    for function in filter(None, (suite.inputs, suite.compare)):
        references.load_function(function)


def select(device: Device, suite: Suite) -> None:
    """Names the suite of the cases that follow."""
    global _subject
    _subject = Subject(suite, device)
    device.limit_kernels(suite.timeout * _CARD_SHARE_OF_TIMEOUT)


def check(device: Device, case: Case, seed: int, second_card: int | None) -> Attempt:
    if second_card is not None:
        device.second_card = torch.device(device.torch_device.type, second_card)
    SLOT.reads = 0
    device.take_block_dims()

    def work() -> Attempt:
        checked = run_case(_subject, case, seed)
        refusal = _raised(checked.refusal, separate=True) if checked.refusal else None
        return Attempt(
            checked.findings, checked.allowance_used, refusal=refusal, suspect=checked.suspect
        )

    blocks = _subject.blocks(case.block_dim)
    attempt = dataclasses.replace(_attempted(work), blocks=blocks)
    device.second_card = None
    if blocks is None or attempt.spoiled or attempt.refusal or attempt.skipped:
        return attempt
    return with_effect(
        attempt,
        blocks,
        asked=None if _subject.suite.block_dim_argument else SLOT.reads > 0,
        launched=device.take_block_dims(),
        optional=case.probe or _has_empty_tensor(case),
    )


def time(device: Device, case: Case, seed: int) -> Attempt:
    def work() -> Attempt:
        timing, findings = measure_case(_subject, case, seed)
        return Attempt(findings, timing=timing)

    return _attempted(work)


def save(device: Device, case: Case, seed: int, folder: Path, loads: Sequence[str]) -> Path:
    return reproducer.save(_subject.suite, case, seed, folder, loads, device.info)


def _has_empty_tensor(case: Case) -> bool:
    lists = (
        value.items if isinstance(value, TensorList) else [value] for _, value in case.arguments
    )
    return any(isinstance(one, TensorSpec) and 0 in one.shape for items in lists for one in items)


def _attempted(work: Callable[[], Attempt]) -> Attempt:
    try:
        attempt = work()
        _subject.wait()
    except Exception as error:
        attempt = _ended_by(error)
    seen = _subject.device.take_findings()
    errors = [finding for finding in seen if finding.severity == "error"]
    warnings = [finding for finding in seen if finding.severity != "error"]
    # The sanitizer's errors lead, since they name the line that the others follow from.
    found = (
        dataclasses.replace(one, separate=False) if errors and one.check in _SYMPTOMS else one
        for one in attempt.findings
    )
    return dataclasses.replace(attempt, findings=(*errors, *found, *warnings))


def _ended_by(error: Exception) -> Attempt:
    # A fault can surface anywhere, as in the copy of an output, and under any exception.
    explained = error if isinstance(error, faults.DeviceFault) else _subject.explain(error)
    if isinstance(explained, faults.DeviceFault):
        check = "hang" if explained.is_timeout else "device"
        finding = Finding(check, "error", f"failed on the device: {explained}", str(explained.code))
        return Attempt((finding,), spoiled=True, hung=explained.is_timeout)
    if isinstance(error, faults.Skip):
        return Attempt(skipped=str(error))
    if isinstance(error, faults.Refusal):
        return Attempt(refusal=_raised(error))
    if isinstance(error, faults.OutOfMemory) or isinstance(explained, faults.OutOfMemory):
        hint = "this is no fault: see what else is using the card, or lower the suite's sizes"
        details = (("error", str(error).partition("\n")[0][:400]), ("hint", hint))
        return Attempt(refusal=Finding("out_of_memory", "error", "ran out of memory", "", details))
    if isinstance(error, UserError):
        message, _, rest = str(error).partition("\n")
        notes = tuple(("", line) for line in rest.splitlines())
        finding = Finding("suite", "error", f"was not checked: {message}", _gist(error), notes)
        return Attempt((finding,))
    trace = (("trace", "".join(traceback.format_exception(error))),)
    message = f"was not checked: opharness itself failed with {faults.first_line(error)}"
    return Attempt((Finding("harness", "error", message, _gist(error), trace),), spoiled=True)


def _raised(refusal: faults.Refusal, separate: bool = False) -> Finding:
    return Finding("call", "error", f"raised {refusal}", _gist(refusal), separate=separate)


def _gist(error: Exception) -> str:
    """A message less the sizes and dtypes that differ from case to case."""
    line = str(error).partition("\n")[0]
    return re.sub(r"\[.*?\]|\(.*?\)|\S*\d\S*|Half|Float|Double", "", line)[:120]
