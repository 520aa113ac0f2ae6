"""One call of the op, and all that it left behind."""

from dataclasses import dataclass

import torch

from opharness.checks.trial import Outputs, Trial
from opharness.checks.views import Arguments
from opharness.ops.schema import OpInfo


@dataclass(frozen=True)
class Call:
    trial: Trial
    arguments: Arguments
    results: list[torch.Tensor | None]  # on the device
    bases: list[torch.Tensor]  # each tensor argument's memory afterwards, on the CPU
    outputs: Outputs
    names: list[str]  # of the outputs
    blocks: int | None

    @staticmethod
    def read(
        trial: Trial,
        arguments: Arguments,
        results: list[torch.Tensor | None],
        blocks: int | None,
        bases: list[torch.Tensor] | None = None,
    ) -> "Call":
        """Fetches from an idle device. `bases` stand for the arguments' own, if given."""
        op = trial.suite.op
        fetched = [_fetch(base) for base in bases or (one.base for one in arguments.tensors)]
        outputs: Outputs = [None if result is None else _fetch(result) for result in results]
        names = result_names(op, len(results))
        mutated = {one.name for one in op.parameters if one.mutated}
        for at, placed in enumerate(arguments.tensors):
            if placed.parameter in mutated:
                # An `out` argument may rightly be resized.
                outputs.append(
                    _fetch(placed.tensor) if placed.moved else placed.within(fetched[at])
                )
                names.append(f"argument {placed.name}")
        return Call(trial, arguments, results, fetched, outputs, names, blocks)


def result_names(op: OpInfo, count: int) -> list[str]:
    if count == 1:
        return ["its output"]
    given = op.returns if len(op.returns) == count else [""] * count
    return [f"output {name or at}" for at, name in enumerate(given)]


def _fetch(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype == torch.bool:  # as bytes, or the copy would turn poison into True
        return _fetch(tensor.view(torch.uint8)).view(torch.bool)
    return tensor.detach().to("cpu", copy=True)
