"""The comparator, for hand-written tests."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch

from opharness.compare.comparison import Context, compare_all
from opharness.compare.expected import Expected
from opharness.compare.formats import inexact
from opharness.compare.from_reference import WIDE, expect_from
from opharness.compare.reference_runs import Reference, flatten, map_tensors
from opharness.compare.standards import NAMED
from opharness.results import Finding
from opharness.suite.tolerance import StandardName, Tolerance


def assert_close(
    actual: Any,
    expected: Any,
    *,
    inputs: Sequence[Any] = (),
    standard: str = "auto",
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Raises an AssertionError that says where and how `actual` is wrong.

    `actual` is a tensor on any device, or a sequence of them. `expected` is the like, in the same
    dtype or a wider one; or it is a reference function, which is then called on `inputs` and gives
    `auto` the most to go on. `rtol` and `atol`, given together, replace the standard.

    NaN must be in the same places. If zeros would have passed too, there is a warning.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None) or not ((rtol or 0) >= 0 and (atol or 0) >= 0):
        raise ValueError(f"give both rtol and atol, each 0 or more, or neither; got {rtol}, {atol}")
    if standard not in NAMED:
        raise ValueError(f"there is no standard {standard!r}: choose one of {', '.join(NAMED)}")
    actuals = _on_cpu(flatten(actual))
    wanted = _computed(expected, inputs) if callable(expected) else _given(expected, actuals)
    if not actuals and not wanted:
        raise ValueError("there is nothing to compare: neither side holds a tensor")
    tolerances = [Tolerance(cast(StandardName, standard), rtol, atol)] * len(wanted)
    findings = compare_all(actuals, wanted, tolerances, Context(verdict_only=True)).findings
    if errors := [_text(finding) for finding in findings if finding.severity == "error"]:
        raise AssertionError("\n\n".join(errors))
    for finding in findings:
        warnings.warn(_text(finding), stacklevel=2)


def _on_cpu(values: list[Any]) -> Any:
    return map_tensors(lambda one: one.detach().cpu(), values)


def _computed(function: Callable[..., Any], inputs: Sequence[Any]) -> list[Expected | None]:
    values = _on_cpu([inputs] if isinstance(inputs, torch.Tensor) else list(inputs))
    named = {f"inputs[{place}]": value for place, value in enumerate(values)}
    return expect_from(Reference(lambda **given: function(*given.values()), named), "the result")


def _given(expected: Any, actuals: list[torch.Tensor | None]) -> list[Expected | None]:
    goldens = _on_cpu(flatten(expected))

    def one(index: int, golden: torch.Tensor) -> Expected:
        actual = actuals[index] if index < len(actuals) else None
        dtype = golden.dtype
        if actual is not None and inexact(dtype) and actual.itemsize < golden.itemsize:
            alike = inexact(actual.dtype) and actual.is_complex() == golden.is_complex()
            dtype = actual.dtype if alike else dtype
        name = f"output {index}" if len(goldens) > 1 else ""
        return Expected(
            golden, dtype, name, working=torch.float64 if dtype in WIDE else torch.float32
        )

    return [None if golden is None else one(i, golden) for i, golden in enumerate(goldens)]


def _text(finding: Finding) -> str:
    details = "".join(f"\n  {label:<8} {text}" for label, text in finding.details)
    return f"The result {finding.message}" + (f"\n{details}" if details else "")
