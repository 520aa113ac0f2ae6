"""One set of inputs, with what the reference makes of them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import torch

from opharness.check_table import Check
from opharness.compare import Context, Expected, compare_all, expect
from opharness.compare.comparison import Comparison
from opharness.compare.reference_runs import tensors_in
from opharness.errors import UserError
from opharness.inputs.arguments import identity, make_inputs
from opharness.ops import references
from opharness.suite import Case, Suite
from opharness.suite.tolerance import Tolerance

Outputs = list[torch.Tensor | None]  # on the CPU: the results, then the arguments written to

_resolve = lru_cache(maxsize=8)(references.resolve)


@dataclass
class Trial:
    suite: Suite
    dtype: str
    inputs: dict[str, Any]
    standard_answer: Outputs | None = None  # at the first blockDim, where there is no reference

    @staticmethod
    def of(suite: Suite, case: Case, seed: int) -> "Trial":
        return Trial(suite, case.dtype, make_inputs(suite, case, seed))

    @property
    def reference(self) -> references.Function:
        assert self.suite.reference is not None
        return _resolve(self.suite.reference, self.suite.op, self.suite.block_dim_argument)

    @cached_property
    def expected(self) -> list[Expected | None] | None:
        """None where there is no reference."""
        suite = self.suite
        if suite.reference is None or not suite.runs(Check.ACCURACY):
            return None
        try:
            return expect(self.reference, self.inputs, suite.op, suite.nondeterministic)
        except UserError as error:
            raise type(error)(f"{suite.path}: {error}" if suite.path else str(error)) from None

    @cached_property
    def tolerances(self) -> list[Tolerance]:
        """For each output, which a rule may name as the schema does."""
        count, returns = len(self.expected or ()), self.suite.op.returns
        mutated = (one.name for one in self.suite.op.parameters if one.mutated)
        written = [name for name in mutated for _ in tensors_in(self.inputs.get(name))]
        results = max(0, count - len(written))
        names = (list(returns) if len(returns) == results else [""] * results) + written
        return [self.suite.tolerance(self.dtype, at, name) for at, name in enumerate(names[:count])]

    def compare(
        self, outputs: Outputs, blocks: int | None, poison: int | None = None
    ) -> Comparison:
        suite, expected = self.suite, self.expected
        assert expected is not None
        context = Context(
            blocks=blocks,
            poison=poison,
            bias=suite.runs(Check.BIAS),
            custom=references.load_function(suite.compare) if suite.compare else None,
            inputs=self.inputs,
        )
        return compare_all(outputs, expected, self.tolerances, context)


class LastTrial:
    """Cases that differ only in blockDim come one after another, so one trial is worth keeping."""

    def __init__(self) -> None:
        self._key = ""
        self._trial: Trial | None = None

    def get(self, suite: Suite, case: Case, seed: int) -> Trial:
        key, last = identity(case, seed), self._trial
        if last is not None and key == self._key and (last.suite is suite or last.suite == suite):
            return last
        self._trial = last = None  # so that two large trials are never in memory at once
        self._trial, self._key = Trial.of(suite, case, seed), key
        return self._trial
