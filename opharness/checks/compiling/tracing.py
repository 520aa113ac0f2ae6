"""Traced with symbolic sizes and functionalised, the op still does what a plain call does."""

from collections.abc import Iterator

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Circumstance, Examination
from opharness.checks.compiling.compiled_op import CompiledOp, Trace, Untraceable
from opharness.checks.memory import mutation
from opharness.device.faults import Refusal, Unsupported
from opharness.results import Finding, Severity

_SIZES_HINT = (
    "use sym_sizes(), sym_size() and at::empty_symint in C++; in Python, use x.shape and neither "
    "int() nor len()"
)
_COMPILED = Circumstance(
    Check.COMPILE,
    "under torch.compile",
    "differs when compiled",
    "torch.compile drops, moves and copies by what the schema says; mark each written argument "
    "Tensor(a!), and count on no argument's address",
)
_NO_META = Finding(
    Check.COMPILE, "warning", "has no Meta kernel, so torch.compile cannot trace it", "no Meta"
).with_hint("register one for the Meta key, or with torch.library.register_fake")


def check(exam: Examination) -> None:
    if exam.suite.op.lacks_meta:
        exam.report([_NO_META])
        raise Unsupported("cannot be compiled: it has no Meta kernel")
    if (first := exam.plain_call()) is None:
        return
    if first.arguments.moved:
        raise Unsupported("cannot be compiled: it resizes an argument")
    try:
        return _with_symbols(exam, first)
    except Untraceable as error:
        message = f"cannot be traced with symbolic sizes: {error}"
    try:
        with CompiledOp(exam, symbolic=False) as compiled:
            _holds(exam, compiled, first)
    except Untraceable as error:
        raise Unsupported(f"cannot be compiled: {error}") from error
    exam.fail(message, _SIZES_HINT, "needs constant sizes")


def _with_symbols(exam: Examination, first: Call) -> None:
    with CompiledOp(exam, symbolic=True) as compiled:
        if not _holds(exam, compiled, first):
            return
        others = [call for case in exam.case.neighbours if (call := exam.call_beside(case, 0))]
        served = [one for one in others if _constants(one) == _constants(first)]
        exam.report(_fixed_sizes(compiled.traces[0], first, served))
        for other in (served or others)[:1]:
            _holds(exam, compiled, other)


def _constants(call: Call) -> list[object]:
    """What a trace is made for, besides the sizes."""
    tensors = call.arguments.tensors
    names = {one.parameter for one in tensors}
    plain = [repr(value) for name, value in call.arguments.values.items() if name not in names]
    return [*plain, *((one.name, one.tensor.dim(), one.tensor.dtype) for one in tensors)]


def _holds(exam: Examination, compiled: CompiledOp, model: Call) -> bool:
    try:
        call = compiled.call_like(model)
    except Refusal as refusal:
        exam.fail(f"raised {refusal} {_COMPILED.when}", _COMPILED.hint, "raises when compiled")
        return False
    if {one.cause for one in mutation.check(model)} - {one.cause for one in mutation.check(call)}:
        exam.fail(
            f"loses a write that its schema does not declare {_COMPILED.when}", _COMPILED.hint
        )
        return False
    return exam.holds_if_steady(call, model, _COMPILED)


def _fixed_sizes(trace: Trace, first: Call, others: list[Call]) -> Iterator[Finding]:
    """A size that the op takes other values of, and that the trace has made a constant.

    A model's widths never change, so it is an error only for a result's outermost size.
    """
    fixed = [
        (at, dim)
        for at, placed in enumerate(first.arguments.tensors)
        for dim, size in enumerate(placed.tensor.shape)
        if size > 1 and trace.inputs[at][dim]  # torch itself fixes sizes of 0 and 1
    ]
    found = []
    for other in others:
        pairs = list(zip(first.arguments.tensors, other.arguments.tensors, strict=True))
        for at, dim in fixed:
            was, now = (one.tensor.shape[dim] for one in pairs[at])
            if was != now:
                severity: Severity = "error" if _fixes_rows(trace, first, other) else "warning"
                found.append(_finding(f"{pairs[at][0].name}.shape[{dim}]", severity))
    yield from sorted(found, key=lambda one: one.severity)[:1]
    free = any(not all(one) for one in trace.inputs)
    if fixed and not (others or free):  # no other size is known to be legal
        yield _finding("every size", "warning")


def _fixes_rows(trace: Trace, first: Call, other: Call) -> bool:
    return any(
        one is not None and new is not None and any(fixed[:1]) and one.shape[:1] != new.shape[:1]
        for fixed, one, new in zip(trace.outputs, first.results, other.results, strict=False)
    )


def _finding(size: str, severity: Severity) -> Finding:
    message = f"has a Meta kernel that makes {size} a constant, so each new size is compiled again"
    return Finding(Check.COMPILE, severity, message, "constant size").with_hint(_SIZES_HINT)
