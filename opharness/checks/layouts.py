"""A view gives what the same values give as the suite lays them out, which is mostly densely."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.calling.trial import Outputs
from opharness.checks.memory import poisoned_calls
from opharness.device.faults import Refusal
from opharness.results import Finding
from opharness.suite.case import Case, Layout, TensorList, TensorSpec

_STRIDES = "the kernel takes {0} for dense; call {0}.contiguous() first, or refuse with TORCH_CHECK"
_OFFSET = "take {0}'s address from data_ptr(), not from its storage, and assume no alignment"
_OUTER = "dense rows or pages need not lie end to end; step by {0}'s outermost stride, or check it"


def check(exam: Examination) -> None:
    assert exam.case.variation is not None
    name, layout = exam.case.variation.argument, cast(Layout, exam.case.variation.kind)
    try:
        call = exam.call()
    except Refusal:
        _together(exam, name, layout, None)  # it may take views only if their strides are equal
        raise
    vouched = exam.trial.expected is not None and exam.judge(call, quietly=True)
    if not vouched and not _as_if_plain(exam, call, _circumstance(name, layout)):
        return
    poisoned_calls.check(exam, call, right=True)
    _together(exam, name, layout, call.outputs)


def _as_if_plain(exam: Examination, call: Call, circumstance: Circumstance) -> bool:
    """The view is to blame only for what goes right without it, and wrong with it again."""
    if (plain := exam.plain_call(case=_laid_out(exam))) is None:
        return False
    if faults := exam.faults(call, plain.outputs):
        steady = exam.faults(exam.call(), plain.outputs)
        exam.report(map((circumstance if steady else exam.on_call(1)).explain, faults))
    return not faults


def _together(exam: Examination, name: str, layout: Layout, model: Outputs | None) -> None:
    """Ops have short cuts for arguments that are laid out alike, as key and value caches are."""
    if layout not in ("transposed", "sliced", "padded"):
        return
    shapes = {one.parameter: one.tensor.shape for one in exam.outline().tensors}
    if layout == "padded":
        shapes = {one: shape for one, shape in shapes.items() if len(shape) > 1}
    alike = [one for one, shape in shapes.items() if shape == shapes.get(name)]

    def faults(views: list[str], model: Outputs) -> list[Finding]:
        try:
            return exam.faults(exam.call(case=_laid_out(exam, layout, views)), model)
        except Refusal:
            return []

    groups = {tuple(alike): f"each of {', '.join(alike)}", tuple(shapes): "every tensor"}
    for names, which in groups.items():
        if len(names) < 2 or names[0] != name:
            continue
        if model is None:
            if (plain := exam.plain_call(case=_laid_out(exam))) is None:
                return
            model = plain.outputs
        # If one view is enough, that is for its own case to report.
        found = faults(list(names), model)
        if found and not any(faults([one], model) for one in names[1:]):
            when = f"when {which} is a {layout} view"
            hint = "equal strides do not make tensors contiguous; the output must follow them too"
            blame = Circumstance(Check.LAYOUTS, when, "ignores equal strides", hint)
            return exam.report(map(blame.explain, found))


def _laid_out(
    exam: Examination, layout: Layout = "contiguous", views: Collection[str] = ()
) -> Case:
    """The case with these arguments in this layout, and the others as the suite has them."""
    declared = () if exam.case.given else exam.suite.space.tensors
    layouts = {one.name: one.layout for one in declared}
    layouts |= dict.fromkeys(views, layout)

    def changed(name: str, argument: Any) -> Any:
        if isinstance(argument, TensorList):
            return TensorList(tuple(changed(name, item) for item in argument.items))
        is_tensor = isinstance(argument, TensorSpec)
        return replace(argument, layout=layouts.get(name, "contiguous")) if is_tensor else argument

    arguments = tuple((name, changed(name, argument)) for name, argument in exam.case.arguments)
    return replace(exam.case, arguments=arguments)


def _circumstance(name: str, layout: Layout) -> Circumstance:
    when = f"when {name} is {'an' if layout[0] in 'eo' else 'a'} {layout} view"
    what = "offset" if layout == "offset" else "strides"
    hint = {"offset": _OFFSET, "padded": _OUTER}.get(layout, _STRIDES)
    return Circumstance(Check.LAYOUTS, when, f"ignores the {what} of {name}", hint.format(name))
