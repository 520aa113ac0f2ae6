import contextlib
import json
import re
from itertools import islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opharness.errors import UserError
from opharness.suite.description import elements
from opharness.suite.expression import parse
from opharness.suite.sweep.all_cases import all_cases
from opharness.suite.sweep.smaller_cases import smaller
from tests.suite.conftest import bound


def seeded(examples):
    return settings(
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=examples,
        suppress_health_check=list(HealthCheck),
    )


def combined(operands):
    operators = {"+": int.__add__, "-": int.__sub__, "*": int.__mul__}

    def apply(left, symbol, right):
        return f"({left[0]} {symbol} {right[0]})", operators[symbol](left[1], right[1])

    return st.builds(apply, operands, st.sampled_from(list(operators)), operands)


LEAVES = st.sampled_from([("M", 7), ("S[-1]", 3), ("prod(S)", 6), ("ceil_div(M, 2)", 4), ("9", 9)])
TOKENS = [*"MS()[],.+-*/%<'\" 019", "**", "//", "==", "min", "prod", "sqrt", " and ", "1e308", "\0"]


@seeded(100)
@given(st.recursive(LEAVES, combined, max_leaves=8))
def test_expressions_have_their_arithmetic_value(pair):
    text, value = pair
    assert parse(text)({"M": 7, "S": (2, 3)}) == value


@seeded(400)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map("".join))
def test_any_text_is_a_value_or_a_clear_error(text):
    with contextlib.suppress(UserError, ArithmeticError):
        expression = parse(text)
        value = expression(dict.fromkeys(expression.names, 7) | {"S": (2, 3)})
        assert isinstance(value, int | float | str | tuple)


@pytest.mark.parametrize(
    "text",
    ["M.__class__", "open('f')", "[M] * 9", "lambda: 1", "f'{M}'", "-" * 99 + "1", "M" * 401],
)
def test_python_is_not_an_expression(text):
    with pytest.raises(UserError):
        parse(text)


@pytest.mark.parametrize("text", ["9**9**9", "(9**60)**60", "S * 10**12", "'%999999999d' % 1"])
def test_expressions_cannot_fill_memory(text):
    with pytest.raises((UserError, ArithmeticError)):
        parse(text)({"S": (2, 3)})


LIMITS = st.one_of(
    st.just({}),
    st.lists(st.integers(1, 300), min_size=1, max_size=3),
    st.builds(
        lambda step, low, span: {"multiple_of": step, "min": low, "max": low + step + span},
        st.sampled_from([1, 3, 16]),
        st.integers(1, 40),
        st.integers(0, 100_000),
    ),
)
SHAPES = st.sampled_from(["M", "M N", "N M", "*S N", "M *S", "M 2*N", "M M N", "3 N"])


def toml(value):
    return re.sub(r'"(\w+)": ', r"\1 = ", json.dumps(value))


def within(size, limit):
    if isinstance(limit, list):
        return size in limit
    return not limit or (limit["min"] <= size <= limit["max"] and size % limit["multiple_of"] == 0)


@seeded(25)
@given(SHAPES, LIMITS, LIMITS)
def test_cases_keep_to_any_suite(tmp_path, shape, rows, width):
    limits = {"M": rows, "N": width}
    text = f"""[args]\nx = "{shape}"\ny = "M N"\n[sweep]\ndtype = "half"\nblock_dim = [1, 8]
        M = {toml(rows)}\nN = {toml(width)}"""
    suite = bound(tmp_path, "Tensor x, Tensor y", text)
    cases = all_cases(suite)
    ids = [case.id for case in cases]
    assert len(set(ids)) == len(ids)
    assert {case.id for case in all_cases(suite, "smoke")} <= set(ids)
    simpler = list(islice(smaller(suite, cases[0]), 20))
    assert all(elements(case) <= elements(cases[0]) for case in simpler)
    for case in [*cases, *simpler, *(other for one in cases for other in one.neighbours)]:
        size = dict(case.sizes)
        assert dict(case.arguments)["y"].shape == (size["M"], size["N"])
        assert all(within(size[name], limit) for name, limit in limits.items())
        assert elements(case) <= 3 * 2**25
    for name, limit in limits.items():
        if isinstance(limit, list):
            assert {dict(case.sizes)[name] for case in cases} == set(limit)


KEYS = [
    "timeout",
    "args.x",
    "args.xs",
    "args.k",
    "args.dims",
    "sweep.M",
    "sweep.S",
    "sweep.require",
    "sweep.block_dim",
    "sweep.dtype",
    "tolerance.half",
    "tolerance.output",
    "case.M",
    "case.S",
    "case.k",
    "case.xs",
    "xfail.when",
]
WORDS = ["", "M", "*S", "S", "M/0", "S+1", "M<0", "'a'", "half", "None", "k", "S[5]", "1e400"]
FIELDS = ["shape", "range", "index", "count", "min", "max", "rank", "rtol"]
VALUES = st.recursive(
    st.sampled_from([*WORDS, -1, 0, 3, 2**70, 0.5, True]),
    lambda items: st.lists(items, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), items),
    max_leaves=4,
)


@seeded(300)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_for_any_key_gives_cases_or_a_clear_error(tmp_path, key, value):
    entries = {"args.x": "M", "args.xs": "*S", "sweep.dtype": "half", "sweep.M": 4, "sweep.S": 2}
    entries |= {"xfail.reason": "known", key: value}
    text = "\n".join(f"{name} = {toml(one)}" for name, one in entries.items())
    try:
        suite = bound(tmp_path, "Tensor x, Tensor[] xs, int k=1, int[]? dims", text)
        assert all_cases(suite, "smoke")
    except UserError as error:
        assert str(error).startswith("op.toml: ")
