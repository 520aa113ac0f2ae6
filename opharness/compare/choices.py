"""Indices from top-k, argmax and sort, where a tie or a rounding may decide either way.

An op's indices are checked against the reference's scores. The reference then runs again with
those indices as its own, and all outputs are held to that run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from opharness.compare.evidence import Evidence
from opharness.compare.expected import Expected
from opharness.compare.formats import format_of
from opharness.compare.reference import Outputs
from opharness.compare.rounding.model import JUMP, coarsest, rounding_of
from opharness.compare.rounding.tracing import Tracer
from opharness.compare.selection import Choice, Selections


@dataclass(frozen=True)
class _Claim:
    """An output that holds a choice's indices, and what the op put there."""

    output: int
    picks: Tensor  # the choice's indices, but the op's in each line where they are right
    accepted: Tensor  # for each line
    objection: str  # to the first line that is not


def as_the_op_chose(
    actuals: Sequence[Tensor | None], expected: Sequence[Expected | None]
) -> tuple[list[Expected | None], str] | None:
    """What to expect given the op's choices, and what is wrong with them. None if there are none."""
    evidence = next((one.evidence for one in expected if one and one.evidence), None)
    if evidence is None or not evidence.selects or not (choices := _record(evidence)):
        return None
    claims: dict[int, _Claim] = {}
    for output, (actual, one) in enumerate(zip(actuals, expected, strict=True)):
        if actual is None or one is None or one.dtype.is_floating_point or one.dtype.is_complex:
            continue
        for number in reversed(range(len(choices))):
            if number not in claims and (
                claim := _claim(choices[number], output, actual, one.golden)
            ):
                claims[number] = claim
                break

    def follow(number: int, choice: Choice) -> Tensor | None:
        return claims[number].picks if number in claims else None

    if claims:
        reference = replace(evidence.reference, steering=partial(Selections, follow))
        golden = reference.attempt(torch.float64)
        if not _alike(golden, evidence.golden):
            return None
        evidence = replace(evidence, reference=reference, golden=golden)
    followed = [
        one and replace(one, golden=evidence.golden[one.index], evidence=evidence)
        for one in expected
    ]
    objection = next((claim.objection for claim in claims.values() if claim.objection), "")
    hidden = [
        n for n, one in enumerate(choices) if n not in claims and one.scores.is_floating_point()
    ]
    if hidden:
        worlds = [_contrary(evidence, choices, claims, parity) for parity in (0, 1)]
        widths = {claim.output: choices[number].width for number, claim in claims.items()}
        widest = max(one.width for one in choices)
        followed = [
            _excused(actual, one, worlds, widths.get(one.index), widest)
            if one and actual is not None
            else one
            for actual, one in zip(actuals, followed, strict=True)
        ]
    return followed, objection


def _record(evidence: Evidence) -> list[Choice]:
    """Each choice that the reference makes, with the spread of its scores."""
    tracer, found = Tracer(evidence.arithmetic), list[Choice]()

    def note(number: int, choice: Choice) -> None:
        found.append(replace(choice, scores=choice.scores.clone()))

    reference = replace(evidence.reference, steering=partial(Selections, note))
    if reference.attempt(torch.float64, tracer.adopt, tracer.tracing()):
        return [replace(one, spread=tracer.shadows.spread(one.scores)) for one in found]
    found.clear()
    reference.attempt(torch.float64)
    grain = coarsest(*(one.dtype for one in reference.floats))
    step = JUMP * math.hypot(rounding_of(grain), evidence.arithmetic.step)  # a guess: a few steps
    return [
        replace(one, spread=one.scores.abs() * step) if one.scores.is_floating_point() else one
        for one in found
    ]


def _claim(choice: Choice, output: int, actual: Tensor, golden: Tensor) -> _Claim | None:
    """If the golden output is this choice's indices, some ranks of them, or their inverse."""
    indices = choice.lines(choice.indices)
    if golden.dtype == torch.bool or not golden.numel() or golden.numel() % len(indices):
        return None
    same_rank = golden.dim() == choice.indices.dim()
    true, picks = (
        (
            choice.lines(one.long())
            if same_rank and one.numel() == one.shape[choice.dim] * len(indices)
            else one.long().reshape(len(indices), -1)
            for one in (golden, actual)
        )
        if golden.dim()
        else (golden.long().view(1, 1), actual.long().view(1, 1))
    )
    # A reference may put a marker, such as -1, in the lines that it skips.
    used = ((true >= 0) & (true < choice.width)).all(1)
    if not used.any() or true.shape[1] > indices.shape[1]:
        return None
    first = int(used.int().argmax())
    rank_of = torch.zeros(choice.width, dtype=torch.long)
    rank_of[indices[first]] = torch.arange(indices.shape[1])
    ranks = rank_of[true[first]]
    in_range = ((picks >= 0) & (picks < choice.width)).all(1)
    distinct = picks.sort().values.diff().ne(0).all(1)
    if not (_is_distinct(ranks) and torch.equal(indices[used][:, ranks], true[used])):
        if true.shape[1] != choice.width or not torch.equal(indices.argsort(), true):
            return None
        ranks, picks = torch.arange(choice.width), picks.argsort()

    valid = used & in_range & distinct
    picks = torch.where(valid[:, None], picks, indices[:, ranks])
    best = choice.interchangeable(picks, indices[:, ranks]).all(1)
    faults = (
        (in_range, f"an index is outside 0 to {choice.width - 1}"),
        (distinct, "an index is repeated"),
        (best, "no tie or rounding explains the choice"),
    )
    objection = next((text for right, text in faults if not right[used].all()), "")
    if (
        objection == faults[2][1]
        and choice.first_wins
        and choice.tied(picks, indices[:, ranks])[~best].all()
    ):
        objection = "of equal values the reference takes the first, as torch defines it to"
    accepted = valid & best
    picks = torch.where(accepted[:, None], picks, indices[:, ranks])
    return _Claim(output, _completed(indices, ranks, picks, choice.width), accepted, objection)


def _completed(indices: Tensor, ranks: Tensor, picks: Tensor, width: int) -> Tensor:
    """With the picks at their ranks, and the other ranks filled in the reference's order."""
    if len(ranks) == indices.shape[1]:
        return torch.empty_like(indices).index_copy_(1, ranks, picks)
    taken = torch.zeros(len(indices), width, dtype=torch.uint8).scatter_(1, picks, 1)
    rest = indices.gather(1, taken.gather(1, indices).argsort(stable=True))
    others = torch.ones(indices.shape[1], dtype=torch.bool).index_fill_(0, ranks, False)
    completed = torch.empty_like(indices).index_copy_(1, ranks, picks)
    completed[:, others] = rest[:, : int(others.sum())]
    return completed


def _contrary(
    evidence: Evidence, choices: list[Choice], claims: dict[int, _Claim], parity: int
) -> Outputs:
    """A run in which the choices that no output shows go the other way, wherever they could."""

    def steer(number: int, choice: Choice) -> Tensor | None:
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
    return outputs if _alike(outputs, evidence.golden) else evidence.golden


def _excused(
    actual: Tensor, expected: Expected, worlds: list[Outputs], width: int | None, widest: int
) -> Expected:
    """Takes the op's word in each row that a hidden choice changes, if it is at all plausible."""
    golden = expected.golden
    if golden.numel() == 0 or golden.is_complex():
        return expected
    length = golden.shape[-1] if golden.dim() > 1 else 1
    others = [one for world in worlds if (one := world[expected.index]) is not None]
    true, got = (one.reshape(-1, length) for one in (golden, actual.to(golden.dtype)))
    changed = torch.zeros(len(true), dtype=torch.bool)
    for other in others:
        differs = (other.reshape(-1, length) != true) & (true == true)
        if golden.is_floating_point():
            least = true.abs() * format_of(expected.dtype).eps / 2
            differs &= ~((other.reshape(-1, length) - true).abs() <= least.nan_to_num(0, 0))
        changed |= differs.any(1)
    if golden.is_floating_point():
        seen = torch.cat([one.reshape(-1, length) for one in (golden, *others)], 1)
        plausible = (
            got.isfinite()
            | (got[..., None] == seen[:, None, :1]).any(-1)
            | ~seen.isfinite().all(1, keepdim=True)
        ).all(1)
    else:
        seen = torch.stack([golden, *others]).long()
        low, high = min(int(seen.min()), 0), max(int(seen.max()), (width or widest) - 1)
        plausible = ((got.long() >= low) & (got.long() <= high)).all(1)
        plausible &= _is_distinct(got.long()) | ~_is_distinct(true.long())
    taken = torch.where((changed & plausible)[:, None], got, true)
    return replace(expected, golden=taken.view(golden.shape))


def _is_distinct(lines: Tensor) -> Tensor:
    return lines.sort().values.diff().ne(0).all(-1)


def _alike(some: Outputs, others: Outputs) -> bool:
    def shapes(outputs: Outputs) -> list[torch.Size | None]:
        return [None if one is None else one.shape for one in outputs]

    return shapes(some) == shapes(others)
