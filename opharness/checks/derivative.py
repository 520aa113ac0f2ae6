"""The reference's gradients, and how far from them a sound backward may be.

A backward pass is many rounded steps, so it gets a looser allowance than a forward one.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from opharness.checks.examination import Examination
from opharness.checks.views import place
from opharness.compare import flatten
from opharness.device.faults import Skip

_ROUNDINGS = 4  # of the coarsest dtype in the call
_FLOOR = 1e-4
_DRAWS = 2

Gradients = Sequence[Tensor | None]


@dataclass(frozen=True)
class Truth:
    gradient: Tensor
    allowance: Tensor


def backward(results: Gradients, weights: Gradients, leaves: list[Tensor]) -> Gradients:
    pairs = zip(results, weights, strict=False)
    live = [(y, w) for y, w in pairs if y is not None and w is not None and y.requires_grad]
    if not live:
        return [None] * len(leaves)
    outputs, incoming = [y for y, _ in live], [w.to(y.dtype) for y, w in live]
    return torch.autograd.grad(outputs, leaves, incoming, allow_unused=True)


def random_weights(outputs: Gradients, rng: torch.Generator) -> list[Tensor | None]:
    """An incoming gradient for each floating-point output."""
    return [
        torch.randn(one.shape, generator=rng).to(one.dtype)
        if one is not None and one.is_floating_point()
        else None
        for one in outputs
    ]


def truths(
    exam: Examination, values: dict[str, Tensor], weights: Gradients, rng: torch.Generator
) -> dict[str, Truth]:
    """For each of the inputs in `values`."""
    dtypes = [one.dtype for one in (*values.values(), *weights) if one is not None]
    eps = max(torch.finfo(dtype).eps for dtype in dtypes)
    tolerance = exam.suite.tolerance(exam.case.dtype, 0, "")
    relative = max(_ROUNDINGS * eps, _FLOOR, tolerance.rtol or 0)
    exact = {name: value.double() for name, value in values.items()}
    golden = _differentiate(exam, exact, weights)
    sizes = {name: true.abs() for name, true in golden.items()}
    spreads = {name: torch.zeros_like(true) for name, true in golden.items()}

    def widen(other: dict[str, Tensor]) -> None:
        for name, true in golden.items():
            spreads[name] = spreads[name].maximum((other[name] - true).abs().nan_to_num(torch.inf))

    for _ in range(_DRAWS):
        # Terms that cancel under these weights show their size under others.
        for name, other in _differentiate(exam, exact, random_weights(weights, rng)).items():
            sizes[name] = sizes[name].fmax(other.abs())
        # At a kink or a tie, a nudge to the inputs moves the true gradient.
        nudges = {name: _nudge(value, max(eps / 2, 1e-6), rng) for name, value in exact.items()}
        for sign in (1, -1):
            moved = {name: value + sign * nudges[name] for name, value in exact.items()}
            widen(_differentiate(exam, moved, weights))
    with contextlib.suppress(Skip):  # as good as torch's own, at the same precision, will do
        widen(_differentiate(exam, values, weights))

    found = {}
    for name, true in golden.items():
        typical = sizes[name].nan_to_num(0, 0, 0).median() if true.numel() else 0.0
        absolute = (tolerance.atol or 0) + torch.finfo(values[name].dtype).tiny
        found[name] = Truth(true, relative * (sizes[name] + typical) + 3 * spreads[name] + absolute)
    return found


def _differentiate(
    exam: Examination, points: dict[str, Tensor], weights: Gradients
) -> dict[str, Tensor]:
    """The reference's gradients, with these inputs in the place of the case's."""
    arguments = place(exam.case, exam.trial.inputs, torch.device("cpu")).values
    leaves = {name: point.clone().requires_grad_() for name, point in points.items()}
    for name, value in arguments.items():
        if isinstance(value, list):
            arguments[name] = [leaves.get(f"{name}[{at}]", item) for at, item in enumerate(value)]
        else:
            arguments[name] = leaves.get(name, value)
    try:
        with torch.enable_grad():
            results = flatten(exam.trial.reference(**arguments))
            found = backward(results, weights, list(leaves.values()))
    except Exception as error:
        raise Skip(f"the reference cannot be differentiated: {error}") from None
    if all(one is None for one in found):
        raise Skip("the reference has no gradient")
    pairs = zip(points.items(), found, strict=True)
    return {name: torch.zeros_like(point) if one is None else one for (name, point), one in pairs}


def _nudge(values: Tensor, size: float, rng: torch.Generator) -> Tensor:
    noise = torch.randn(values.shape, generator=rng, dtype=torch.float64)
    return size * noise * (values.abs() + 1e-20)  # a zero has to move too
