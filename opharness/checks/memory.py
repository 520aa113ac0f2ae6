"""Unwritten elements, and results that depend on what memory held: one call on two poisons."""

import zlib
from collections.abc import Iterator

import torch

from opharness.checks import agreement
from opharness.checks.call import Call, Fills
from opharness.checks.compare import locate, wrong_map
from opharness.checks.examination import Circumstance, Examination
from opharness.checks.repeats import on_call
from opharness.checks.views import POISON
from opharness.results import Finding

# NaN slips through a maximum or a comparison, so the second poison is a number: as a float of any
# width, these bytes are huge, hugely negative and ordinary.
_SECOND_FILLS = (0x7B, 0xFB, 0x3C)
_TWICE_UP_TO = 1 << 21  # bytes of input and output; above it, a reference and NaN must do

_NO_GUARDS = Finding(
    "memory",
    "warning",
    "was checked with poison alone: guard bands were not run, as torch_npu took no allocator",
    "guard bands not run",
)
_UNSET = Circumstance(
    "memory",
    "when the memory that it allocates held other bytes",
    "reads memory that it has not written",
    "an output or workspace is read before it is written; start sums and flags from zero",
)
_OVERREAD = Circumstance(
    "memory",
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
    size = sum(one.nbytes for one in (*first.bases, *first.outputs) if one is not None)
    if size > _TWICE_UP_TO and right and first.trial.expected is not None:
        return
    shapes = repr([base.shape for base in first.bases])
    fill = _SECOND_FILLS[zlib.crc32(shapes.encode()) % len(_SECOND_FILLS)]
    second = exam.call(fills=Fills(fill, fill))
    if agreement.identical(second.outputs, first.outputs):
        return
    if unwritten := list(_unwritten(first, second, fill, exam.suite.nondeterministic)):
        return exam.report(unwritten)
    if right:
        faults = exam.faults(second, first.outputs)
    else:
        faults = [] if exam.suite.nondeterministic else agreement.check(second, first.outputs)
    if faults:
        exam.report(map(_blame(exam, first, second, fill).explain, faults))


def _blame(exam: Examination, first: Call, second: Call, fill: int) -> Circumstance:
    """The two calls differ. The poison is to blame only if each of them can be had again."""

    def repeats(call: Call, fills: Fills) -> bool:
        return not agreement.check(exam.call(fills=fills), call.outputs)

    if not (repeats(first, Fills()) and repeats(second, Fills(fill, fill))):
        return on_call(exam, 2)
    return _OVERREAD if repeats(first, Fills(POISON, fill)) else _UNSET


def _unwritten(first: Call, second: Call, fill: int, random: bool) -> Iterator[Finding]:
    pairs = zip(first.names[: len(first.results)], first.outputs, second.outputs, strict=False)
    for name, one, other in pairs:
        if one is None or other is None or not agreement.alike(one, other):
            continue
        if random and one.itemsize < 4:  # so few bits would match both poisons by chance
            continue
        untouched = _made_of(one, POISON) & _made_of(other, fill)
        if count := int(untouched.sum()):
            place = locate(untouched, one.itemsize, first.blocks)
            hint = place.hint or "torch.empty leaves old bytes; write every element"
            yield Finding(
                "memory",
                "error",
                f"leaves {count:,} of {one.numel():,} elements of {name} unwritten",
                f"leaves {name} unwritten",
                (("where", place.text), ("hint", hint)),
                wrong_map(untouched),
            )


def _made_of(values: torch.Tensor, byte: int) -> torch.Tensor:
    flat = torch.empty(values.numel(), dtype=values.dtype)
    flat.view(values.shape).copy_(values)
    return (flat.view(torch.uint8) == byte).view(*values.shape, values.itemsize).all(-1)
