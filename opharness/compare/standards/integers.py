"""Integers and bools are exact, but for those that a rounding could decide either way."""

from dataclasses import dataclass

import torch

from opharness.compare.expected import Expected
from opharness.compare.formats import flat
from opharness.compare.rounding.arithmetic import JUMP
from opharness.compare.scan import scan_integers
from opharness.compare.standards.protocol import Judgement, linear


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
            found = scan_integers(actual, expected.values, slack, also + _torchs(expected), doubt)
        return Judgement(found, linear(0, slack), spread=spread)


def _torchs(expected: Expected) -> list[torch.Tensor]:
    runs = (expected.yardstick, expected.one_kernel)
    return [flat(run) for run in runs if run is not None]
