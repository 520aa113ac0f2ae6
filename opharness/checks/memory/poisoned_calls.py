"""Unwritten elements, and results that depend on what memory held: one call on two poisons."""

from collections.abc import Iterator

import torch

from opharness.check_table import Check
from opharness.checks.calling import same_answer
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.compare.error_patterns import locate, wrong_map
from opharness.inputs.poison import POISON, Fills, made_of, second_poison
from opharness.results import Finding, Label

_TWICE_UP_TO = 1 << 21  # bytes of input and output; above it, a reference and NaN must do

_NO_GUARDS = Finding(
    Check.MEMORY,
    "warning",
    "had poison alone: guard bands were not run, as their allocator could not be installed",
    "guard bands not run",
)
_UNSET = Circumstance(
    Check.MEMORY,
    "when the memory that it allocates held other bytes",
    "reads memory that it has not written",
    "an output or workspace is read before it is written; start sums and flags from zero",
)
_OVERREAD = Circumstance(
    Check.MEMORY,
    "when the memory round its inputs held other bytes",
    "reads outside an input",
    "a load runs past an input, or into the gaps of a view; mask the tail, and follow strides",
)


def check(exam: Examination, first: Call, right: bool) -> None:
    """`first` ran on the usual poison, and `right` says that no reference faulted it."""
    if not exam.heap.poisons:
        return
    if exam.device.guards is None and exam.device.torch_device.type == "npu":
        exam.report([_NO_GUARDS])
    if first.nbytes > _TWICE_UP_TO and right and first.trial.expected is not None:
        return
    fill = second_poison(first.bases)
    second = exam.call(fills=Fills(fill, fill))
    if same_answer.identical(second.outputs, first.outputs):
        return exam.report(_odd_bools(first))
    if unwritten := list(_unwritten(first, second, fill, exam.suite.nondeterministic)):
        exam.left_unwritten = True
        return exam.report(unwritten, separate=right and not exam.inaccurate)
    if right:
        faults = exam.faults(second, first.outputs)
    else:
        faults = [] if exam.suite.nondeterministic else same_answer.check(second, first.outputs)
    if faults:
        # Where the first poison has spoilt the answer already, this only says why.
        separate = right or (not _has_nan(first) and bool(exam.faults(second, first.outputs)))
        exam.report(map(_blame(exam, first, second, fill).explain, faults), separate)


def _has_nan(call: Call) -> bool:
    return any(one is not None and bool(one.isnan().any()) for one in call.outputs)


def _blame(exam: Examination, first: Call, second: Call, fill: int) -> Circumstance:
    """The two calls differ. The poison is to blame only if each of them can be had again."""

    def repeats(call: Call, fills: Fills) -> bool:
        return not same_answer.check(exam.call(fills=fills), call.outputs)

    if not (repeats(first, Fills()) and repeats(second, Fills(fill, fill))):
        return exam.on_call(2)
    return _OVERREAD if repeats(first, Fills(POISON, fill)) else _UNSET


def _unwritten(first: Call, second: Call, fill: int, random: bool) -> Iterator[Finding]:
    pairs = zip(first.names[: len(first.results)], first.outputs, second.outputs, strict=False)
    for name, one, other in pairs:
        if one is None or other is None or not same_answer.alike(one, other):
            continue
        if random and one.itemsize < 4:  # so few bits would match both poisons by chance
            continue
        untouched = made_of(one, POISON) & made_of(other, fill)
        if count := int(untouched.count_nonzero()):
            place = locate(untouched, one.itemsize, first.blocks)
            hint = place.hint or "torch.empty leaves old bytes; write every element"
            yield Finding(
                Check.MEMORY,
                "error",
                f"leaves {count:,} of {one.numel():,} elements of {name} unwritten",
                f"leaves {name} unwritten",
                ((Label.WHERE, place.text), (Label.HINT, hint)),
                wrong_map(untouched),
            )


def _odd_bools(call: Call) -> Iterator[Finding]:
    for name, output in zip(call.names, call.outputs, strict=True):
        if output is None or output.dtype != torch.bool or output.numel() == 0:
            continue
        if (byte := int(output.view(torch.uint8).max())) > 1:
            message = f"stores True in {name} as the byte {byte}"
            hint = "torch's kernels take a bool to be 0 or 1"
            yield Finding(Check.MEMORY, "error", message, "bool is not 0 or 1").with_hint(hint)
