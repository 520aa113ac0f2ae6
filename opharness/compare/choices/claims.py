"""Checks an output that holds a choice's indices against the reference's scores."""

from dataclasses import dataclass

import torch
from torch import Tensor

from opharness.compare.choices.selection import Selection


@dataclass(frozen=True)
class Claim:
    picks: Tensor  # the choice's indices in lines, but the op's in each line where they are right
    accepted: Tensor  # for each line
    objection: str  # to a line that is not


def claim_of(choice: Selection, actual: Tensor, golden: Tensor) -> Claim | None:
    """None unless the golden output is the choice's indices, some ranks of them, or the inverse."""
    indices = choice.lines(choice.indices)
    if golden.numel() == 0 or golden.numel() % len(indices):
        return None
    true, picks = (_in_lines(choice, one.long(), len(indices)) for one in (golden, actual))
    # A reference may put a marker, such as -1, in the lines that it skips.
    used = _in_range(true, choice.width)
    in_range, distinct = _in_range(picks, choice.width), is_distinct(picks)
    if (ranks := _ranks(true[used], indices[used], choice.width)) is None:
        if true.shape[1] != choice.width or not torch.equal(indices.argsort(), true):
            return None
        ranks, picks = torch.arange(choice.width), picks.argsort()

    theirs, valid = indices[:, ranks], used & in_range & distinct
    picks = torch.where(valid[:, None], picks, theirs)
    best = choice.interchangeable(picks, theirs).all(1)
    faults = (
        (in_range, f"an index is outside 0 to {choice.width - 1}"),
        (distinct, "an index is repeated"),
        (best | choice.tied(picks, theirs).all(1), "no tie or rounding explains the choice"),
        (best, "of equal values, argmax and a stable sort must take the first"),
    )
    objection = next((text for right, text in faults if not right[used].all()), "")
    picks = torch.where(best[:, None], picks, theirs)
    return Claim(_completed(indices, ranks, picks, choice.width), valid & best, objection)


def is_distinct(lines: Tensor) -> Tensor:
    return lines.sort().values.diff().ne(0).all(-1)


def _in_lines(choice: Selection, output: Tensor, count: int) -> Tensor:
    in_place = output.dim() == choice.indices.dim()
    if in_place and output.numel() == output.shape[choice.dim] * count:
        return choice.lines(output)
    return output.reshape(count, -1)


def _in_range(lines: Tensor, width: int) -> Tensor:
    return ((lines >= 0) & (lines < width)).all(1)


def _ranks(shown: Tensor, indices: Tensor, width: int) -> Tensor | None:
    """Which columns of the indices make up what is shown, if any do."""
    if len(shown) == 0:
        return None
    rank_of = torch.zeros(width, dtype=torch.long)
    rank_of[indices[0]] = torch.arange(indices.shape[1])
    ranks = rank_of[shown[0]]
    return ranks if is_distinct(ranks) and torch.equal(indices[:, ranks], shown) else None


def _completed(indices: Tensor, ranks: Tensor, picks: Tensor, width: int) -> Tensor:
    """With the picks at their ranks, and the other ranks filled in the reference's order."""
    completed = torch.empty_like(indices).index_copy_(1, ranks, picks)
    if len(ranks) < indices.shape[1]:
        taken = torch.zeros(len(indices), width, dtype=torch.uint8).scatter_(1, picks, 1)
        rest = indices.gather(1, taken.gather(1, indices).argsort(stable=True))
        others = torch.ones(indices.shape[1], dtype=torch.bool).index_fill_(0, ranks, False)
        completed[:, others] = rest[:, : int(others.sum())]
    return completed
