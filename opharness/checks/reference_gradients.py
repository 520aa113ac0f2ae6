"""The reference's gradients, as outputs for the comparator to judge by."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from opharness.checks.calling.trial import Trial
from opharness.compare import Expected, flatten
from opharness.compare.evidence import Evidence
from opharness.compare.reference_runs import Reference
from opharness.compare.rounding.arithmetic import Arithmetic
from opharness.device.faults import Skip

Gradients = Sequence[Tensor | None]

_INCOMING = "incoming gradients"  # no argument of an op can have this name


def backward(results: Gradients, weights: Gradients, leaves: list[Tensor]) -> Gradients:
    pairs = zip(results, weights, strict=False)
    live = [(y, w) for y, w in pairs if y is not None and w is not None and y.requires_grad]
    if not live:
        return [None] * len(leaves)
    outputs, incoming = [y for y, _ in live], [w.to(y.dtype) for y, w in live]
    return torch.autograd.grad(outputs, leaves, incoming, allow_unused=True)


def expected_gradients(trial: Trial, names: list[str], weights: Gradients) -> dict[str, Expected]:
    """For the inputs of these names, such as "x" or "tensors[2]"."""

    def differentiate(**arguments: Any) -> list[Tensor]:
        incoming = arguments.pop(_INCOMING)
        leaves = [_named(arguments)[name].requires_grad_() for name in names]
        with torch.enable_grad():
            found = backward(flatten(trial.reference(**arguments)), incoming, leaves)
        if all(one is None for one in found):
            raise Skip("the reference has no gradient")
        pairs = zip(leaves, found, strict=True)
        return [torch.zeros_like(leaf) if one is None else one for leaf, one in pairs]

    reference = Reference(differentiate, trial.inputs | {_INCOMING: list(weights)})
    try:
        golden = reference.run(torch.float64)
    except Skip:
        raise
    except Exception as error:
        raise Skip(f"the reference cannot be differentiated: {error}") from None
    evidence = Evidence(reference, golden, Arithmetic(), is_backward=True)
    return {
        name: Expected(true, _named(trial.inputs)[name].dtype, "", index, evidence)
        for index, (name, true) in enumerate(zip(names, golden, strict=True))
        if true is not None
    }


def _named(arguments: dict[str, Any]) -> dict[str, Any]:
    lists = {name: one for name, one in arguments.items() if isinstance(one, list | tuple)}
    return arguments | {
        f"{name}[{at}]": item for name, items in lists.items() for at, item in enumerate(items)
    }
