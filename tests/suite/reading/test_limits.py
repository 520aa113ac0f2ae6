"""Both sides of each limit on a suite's size."""

import pytest

from opharness.errors import UserError
from opharness.suite import limits
from opharness.suite.description import elements
from opharness.suite.expression import MAX_LENGTH, parse
from opharness.suite.sweep.size_plan import plan_for

VECTOR = '[args]\nx = "N"\n[sweep]\ndtype = "int8"\n'
FIXED = f'op = "op"\n{VECTOR}N = [1]\n'


def ranked(count):
    return f'[args]\nx = "{" 1" * count}"'


def named(count):
    shapes = ", ".join(f'"N{at}"' for at in range(count))
    return f"[args]\nx = [{shapes}]\n[sweep]\n" + "".join(f"N{at} = [1]\n" for at in range(count))


@pytest.mark.parametrize(
    ("parameters", "suite", "limit"),
    [
        ("Tensor x", lambda n: f"{VECTOR}N = [{n}]", limits.MAX_TENSOR_BYTES),
        ("Tensor x", lambda n: FIXED.ljust(n, "#"), limits.MAX_FILE_BYTES),
        ("Tensor x", lambda n: f"{FIXED}block_dim = [{n}]", limits.MAX_BLOCK_DIM),
        ("Tensor x", ranked, limits.MAX_RANK),
        ("Tensor[] x", named, limits.MAX_SIZES),
        (
            "Tensor[] x",
            lambda n: f'args.x = {{ shape = "1", count = [{n}] }}',
            limits.MAX_LIST_ITEMS,
        ),
    ],
    ids=["tensor", "file", "block_dim", "rank", "sizes", "list"],
)
def test_a_suite_may_reach_a_limit_and_not_pass_it(cases_of, parameters, suite, limit):
    assert cases_of(parameters, suite(limit), "smoke")
    with pytest.raises(UserError):
        cases_of(parameters, suite(limit + 1), "smoke")


@pytest.mark.parametrize(
    ("check", "limit"),
    [
        (limits.check_case_count, limits.MAX_CASES),
        (lambda n: parse(f"({'N':^{n - 2}})"), MAX_LENGTH),
    ],
)
def test_so_may_its_cases_and_expressions(check, limit):
    check(limit)
    with pytest.raises(UserError):
        check(limit + 1)


@pytest.mark.parametrize(("most", "tried"), [(1 << 22, True), ((1 << 22) + 1, False)])
def test_a_sizes_max_is_tried_while_it_is_within_the_budget(cases_of, most, tried):
    cases = cases_of("Tensor x", f"{VECTOR}N = {{ max = {most} }}")
    assert (most in map(elements, cases)) == tried


@pytest.mark.parametrize(("side", "tried"), [(4096, True), (4097, False)])
def test_a_pair_of_listed_sizes_is_tried_while_it_is_affordable(suite_of, side, tried):
    text = f'[args]\nx = "M N"\n[sweep]\nM = [1, 8192]\nN = [1, {side}]'
    stops = plan_for(suite_of("Tensor x", text).space.geometry).stops(2, full=False)
    assert any(stop.point.shapes == ((8192, side),) for stop in stops) == tried


def test_only_a_big_size_also_meets_the_fewest_cores(suite_of):
    plan = plan_for(suite_of("Tensor x", VECTOR).space.geometry)
    spreads = {stop.point.label: stop.spread for stop in plan.stops(2, full=True)}
    assert (spreads["N4096"], spreads["N4099"]) == ("one", "ends")


@pytest.mark.parametrize("lists", ["M", "MN"])
def test_long_lists_of_sizes_are_refused_before_any_is_planned(cases_of, monkeypatch, lists):
    monkeypatch.setattr("opharness.suite.sweep.all_cases.plan_for", pytest.fail)
    sweep = "".join(f"sweep.{name} = {list(range(1, 35_000))}\n" for name in lists)
    with pytest.raises(UserError, match="more than 100,000 cases"):
        cases_of("Tensor x", f'args.x = "M N"\n{sweep}')


def test_a_size_may_list_only_zero(cases_of):
    cases = cases_of("Tensor x", 'args.x = "M N"\nsweep.M = [0]')
    assert {dict(case.sizes)["M"] for case in cases} == {0}
