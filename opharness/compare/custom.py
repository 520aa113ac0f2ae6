"""A suite's own comparison, for outputs with more than one right answer."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from opharness.check_table import Check
from opharness.compare.expected import Expected
from opharness.errors import UserError
from opharness.results import Finding


def run_custom(
    function: Callable[..., Any],
    actuals: Sequence[torch.Tensor | None],
    expected: Sequence[Expected | None],
    inputs: Mapping[str, Any],
    check: Check,
) -> list[Finding]:
    name = getattr(function, "__name__", "comparison")
    wanted = [None if one is None else one.golden.to(one.dtype) for one in expected]

    def objection(outputs: Sequence[torch.Tensor | None]) -> str | None:
        pair = [side[0] if len(side) == 1 else tuple(side) for side in (outputs, wanted)]
        takes_inputs = len(inspect.signature(function).parameters) > 2
        try:
            verdict = function(*pair, inputs) if takes_inputs else function(*pair)
        except AssertionError as error:
            return " ".join(str(error).split()) or "an assertion failed"
        if isinstance(verdict, str):
            return verdict or None
        passed = verdict is None or bool(torch.as_tensor(verdict).all())
        return None if passed else "it returned False"

    try:
        reason = objection(actuals)
    except Exception as error:
        raise UserError(
            f"the suite's comparison {name} raised {type(error).__name__}: {error}\n"
            f"It is called as {name}(actual, expected) or {name}(actual, expected, inputs), and "
            "fails a case by an assertion, or by returning False or a message."
        ) from None
    if reason:
        message = f"fails the suite's comparison, {name}"
        return [Finding(check, "error", message, "own comparison", (("reason", reason),))]

    zeros = [None if one is None else torch.zeros_like(one) for one in actuals]
    try:
        vacuous = any(one is not None and one.numel() for one in zeros) and not objection(zeros)
    except Exception:  # it need not be ready for zeros
        vacuous = False
    message = f"would pass the suite's comparison, {name}, with zeros too"
    return [Finding(Check.VACUOUS, "warning", message, "zeros would pass")] if vacuous else []
