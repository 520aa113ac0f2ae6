"""Choices that no output shows, such as of the groups of experts to route among."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from opharness.compare.choices.claims import Claim, is_distinct
from opharness.compare.choices.selection import Selection, Selections
from opharness.compare.evidence import Evidence
from opharness.compare.expected import Expected
from opharness.compare.reference_runs import Outputs, same_shapes


def excuse_hidden(
    actuals: Sequence[Tensor | None],
    expected: list[Expected | None],
    evidence: Evidence,
    choices: list[Selection],
    claims: dict[int, Claim],
) -> list[Expected | None]:
    """Takes the op's word, if it is plausible, in each row that such a choice could change."""
    # A sort of integers is nearly all ties, and would excuse everything.
    if not any(
        one.scores.is_floating_point() for at, one in enumerate(choices) if at not in claims
    ):
        return expected
    worlds = [_contrary(evidence, choices, claims, parity) for parity in (0, 1)]
    widest = max(one.width for one in choices)
    return [
        one if one is None or actual is None else _excused(actual, one, worlds, widest)
        for actual, one in zip(actuals, expected, strict=True)
    ]


def _contrary(
    evidence: Evidence, choices: list[Selection], claims: dict[int, Claim], parity: int
) -> Outputs:
    """A run in which the hidden choices go the other way, wherever they could."""

    def steer(number: int, choice: Selection) -> Tensor | None:
        known = choices[number] if number < len(choices) else None
        if known is None or known.scores.shape != choice.scores.shape:
            return None
        if number not in claims:
            swaps = choice.scores.is_floating_point()
            return replace(choice, spread=known.spread).swapped(parity) if swaps else None
        # The op's picks may be right among other candidates: mark the line, by changing it.
        claim = claims[number]
        now, before = (choice.lines(one.scores).nan_to_num() for one in (choice, known))
        unsettled = (now != before).any(1) & ~claim.accepted
        return (claim.picks + unsettled[:, None]) % choice.width

    steering = partial(Selections, steer, keeps_values=True)
    outputs = replace(evidence.reference, steering=steering).attempt(torch.float64)
    return outputs if same_shapes(outputs, evidence.golden) else evidence.golden


def _excused(actual: Tensor, expected: Expected, worlds: list[Outputs], widest: int) -> Expected:
    golden = expected.golden
    if golden.numel() == 0 or golden.is_complex():
        return expected
    wide = torch.float64 if golden.is_floating_point() else torch.int64
    length = golden.shape[-1] if golden.dim() > 1 else 1
    outputs = (one for world in worlds if (one := world[expected.index]) is not None)
    got, true, *others = (one.to(wide).reshape(-1, length) for one in (actual, golden, *outputs))
    seen = torch.stack([true, *others])
    if golden.is_floating_point():
        same = seen.isclose(true, torch.finfo(expected.dtype).eps / 2, 0, equal_nan=True)
        plausible = got.isfinite().all(1) | ~seen.isfinite().all(2).all(0)
    else:
        same = seen == true
        low, high = min(int(seen.min()), 0), max(int(seen.max()), widest - 1)
        plausible = ((got >= low) & (got <= high)).all(1) & (is_distinct(got) | ~is_distinct(true))
    taken = torch.where((plausible & ~same.all(2).all(0))[:, None], got, true)
    return replace(expected, golden=taken.view(golden.shape).to(golden.dtype))
