"""A suite's own comparison, for outputs with more than one right answer."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from opharness.check_table import Check
from opharness.compare.expected import Expected
from opharness.compare.formats import flat
from opharness.compare.proof import Proof
from opharness.compare.reference_runs import Outputs
from opharness.compare.weak_passes import has_numbers, is_answer, with_specials
from opharness.errors import UserError
from opharness.results import Cause, Finding


def run_custom(
    function: Callable[..., Any],
    actuals: Sequence[torch.Tensor | None],
    expected: Sequence[Expected | None],
    inputs: Mapping[str, Any],
    check: Check,
) -> tuple[tuple[Finding, ...], Proof]:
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
    proof, weakness = _proof(objection, wanted, expected, name)
    if reason:
        message = f"fails the suite's comparison, {name}"
        return (Finding(check, "error", message, "own comparison", (("reason", reason),)),), proof
    return (weakness,) if weakness else (), proof


def _proof(
    objection: Callable[[Outputs], str | None],
    wanted: Outputs,
    expected: Sequence[Expected | None],
    name: str,
) -> tuple[Proof, Finding | None]:
    """The outputs are tried together, since the function may leave one out on purpose."""

    def filled(value: int) -> Outputs:
        return [None if one is None else torch.full_like(one, value) for one in wanted]

    def passes(guess: Outputs, specials: Outputs = wanted) -> bool:
        pairs = zip(guess, specials, strict=True)
        tried = [a if a is None or b is None else with_specials(a, b).clone() for a, b in pairs]
        try:
            return not objection(tried)
        except Exception:  # it need not be ready for such values
            return False

    def is_right(guess: Outputs) -> bool:
        pairs = zip(guess, expected, strict=True)
        return all(is_answer(flat(one), true) for one, true in pairs if one is not None and true)

    zeros = filled(0)
    if not any(one and has_numbers(one) for one in expected):
        is_empty = not any(one is not None and one.numel() for one in wanted)
        return Proof.NOTHING if is_empty or passes(zeros, zeros) else Proof.ZEROS, None
    befores = [one.before if one else None for one in expected]
    idle = [zero if old is None else old for zero, old in zip(zeros, befores, strict=True)]
    message = f"would pass the suite's comparison, {name}, with"
    if passes(zeros):
        message += " zeros too"
        if is_right(zeros):
            message += ", as they are the right answer here"
            finding = Finding(Check.VACUOUS, "warning", message, Cause.ZEROS_EXPECTED)
            return Proof.NOTHING if passes(filled(2)) else Proof.ZEROS, finding
    elif any(old is not None for old in befores) and passes(idle) and not is_right(idle):
        message += " nothing written"
    else:
        return Proof.VALUES, None
    finding = Finding(Check.VACUOUS, "warning", message, Cause.ZEROS_PASS)
    return Proof.TOO_LOOSE, finding.with_hint(f"make {name} refuse such an answer")
