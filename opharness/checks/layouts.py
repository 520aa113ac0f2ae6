"""Transposed, sliced, offset and expanded views give what their dense copies give."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from opharness.checks import memory
from opharness.checks.call import Call
from opharness.checks.examination import Circumstance, Examination
from opharness.checks.repeats import on_call
from opharness.device.faults import Refusal
from opharness.results import Finding
from opharness.suite.case import Case, Layout, TensorList, TensorSpec

_STRIDES = "the kernel takes {0} for dense; call {0}.contiguous() first, or refuse with TORCH_CHECK"
_OFFSET = "take {0}'s address from data_ptr(), not from its storage, and assume no alignment"


def check(exam: Examination) -> None:
    call = exam.call()
    vouched = exam.trial.expected is not None and exam.judge(call, quietly=True)
    if not vouched and not _as_if_dense(exam, call):
        return
    memory.check(exam, call, right=True)
    if not exam.failed:
        _all_at_once(exam, call)


def _as_if_dense(exam: Examination, call: Call) -> bool:
    """The view is to blame only if the same values go right without it, and wrong with it again."""
    dense = exam.call(case=_laid_out(exam.case))
    if not exam.judge(dense):
        return False
    if faults := exam.faults(call, dense.outputs):
        steady = exam.faults(exam.call(), dense.outputs)
        exam.report(map((_circumstance(exam) if steady else on_call(exam, 1)).explain, faults))
    return not faults


def _all_at_once(exam: Examination, call: Call) -> None:
    """Ops have short cuts for arguments that are laid out alike."""
    names = list(dict.fromkeys(placed.parameter for placed in call.arguments.tensors))
    twist = exam.case.twist
    if len(names) < 2 or twist is None or twist.argument != names[0]:
        return
    if twist.kind != "transposed" and twist.kind != "sliced":
        return
    layout = twist.kind

    def faults(views: list[str]) -> list[Finding]:
        try:
            return exam.faults(exam.call(case=_laid_out(exam.case, layout, views)), call.outputs)
        except Refusal:
            return []

    # If one view is enough, that is for its own case to report.
    if (found := faults(names)) and not any(faults([name]) for name in names[1:]):
        when = f"when every tensor is a {layout} view"
        hint = "equal strides do not make tensors contiguous; the output must follow them too"
        exam.report(
            map(Circumstance("layouts", when, "ignores equal strides", hint).explain, found)
        )


def _laid_out(case: Case, layout: Layout = "contiguous", views: Collection[str] = ()) -> Case:
    """The case with these arguments in this layout, and the others dense."""

    def changed(argument: Any, layout: Layout) -> Any:
        if isinstance(argument, TensorList):
            return TensorList(tuple(replace(item, layout=layout) for item in argument.items))
        return replace(argument, layout=layout) if isinstance(argument, TensorSpec) else argument

    arguments = [
        (name, changed(argument, layout if name in views else "contiguous"))
        for name, argument in case.arguments
    ]
    return replace(case, arguments=tuple(arguments))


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
