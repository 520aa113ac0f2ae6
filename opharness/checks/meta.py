"""The Meta kernel, which torch.compile believes, against the real outputs."""

from collections.abc import Iterator

import torch

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Examination
from opharness.compare import flatten
from opharness.device.faults import Refusal, Skip
from opharness.results import Cause, Finding, Label, Severity

_HINT = (Label.HINT, "torch.compile plans memory by the Meta kernel; make it follow the real one")
_FORM = (Cause.SHAPE, Cause.DTYPE, Cause.OUTPUT_COUNT, Cause.MISSING_OUTPUT)
# How torch words the refusals that are no fault of the op's.
_NEEDS_VALUES = ("data-dependent", "get_ctx", "cannot be called on meta", "out of meta tensor")


def check(exam: Examination) -> None:
    if (call := exam.plain_call()) is None:
        return
    if any((Check.ACCURACY, cause) in exam.errors for cause in _FORM):
        return  # the real kernel is the one that is wrong
    arguments = exam.outline()
    try:
        predicted = flatten(exam.subject.launch(arguments.values, exam.case.block_dim))
    except Refusal as refusal:
        if any(words in str(refusal) for words in _NEEDS_VALUES):
            raise Skip("the op needs its inputs' values to know its outputs") from None
        return exam.report([_finding(f"raises {refusal}", "raises")])
    exam.subject.wait()
    exam.report(_differences(predicted, call))


def _differences(predicted: list[torch.Tensor | None], call: Call) -> Iterator[Finding]:
    if len(predicted) != len(call.results):
        yield _finding(f"gives {len(predicted)} outputs, not {len(call.results)}", "count")
        return
    for name, meta, real in zip(call.names, predicted, call.results, strict=False):
        if meta is None or real is None:
            if meta is not real:
                yield _finding(f"disagrees on whether {name} is None", "count")
        elif meta.shape != real.shape:
            shapes = f"{tuple(meta.shape)}, not {tuple(real.shape)}"
            yield _finding(f"gives {name} the shape {shapes}", "shape")
        elif meta.dtype != real.dtype:
            yield _finding(f"gives {name} the dtype {meta.dtype}, not {real.dtype}", "dtype")
        elif real.numel() and _steps(meta) != _steps(real):
            # Where an input is a view, torch.compile is free to pass a dense copy instead.
            views = any(placed.view for placed in call.arguments.tensors)
            strides = f"gives {name} the strides {meta.stride()}, not {real.stride()}"
            yield _finding(strides, "strides", "warning" if views else "error")


def _steps(tensor: torch.Tensor) -> list[int]:
    return [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def _finding(what: str, cause: str, severity: Severity = "error") -> Finding:
    return Finding(Check.META, severity, f"has a Meta kernel that {what}", cause, (_HINT,))
