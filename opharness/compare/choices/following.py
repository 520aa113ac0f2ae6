"""Runs the reference again with the op's indices as its own, so that all outputs must fit them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from opharness.compare.choices.claims import Claim, claim_of
from opharness.compare.choices.hidden import excuse_hidden
from opharness.compare.choices.selection import Selection, Selections
from opharness.compare.evidence import Evidence
from opharness.compare.expected import Expected
from opharness.compare.formats import inexact
from opharness.compare.reference_runs import same_shapes
from opharness.compare.rounding.arithmetic import JUMP, coarsest, rounding_of
from opharness.compare.rounding.tracing import Tracer


def as_the_op_chose(
    actuals: Sequence[Tensor | None], expected: Sequence[Expected | None]
) -> tuple[list[Expected | None], str] | None:
    """What to expect given the op's choices, and any fault in them. None if it makes none."""
    evidence = next((one.evidence for one in expected if one and one.evidence), None)
    if evidence is None or not evidence.selects or not (choices := _record(evidence)):
        return None
    claims: dict[int, Claim] = {}
    for actual, one in zip(actuals, expected, strict=True):
        if actual is None or one is None or inexact(one.dtype) or one.dtype == torch.bool:
            continue
        for number in (at for at in reversed(range(len(choices))) if at not in claims):
            if claim := claim_of(choices[number], actual, one.golden):
                claims[number] = claim
                break

    def follow(number: int, choice: Selection) -> Tensor | None:
        return claims[number].picks if number in claims else None

    if claims:
        reference = replace(evidence.reference, steering=partial(Selections, follow))
        golden = reference.attempt(torch.float64)
        if not same_shapes(golden, evidence.golden):
            return None
        evidence = replace(evidence, reference=reference, golden=golden)
    followed = [
        None if one is None or true is None else replace(one, golden=true, evidence=evidence)
        for one, true in zip(expected, evidence.golden, strict=True)
    ]
    objection = next((claim.objection for claim in claims.values() if claim.objection), "")
    return excuse_hidden(actuals, followed, evidence, choices, claims), objection


def _record(evidence: Evidence) -> list[Selection]:
    """Each choice that the reference makes, with the spread of its scores."""
    tracer, found = Tracer(evidence.arithmetic), list[Selection]()

    def note(number: int, choice: Selection) -> None:
        found.append(replace(choice, scores=choice.scores.clone(), indices=choice.indices.clone()))

    reference = replace(evidence.reference, steering=partial(Selections, note))
    if reference.attempt(torch.float64, tracer.adopt, tracer.tracing()):
        return [replace(one, spread=tracer.shadows.spread(one.scores)) for one in found]
    found.clear()
    reference.attempt(torch.float64)
    grain = coarsest(*(one.dtype for one in reference.floats))
    guess = JUMP * math.hypot(rounding_of(grain), evidence.arithmetic.step)  # a few steps' worth
    return [
        replace(one, spread=one.scores.abs() * guess) if one.scores.is_floating_point() else one
        for one in found
    ]
