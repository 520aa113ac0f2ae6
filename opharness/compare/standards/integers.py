"""Integers and bools are exact, but for those that a rounding could decide either way."""

from dataclasses import dataclass

import torch

from opharness.compare.expected import Expected
from opharness.compare.rounding.arithmetic import JUMP
from opharness.compare.scan import linear, scan_integers
from opharness.compare.standards.protocol import Judgement


@dataclass(frozen=True)
class Integers:
    slack: float = 0
    doubts: bool = True  # false where the suite asks for `exact`
    name: str = "exact"

    def judge(self, actual: torch.Tensor, expected: Expected) -> Judgement:
        slack = 0 if actual.dtype == torch.bool else self.slack
        found = scan_integers(actual, expected.values, slack)
        spread = expected.spread if found.wrong and self.doubts else None
        also = [] if spread is None or spread.skipping is None else [spread.skipping]
        doubt = None if spread is None else spread.deviation * JUMP
        if spread:
            found = scan_integers(actual, expected.values, slack, also, doubt)
        if found.wrong:
            also += expected.torchs_answers()
            found = scan_integers(actual, expected.values, slack, also, doubt)
        return Judgement(found, linear(0, slack), spread=spread)
