"""Combinations of flags and listed sizes at a large batch."""

import math
from itertools import combinations, product

import pytest

from opharness.suite.description import elements

ROPE = "Tensor positions, Tensor query, Tensor cache, Tensor? key, bool is_neox"
ROTARY = """[args]
positions = { shape = "T", index = "P" }
query = "T heads*D"
cache = "P D"
key = { shape = "T 2 D", optional = true }
is_neox = [true, false]
[sweep]
dtype = ["float16", "bfloat16"]
D = [64, 128]
heads = [4, 8]
"""


def met(cases, batch="T", least=10_000):
    """The combinations of flags and other sizes that meet so large a batch."""
    return {
        (*(one.value for one in case.choices), *(v for n, v in case.sizes if n not in (batch, "P")))
        for case in cases
        if dict(case.sizes)[batch] >= least
    }


def flagged(count, shape="T D", sweep="D = [8]"):
    names = [f"f{at}" for at in range(count)]
    flags = "".join(f"{name} = [true, false]\n" for name in names)
    text = f'[args]\nx = "{shape}"\n{flags}[sweep]\ndtype = "half"\n{sweep}'
    return ", ".join(["Tensor x", *(f"bool {name}" for name in names)]), text


def test_every_combination_meets_a_large_batch_outside_the_smoke_sweep(cases_of):
    assert len(met(cases_of(ROPE, ROTARY))) == 16
    assert len(met(cases_of(ROPE, ROTARY, "smoke"))) == 0


@pytest.mark.parametrize(
    ("line", "least", "most"),
    [
        ("T = { max = 8192 }", 8192, 8192),
        ("T = [1, 12000]", 12_000, 12_000),
        ("T = [1, 100]", 100, 100),
        ('require = ["T % 16 == 0", "T <= P"]', 10_000, math.inf),
        ("max_elements = 2000000", 1000, 2_000_000 // 256),
    ],
)
def test_the_batch_keeps_to_the_suite(cases_of, line, least, most):
    cases = cases_of(ROPE, ROTARY + line)
    assert len(met(cases, least=least)) == 16
    assert max(dict(case.sizes)["T"] for case in cases) <= most


@pytest.mark.parametrize(("count", "every"), [(7, True), (8, False)])
def test_many_flags_are_covered_in_pairs(cases_of, count, every):
    rows = met(case for case in cases_of(*flagged(count)) if dict(case.sizes)["T"] == 16_411)
    assert (len(rows) == 2**count) == every
    for one, other in combinations(range(count), 2):
        assert {(row[one], row[other]) for row in rows} == set(product([True, False], repeat=2))


@pytest.mark.parametrize(
    ("width", "batch"), [(255, 16_411), (256, 10_007), (10_059, 10_007), (10_060, 5003)]
)
def test_the_batch_goes_by_what_a_case_may_hold(cases_of, width, batch):
    cases = cases_of(*flagged(2, sweep=f"D = [{width}]"))
    assert len(met((case for case in cases if dict(case.sizes)["T"] == batch), least=batch)) == 4


def test_a_costly_suite_gets_its_cheapest_combinations_and_the_full_sweep_the_rest(cases_of):
    suite = flagged(3, sweep="D = [1024, 8192]")
    default, full = cases_of(*suite), cases_of(*suite, "full")
    large = [case for case in default if dict(case.sizes)["T"] == 10_007]
    assert 2**28 < sum(map(elements, large)) <= 2**29
    assert sum(row[-1] == 1024 for row in met(large)) == 8 and len(met(full)) == 16
    assert {case.id for case in default} < {case.id for case in full}


def test_each_size_that_makes_rows_is_large_in_turn(cases_of):
    cases = cases_of(*flagged(3, "B S D"))
    for batch in "BS":
        assert len({row[:3] for row in met(cases, batch)}) == 8


def test_listed_shapes_meet_every_combination_of_flags(cases_of):
    cases = cases_of(*flagged(3, "*S", "S = [[8, 64], [16384, 64]]"))
    assert len({case.choices for case in cases if elements(case) > 512}) == 8


def test_attention_and_matmuls_keep_to_their_cost(cases_of):
    tensors = "".join(f'{name} = "H S D"\n' for name in "qkv")
    text = f'[args]\n{tensors}causal = [true, false]\n[sweep]\ndtype = "half"\nD = [64, 128]'
    for case in cases_of("Tensor q, Tensor k, Tensor v, bool causal", text):
        size = dict(case.sizes)
        assert case.kind == "benchmark" or size["H"] * size["S"] ** 2 * size["D"] <= 2**25
    text = '[args]\nx = "M K"\ny = "K N"\n[sweep]\ndtype = "half"\nK = [512, 4096]\nN = [512, 4096]'
    cases = cases_of("Tensor x, Tensor y", text)
    assert met(cases, "M") == {(512, 512)}
    checked = (case for case in cases if case.kind == "correctness")
    assert sorted(math.prod(dict(case.sizes).values()) for case in checked)[-2] <= 2**31
