"""One call of the op, and all that it left behind."""

from dataclasses import dataclass, replace

import torch

from opharness.check_table import Check
from opharness.checks.calling.trial import Outputs, Trial
from opharness.inputs.host_memory import fetch, refetch
from opharness.inputs.placement import Arguments
from opharness.ops.schema import OpInfo


@dataclass(frozen=True)
class Call:
    trial: Trial
    arguments: Arguments
    results: list[torch.Tensor | None]  # on the device
    bases: list[torch.Tensor]  # each argument's memory afterwards: `sent` itself if unchanged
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
        outputs: Outputs = [None if result is None else fetch(result) for result in results]
        names = result_names(op, len(results))
        mutated = {one.name for one in op.parameters if one.mutated}
        fetched, watched = [], trial.suite.runs(Check.MEMORY)
        for at, placed in enumerate(arguments.tensors):
            base = bases[at] if bases else placed.base
            if placed.parameter not in mutated:
                fetched.append(refetch(base, placed.sent) if watched else placed.sent)
                continue
            fetched.append(fetch(base))
            # An `out` argument may rightly be resized.
            outputs.append(fetch(placed.tensor) if placed.moved else placed.within(fetched[at]))
            names.append(f"argument {placed.name}")
        return Call(trial, arguments, results, fetched, outputs, names, blocks)

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for one in (*self.bases, *self.outputs) if one is not None)

    def off_device(self) -> "Call":
        """The same, with only the shapes of what is on the device, so that its memory is freed."""
        tensors = tuple(
            replace(one, tensor=_outline(one.tensor), base=_outline(one.base))
            for one in self.arguments.tensors
        )
        results = [None if one is None else _outline(one) for one in self.results]
        return replace(
            self, arguments=replace(self.arguments, values={}, tensors=tensors), results=results
        )


def _outline(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")


def result_names(op: OpInfo, count: int) -> list[str]:
    if count == 1:
        return ["its output"]
    given = op.returns if len(op.returns) == count else [""] * count
    return [f"output {name or at}" for at, name in enumerate(given)]
