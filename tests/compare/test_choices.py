"""Indices from top-k, argmax and sort."""

import pytest
import torch

from tests.compare.judging import findings_of, randn

TIED = torch.tensor([[3.0, 7, 7, 1, 5, 5], [9, 8, 7, 6, 5, 4]]).half()


def top_3(x):
    return x.topk(3)


def picking(*first_row):
    indices = torch.tensor([first_row, [0, 1, 2]])
    return TIED.gather(1, indices.clamp(0, 5)), indices


@pytest.mark.parametrize("row", [(1, 2, 4), (2, 1, 4), (1, 2, 5), (2, 1, 5)])
def test_top_k_may_take_any_of_equal_values(row):
    assert findings_of(picking(*row), top_3, TIED) == []


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ((1, 1, 4), "an index is repeated"),
        ((1, 2, 6), "an index is outside 0 to 5"),
        ((1, 2, 0), "no tie or rounding explains the choice"),
        ((4, 1, 2), "no tie or rounding explains the choice"),
    ],
)
def test_a_tie_excuses_nothing_else(row, reason):
    assert dict(findings_of(picking(*row), top_3, TIED)[-1].details)["reason"] == reason


def test_values_must_be_those_at_the_ops_own_indices():
    def gathered(x, other):
        indices = x.topk(3).indices
        return other.gather(1, indices), indices

    other = randn(2, 6)
    for row in ((1, 2, 4), (2, 1, 5)):
        indices = picking(*row)[1]
        assert findings_of((other.gather(1, indices), indices), gathered, TIED, other) == []
        assert findings_of((other.gather(1, indices.flip(1)), indices), gathered, TIED, other)


def test_argmax_and_a_stable_sort_must_take_the_first_of_an_exact_tie():
    (finding,) = findings_of(torch.tensor([2, 0]), lambda x: x.argmax(1), TIED)
    assert "must take the first" in dict(finding.details)["reason"]
    last_first = 5 - TIED.flip(1).argsort(descending=True, stable=True).flip(1)
    assert findings_of(last_first.flip(1), lambda x: x.argsort(descending=True), TIED) == []
    assert findings_of(last_first.flip(1), lambda x: x.argsort(descending=True, stable=True), TIED)


def test_a_rounding_may_decide_between_close_scores_but_not_far_ones():
    def best(x, weight):
        return (x @ weight).argmax(1)

    x, weight = randn(2000, 64, dtype=torch.bfloat16), randn(64, 100, dtype=torch.bfloat16, seed=1)
    assert not torch.equal(best(x, weight), best(x.double(), weight.double()))
    assert findings_of(best(x, weight), best, x, weight) == []
    assert findings_of(best(x[:, :-1], weight[:-1]), best, x, weight)


def test_the_exact_standard_wants_the_references_own_indices():
    values, indices = top_3(TIED)
    indices[0, :2] = indices[0, :2].flip(0)
    assert findings_of((values, indices), top_3, TIED) == []
    assert findings_of((values, indices), top_3, TIED, standard="exact")
