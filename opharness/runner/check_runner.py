"""In the device process: runs a case's check, and makes an Attempt of however it ends."""

import dataclasses
import re
import traceback
from collections.abc import Callable
from importlib import import_module

from opharness.check_table import Check
from opharness.checks.calling.examination import Examination
from opharness.checks.calling.trial import LastTrial
from opharness.compare.self_reference import SelfReference
from opharness.device import faults
from opharness.device.faults import FellBack, Refusal, Skip
from opharness.device.subject import Subject
from opharness.errors import UserError
from opharness.ops.functions import WrongResults
from opharness.results import Cause, Finding, Label
from opharness.runner import not_simulated
from opharness.runner.attempt import Attempt
from opharness.suite import Case

_ENTRY_POINTS: dict[Check, Callable[[Examination], None]] = {
    one: import_module(f"opharness.checks.{one.spec.module}").check
    for one in Check
    if one.spec.module
}


def run_check(subject: Subject, case: Case, seed: int, trials: LastTrial) -> Attempt:
    try:
        trial = trials.get(subject.suite, case, seed)
    except UserError as error:
        raise _unless_probe(case, error) from None
    exam = Examination(subject, case, seed, trial)
    refusal = None
    try:
        _ENTRY_POINTS[case.check](exam)
    except faults.Unsupported as error:
        attempt = Attempt.of(exam, None)
        return dataclasses.replace(attempt, skipped=str(error), unsupported=True)
    except (Refusal, Skip, faults.OutOfMemory) as error:
        if not exam.errors:  # or a fault that was seen would end as "unsupported"
            raise
        if isinstance(error, Refusal) and not case.probe:
            refusal = _raised(error, separate=True)
    except FellBack:
        if not (case.probe and exam.errors):
            raise
    except UserError as error:
        if not exam.errors:
            raise _unless_probe(case, error) from None
    return Attempt.of(exam, refusal)


def _unless_probe(case: Case, error: UserError) -> Exception:
    """The suite's reference and builder need not take what the suite does not declare."""
    excused = case.probe and not isinstance(error, SelfReference | WrongResults)
    return Skip(str(error).partition("\n")[0]) if excused else error


def attempted(subject: Subject, work: Callable[[], Attempt]) -> Attempt:
    earlier = subject.device.take_findings()  # as the extension loaded, say
    raised = None
    try:
        attempt = work()
        if not attempt.spoiled:
            subject.wait()
    except Exception as error:
        attempt, raised = _ended_by(subject, error), error
    seen = subject.device.take_findings()
    if subject.device.info.simulated and (lacking := not_simulated.of(subject, seen, raised)):
        return lacking
    seen = (*map(not_simulated.before_the_case, earlier), *seen)
    errors = [finding for finding in seen if finding.severity == "error"]
    warnings = [finding for finding in seen if finding.severity != "error"]
    # The sanitizer's errors lead, since they name the line that the others follow from.
    found = (
        dataclasses.replace(one, separate=False) if errors and one.check.spec.symptom else one
        for one in attempt.findings
    )
    findings = [*errors, *found, *warnings]
    for at, one in enumerate(findings):
        if one.severity == "error" and (at == 0 or one.separate):
            findings[at] = subject.device.with_launches(one)
    return dataclasses.replace(attempt, findings=tuple(findings))


def _ended_by(subject: Subject, error: Exception) -> Attempt:
    # A fault can surface anywhere, as in the copy of an output, and under any exception.
    explained = error if isinstance(error, faults.DeviceFault) else subject.explain(error)
    if isinstance(explained, faults.DeviceFault):
        check = Check.HANG if explained.is_timeout else Check.DEVICE
        cause = str(explained.code or _gist(explained))
        finding = Finding(check, "error", f"failed on the device: {explained}", cause)
        return Attempt((finding,), spoiled=True, hung=explained.is_timeout)
    if isinstance(error, faults.Skip):
        by_chance = isinstance(error, faults.Inconclusive) or faults.is_out_of_memory(error)
        return _inconclusive(str(error)) if by_chance else Attempt(skipped=str(error))
    if isinstance(error, FellBack):
        message = f"was not checked on the NPU: {error}"
        finding = Finding(Check.FALLBACK, "error", message, "falls back").with_hint(error.hint)
        # An op may hand to ATen what it does not support, and a probe asks for just that.
        handed_over = error.op.startswith("aten::") and error.op != subject.suite.op.name
        # A function may do that to the CPU too, so long as some case has to run on the device.
        handed_over |= isinstance(error, faults.OnTheHost) and subject.suite.space.dtypes_declared
        return Attempt(refusal=finding) if handed_over else Attempt((finding,))
    if isinstance(error, faults.Refusal):
        return Attempt(refusal=_raised(error))
    if isinstance(error, faults.OutOfMemory) or isinstance(explained, faults.OutOfMemory):
        hint = "this is no fault: see what else is using the card, or lower the suite's sizes"
        details = (("error", str(error).partition("\n")[0][:400]), (Label.HINT, hint))
        return Attempt(
            refusal=Finding(Check.OUT_OF_MEMORY, "error", "ran out of memory", "", details)
        )
    if isinstance(error, UserError):
        message, _, rest = str(error).partition("\n")
        notes = tuple(("", line) for line in rest.splitlines())
        finding = Finding(Check.SUITE, "error", f"was not checked: {message}", _gist(error), notes)
        return Attempt((finding,))
    trace = (("trace", "".join(traceback.format_exception(error))),)
    message = f"was not checked: opharness itself failed with {faults.first_line(error)}"
    return Attempt((Finding(Check.HARNESS, "error", message, _gist(error), trace),), spoiled=True)


def _inconclusive(reason: str) -> Attempt:
    warning = Finding(Check.VACUOUS, "warning", f"was not checked: {reason}", Cause.BY_CHANCE)
    return Attempt((warning,), skipped=reason)


def unless_crowded(subject: Subject, attempt: Attempt) -> Attempt:
    """A probe that found no room on a card that others fill may be supported after all."""
    no_room = [one.check for one in attempt.errors] == [Check.OUT_OF_MEMORY]
    if no_room and subject.device.crowded:
        return _inconclusive("it ran out of memory, of which much was already taken")
    return attempt


def _raised(refusal: faults.Refusal, separate: bool = False) -> Finding:
    return Finding(Check.CALL, "error", f"raised {refusal}", _gist(refusal), separate=separate)


def _gist(error: Exception) -> str:
    """A message less the sizes and dtypes that differ from case to case."""
    line = str(error).partition("\n")[0]
    return re.sub(r"\[.*?\]|\(.*?\)|\S*\d\S*|Half|Float|Double", "", line)[:120]
