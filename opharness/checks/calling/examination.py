"""What the checks of one case share: a way to call the op, and the findings so far."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch

from opharness.check_table import Check
from opharness.checks.calling import already_wrong, same_answer
from opharness.checks.calling.call import Call
from opharness.checks.calling.suspect import Suspect
from opharness.checks.calling.trial import Outputs, Trial
from opharness.checks.memory import bounds, mutation
from opharness.checks.memory.aliasing import Aliasing
from opharness.checks.memory.heap import Heap
from opharness.checks.memory.padded_tensors import PaddedTensors
from opharness.compare import flatten
from opharness.compare.proof import Proof
from opharness.device.faults import Refusal
from opharness.device.subject import Subject
from opharness.inputs.arguments import has_kept_floats, varied
from opharness.inputs.placement import Arguments, place
from opharness.inputs.poison import POISON, SECOND_POISONS, Fills, made_of, second_poison
from opharness.results import Cause, Finding, Values
from opharness.suite import Case

_POISONED = Fills()
_NUMBERS = re.compile(r"\d+")
# Poison shows as either, by whether it is passed on or computed with.
_SPOILT: set[tuple[Check, str]] = {
    (Check.ACCURACY, Cause.NEVER_WRITTEN),
    (Check.ACCURACY, Cause.NOT_FINITE),
}
_FINITE_ONLY = (
    "where NaN and infinity end up can depend on the order of steps; if that is harmless here, "
    'set values = ["tiny", "large", "ties"] in [sweep]'
)
_BY_CHANCE = Finding(
    Check.VACUOUS, "warning", "may be checked here with another seed", Cause.BY_CHANCE
)


@dataclass(frozen=True)
class Circumstance:
    """What was special about a call, and so what a wrong answer is put down to."""

    check: Check
    when: str  # reads on from "is wrong in 8 of 1,000 elements"
    cause: str
    hint: str

    def explain(self, finding: Finding) -> Finding:
        message = f"{finding.message} {self.when}"
        blamed = replace(finding, check=self.check, message=message, cause=self.cause)
        return blamed.with_hint(self.hint)


class Examination:
    def __init__(self, subject: Subject, case: Case, seed: int, trial: Trial) -> None:
        self.subject, self.case, self.seed, self.trial = subject, case, seed, trial
        self.suite, self.device = subject.suite, subject.device
        self.heap = _heap(subject, case)
        self.allowance_used: float | None = None
        self.proof = Proof.NOTHING
        self.inaccurate = False  # whether the reference has faulted a plain call
        self.left_unwritten = False
        self.spoiled = False  # whether later cases need a fresh process
        self.misuses: set[str] = set()  # the causes that an xfail must name as `memory`
        self.suspect: Suspect | None = None
        self._findings: dict[tuple[str, Check, str], Finding] = {}
        self._plain_errors: set[tuple[Check, str]] = set()
        self._aliasing = Aliasing(self.suite.op)
        self._has_called = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Errors first: the one that the case is for, then a wrong value, then what lay beside."""
        leading = (self.case.check, Check.ACCURACY)
        by_chance = [_BY_CHANCE] if self.proof is Proof.TOO_FINE else []
        return tuple(
            sorted(
                [*self._findings.values(), *by_chance],
                key=lambda one: (one.severity != "error", [one.check != c for c in leading]),
            )
        )

    @property
    def errors(self) -> set[tuple[Check, str]]:
        """The check and cause of each."""
        return {(check, cause) for severity, check, cause in self._findings if severity == "error"}

    @property
    def values(self) -> Values | None:
        """What the case says of the op's values, if anything."""
        if self.proof is Proof.ZEROS and not self.case.has_empty_tensor:
            return "zeros"
        return "compared" if self.proof is Proof.VALUES else None

    @property
    def vacuous(self) -> Finding | None:
        """The warning that says why an op that does no work would pass this case."""
        warnings = (one for one in self._findings.values() if one.cause == Cause.ZEROS_PASS)
        return next(warnings, None) if self.proof.is_vacuous else None

    def found(self, check: Check) -> bool:
        return any(check == one for one, _ in self.errors)

    @property
    def failed(self) -> bool:
        """Whether the check has found anything that a plain call does not show."""
        return bool(self.errors - self._plain_errors)

    def report(self, findings: Iterable[Finding], separate: bool = True) -> None:
        """`separate` is false for what only explains an error that was reported before."""
        for one in findings:
            # The same fault in each item of a list is one cause.
            known = {(check, _NUMBERS.sub("", cause)) for check, cause in self.errors}
            new = one.severity == "error" and (one.check, _NUMBERS.sub("", one.cause)) not in known
            marked = replace(one, separate=separate and new)
            self._findings.setdefault((one.severity, one.check, one.cause), marked)

    def report_misuse(self, findings: Iterable[Finding]) -> None:
        """Of memory that is not the op's own. That is never just a wrong answer."""
        for one in findings:
            self.misuses.add(one.cause)
            self.report([one])

    def check_memory(self, call: Call) -> None:
        if self.suite.runs(Check.MEMORY):
            padded = self.device.torch_device.type == "npu"
            self.report_misuse(bounds.check(self.heap.breaches(), call, padded))
            self.report_misuse(mutation.check(call))
            self.report_misuse(self._aliasing.check(call))

    def fail(self, message: str, hint: str, cause: str = "") -> None:
        """Reports an error of the case's own check. A message with no number is its own cause."""
        self.report([Finding(self.case.check, "error", message, cause or message).with_hint(hint)])

    def on_call(self, number: int) -> Circumstance:
        hint = "look for a missing barrier between pipes or cores, or for state kept between calls"
        if self.trial.expected is None:
            hint += "; for a random op, set nondeterministic = true in the suite"
        when = f"on call {number} with the same inputs"
        return Circumstance(Check.REPEATS, when, "differs from call to call", hint)

    def outline(self) -> Arguments:
        """The arguments as meta tensors."""
        return place(self.case, self.trial.inputs, torch.device("meta"))

    def other_trial(self, number: int, case: Case | None = None) -> Trial:
        """The same shapes, or another case's, with other values."""
        case, seed = case or self.case, self.seed + (number << 32)
        trial = Trial.of(self.suite, case, seed)
        if not has_kept_floats(case):
            return trial
        # What the op may assume of its inputs, such as a sum of 1, does not hold of these.
        unjudged = replace(self.suite, reference=None)
        return Trial(unjudged, case.dtype, varied(trial.inputs, case, seed))

    def place(
        self,
        trial: Trial,
        case: Case | None = None,
        fill: int = POISON,
        card: torch.device | None = None,
    ) -> Arguments:
        return place(
            case or self.case,
            trial.inputs,
            card or self.device.torch_device,
            fill,
            lambda values, device: self.heap.upload(values, device, fill),
        )

    def call(
        self,
        trial: Trial | None = None,
        case: Case | None = None,
        fills: Fills = _POISONED,
        arguments: Arguments | None = None,
    ) -> Call:
        """Calls the op and waits. Misuse of memory is reported here; the values are not judged."""
        trial, case = trial or self.trial, case or self.case
        placed = arguments or self.place(trial, case, fills.around_inputs)
        blocks = self.device.info.blocks(case.block_dim)
        try:
            with self.heap.poisoning(self.suite.op.name, fills.allocated):
                returned = self._launch(placed, case)
        except Refusal as refusal:
            if isinstance(self.heap, PaddedTensors) and "not resizable" in str(refusal):
                # Our doing: a tensor between the fallback's bands cannot grow.
                self.heap.breaches()
                self.heap = PaddedTensors(self.device.torch_device, bands=False)
                return self.call(trial, case, fills)
            self.check_memory(Call.read(trial, placed, [], blocks))  # it may have written first
            raise
        self.subject.wait()
        call = Call.read(trial, placed, flatten(returned), blocks)
        self.check_memory(call)
        return call

    def judge(
        self, call: Call, circumstance: Circumstance | None = None, quietly: bool = False
    ) -> bool:
        """False if the reference shows it wrong, which `quietly` leaves unreported."""
        if call.trial.expected is None:
            return True
        comparison = call.trial.compare(call.outputs, call.blocks)
        if call.trial is self.trial:
            self.proof = max(self.proof, comparison.proof)
        if comparison.errors and quietly:
            return False
        if comparison.errors and self._left_poison(call):
            comparison = call.trial.compare(call.outputs, call.blocks, POISON)
        if comparison.allowance_used is not None:
            self.allowance_used = max(self.allowance_used or 0.0, comparison.allowance_used)
        errors = [self._with_doubts(error) for error in comparison.errors]
        if call.trial is self.trial:
            self.report(one for one in comparison.findings if one.severity == "warning")
        if circumstance:  # which is not to blame for what a plain call does as well
            known = self._plain_errors | (_SPOILT if _SPOILT & self._plain_errors else set())
            new = (one for one in errors if (one.check, one.cause) not in known)
            errors = list(map(circumstance.explain, new))
        else:
            self.inaccurate |= bool(errors)
        self.report(errors)
        return not errors

    def faults(self, call: Call, model: Outputs) -> list[Finding]:
        """What is wrong with a call that should match `model`, and is not wrong with that too."""
        if same_answer.identical(call.outputs, model):
            return []
        if call.trial.expected is None:
            return [] if self.suite.nondeterministic else same_answer.check(call, model)
        found = call.trial.compare(call.outputs, call.blocks)
        if not found.errors or not (plain := call.trial.compare(model, call.blocks)).errors:
            return found.errors
        ratio = (found.allowance_used or 0) / max(plain.allowance_used or 0, 1)
        return already_wrong.check(call, model, ratio, self.heap.poisons)

    def holds(self, call: Call, model: Outputs, circumstance: Circumstance) -> bool:
        faults = self.faults(call, model)
        self.report(map(circumstance.explain, faults))
        return not faults

    def holds_if_steady(self, call: Call, model: Call, circumstance: Circumstance) -> bool:
        """The same, but where a second plain call differs too, that is what is reported."""
        if not self.faults(call, model.outputs):
            return True
        if self.holds(self.call(model.trial, model.arguments.case), model.outputs, self.on_call(2)):
            self.holds(call, model.outputs, circumstance)
        return False

    def call_beside(self, case: Case, number: int) -> Call | None:
        """A plain call of another case, which the op may refuse if that is a probe."""
        try:
            return self.plain_call(self.other_trial(number, case), case)
        except Refusal:
            if not case.probe:
                raise
        return None

    def plain_call(self, trial: Trial | None = None, case: Case | None = None) -> Call | None:
        """A call with nothing special about it, judged.

        A check goes on from a wrong answer, to see what it can add. This is None only if that
        answer cannot be had again, so that nothing can be held to it.
        """
        earlier = self.errors
        call = self.call(trial, case)
        right = self.judge(call)
        self._plain_errors |= self.errors - earlier
        return call if right or self._steady(call) else None

    def _launch(self, placed: Arguments, case: Case) -> object:
        """Only the first call is watched for work on the CPU, as that slows it."""
        if self._has_called:
            return self.subject.launch(placed.values, case.block_dim)
        returned, doubts = self.subject.launch_on_the_device(placed.values, case.block_dim)
        self._has_called = True
        self.report(doubts)
        return returned

    def _steady(self, call: Call) -> bool:
        """Whether a wrong answer comes again."""
        case = call.arguments.case
        if self.heap.poisons:
            return self.holds(self.call(call.trial, case), call.outputs, self.on_call(2))
        # Unwritten elements hold whatever the allocator's blocks last did, so that is varied.
        for fill in SECOND_POISONS[:2]:
            arguments = self.place(call.trial, case)
            blocks = [
                torch.full((one.nbytes,), fill, dtype=torch.uint8).to(one.device)
                for one in call.results
                if one is not None
            ]
            self.subject.wait()
            del blocks
            if self.faults(self.call(call.trial, case, arguments=arguments), call.outputs):
                return False
        return True

    def _with_doubts(self, error: Finding) -> Finding:
        """Says where the fault may lie in what the harness assumed, and not in the op."""
        suite, notes = self.suite, []
        if suite.inferred:
            notes.append(
                f"this op has no suite, so {suite.reference} was taken as its reference; "
                f"to choose another, run `opharness init {suite.op.name}`"
            )
        if self.case.pattern == "nonfinite" and error.cause == Cause.NOT_FINITE:
            notes.append(_FINITE_ONLY)
        return replace(error, details=(*error.details, *(("note", note) for note in notes)))

    def _left_poison(self, call: Call) -> bool:
        """Whether poison in the outputs was there from the start, not read from an input."""

        def contain(outputs: Outputs, byte: int) -> bool:
            return any(one is not None and bool(made_of(one, byte).any()) for one in outputs)

        if not (self.heap.poisons and contain(call.outputs, POISON)):
            return False
        fill = second_poison(call.bases)
        return contain(
            self.call(call.trial, call.arguments.case, Fills(allocated=fill)).outputs, fill
        )


def _heap(subject: Subject, case: Case) -> Heap:
    device = subject.device
    if isinstance(device.guards, Heap):
        return device.guards
    if subject.suite.allocator(case) == "guarded":
        # torch_npu keeps a tensor's format with its storage, so that cannot lie in a larger one.
        return PaddedTensors(device.torch_device, bands=device.torch_device.type != "npu")
    return Heap()
