"""Transposed, sliced, offset and expanded views give what their dense copies give."""

from dataclasses import replace
from typing import Any

from opharness.checks import memory
from opharness.checks.examination import Circumstance, Examination
from opharness.suite import TensorList, TensorSpec

_STRIDES = "the kernel takes {0} for dense; call {0}.contiguous() first, or refuse with TORCH_CHECK"
_OFFSET = "take {0}'s address from data_ptr(), not from its storage, and assume no alignment"


def check(exam: Examination) -> None:
    call = exam.call()
    if exam.trial.expected is not None:
        findings = exam.trial.compare(call.outputs, call.blocks, call.poison).findings
        if all(finding.severity != "error" for finding in findings):
            return memory.check(exam, call, exam.judge(call))
    # The view is to blame only if the same values are handled rightly without it.
    arguments = tuple((name, _dense(argument)) for name, argument in exam.case.arguments)
    dense = exam.call(case=replace(exam.case, arguments=arguments))
    if exam.judge(dense) and exam.holds(call, dense.outputs, _circumstance(exam)):
        memory.check(exam, call, True)


def _dense(argument: Any) -> Any:
    if isinstance(argument, TensorList):
        return TensorList(tuple(map(_dense, argument.items)))
    return replace(argument, layout="contiguous") if isinstance(argument, TensorSpec) else argument


def _circumstance(exam: Examination) -> Circumstance:
    views = [
        (name, spec.layout)
        for name, argument in exam.case.arguments
        for spec in (argument.items if isinstance(argument, TensorList) else [argument])
        if isinstance(spec, TensorSpec) and spec.layout != "contiguous"
    ]
    name, layout = views[0] if views else ("an argument", "strided")
    when = f"when {name} is {'an' if layout[0] in 'eo' else 'a'} {layout} view"
    if layout == "offset":
        return Circumstance("layouts", when, f"ignores the offset of {name}", _OFFSET.format(name))
    return Circumstance("layouts", when, f"ignores the strides of {name}", _STRIDES.format(name))
