import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.vector.snippets import C_TYPES, Snippet, Snippets, places, values

MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
NONE, ROUNDED = MODES[:1], MODES[1:6]
PAIRS = {
    ("float32", "float16"): MODES,
    **{("float32", to): ROUNDED for to in ("bfloat16", "float32", "int16", "int32", "int64")},
    **{("float16", to): NONE + ROUNDED for to in ("int8", "uint8")},
    **{("float16", to): ROUNDED for to in ("int16", "int32")},
    **{(source, "float32"): NONE for source in ("float16", "bfloat16", "int16")},
    **{(source, "float16"): NONE for source in ("int8", "uint8")},
    ("bfloat16", "int32"): ROUNDED,
    ("int16", "float16"): NONE + ROUNDED,
    ("int32", "float32"): NONE + ROUNDED,
    ("int32", "int16"): NONE,
    ("int32", "int64"): NONE,
    ("int64", "int32"): NONE,
    ("int64", "float32"): ROUNDED,
}
DIGITS = {"float16": 11, "bfloat16": 8, "float32": 24}
SIZE = 200


@pytest.fixture(scope="module")
def run(build_kernels):
    types = C_TYPES | {"bfloat16": "bfloat16_t"}
    call = f"Cast(d, a, RoundMode(n), {SIZE})"
    snippets = {pair: Snippet(call, types[pair[0]], types[pair[1]]) for pair in PAIRS}
    others = {
        "strided": Snippet(
            "Cast(d, a, RoundMode::CAST_NONE, 40, 3, {1, 1, 8, 4})", "half", "float"
        ),
        "in place": Snippet(
            "Cast(a.ReinterpretCast<half>(), a, RoundMode::CAST_NONE, n);"
            "Adds(d, a.ReinterpretCast<half>(), half(0), n)",
            d="half",
        ),
        "to int4": Snippet("Cast(d, a, RoundMode::CAST_RINT, n)", "half", "int4b_t"),
        "from int4": Snippet("Cast(d, a, RoundMode::CAST_NONE, n)", "int4b_t", "half"),
        "scaled": Snippet("SetDeqScale(0.25); Cast(d, a, RoundMode(0), n)", "int32_t", "half"),
        "scalar": Snippet(
            "d.SetValue(0, ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(a.GetValue(0)))",
            d="int32_t",
        ),
    }
    return Snippets(build_kernels, snippets | others)


def whole(value, mode):
    toward_zero, away = math.trunc(value), math.trunc(value) + (1 if value > 0 else -1)
    if value == toward_zero:
        return toward_zero
    return {
        "FLOOR": math.floor(value),
        "CEIL": math.ceil(value),
        "ROUND": away if abs(value - toward_zero) >= Fraction(1, 2) else toward_zero,
        "TRUNC": toward_zero,
        "ODD": toward_zero if toward_zero % 2 else away,
    }.get(mode, round(value))


def exactly(value, source, to, mode):
    if to not in DIGITS:
        return min(max(whole(Fraction(value), mode), np.iinfo(to).min), np.iinfo(to).max)
    if to == source:
        return whole(Fraction(value), mode)
    exponent = value.bit_length() if isinstance(value, int) else math.frexp(value)[1]
    quantum = Fraction(2) ** (max(exponent, -13 if to == "float16" else -125) - DIGITS[to])
    return float(whole(Fraction(value) / quantum, mode) * quantum)


def from_bfloat(bits):
    return (bits.astype("uint32") << 16).view("float32")


@pytest.mark.parametrize(("source", "to"), PAIRS)
def test_every_legal_mode_rounds_as_documented(run, source, to):
    a = values("float32" if source == "bfloat16" else source, SIZE)
    if source in DIGITS:
        a *= 10.0 ** np.resize(np.arange(-7, 4), SIZE)
        a[:8] = 0.5, 1.5, 2.5, -2.5, 2049, -257, 60000, 0
    stored = (a.view("uint32") >> 16).astype("uint16") if source == "bfloat16" else a
    numbers = (from_bfloat(stored) if source == "bfloat16" else a).tolist()
    d = np.zeros(SIZE, "uint16" if to == "bfloat16" else to)
    for mode in PAIRS[source, to]:
        actual = run((source, to), stored, d=d, n=MODES.index(mode))
        actual = from_bfloat(actual) if to == "bfloat16" else actual
        assert actual.tolist() == [exactly(value, source, to, mode) for value in numbers], mode


def test_what_does_not_fit(run):
    a = np.resize(np.array([1e10, -1e10, np.inf, np.nan], "float32"), SIZE)

    def cast(to, mode):
        return run(("float32", to), a, d=np.zeros(SIZE, to), n=MODES.index(mode))[:4]

    assert_array_equal(cast("int32", "RINT"), [2**31 - 1, -(2**31), 2**31 - 1, 0])
    assert_array_equal(cast("float16", "RINT"), [np.inf, -np.inf, np.inf, np.nan])
    assert_array_equal(cast("float16", "FLOOR"), [65504, -np.inf, np.inf, np.nan])


def test_a_mode_that_the_pair_lacks_is_an_error(run):
    found = run.launch(("float32", "bfloat16"), values("float32", SIZE), d=np.zeros(SIZE, "uint16"))
    assert [(error.kind, error.hint) for error in found.errors] == [("cast-mode", "use CAST_RINT")]


def test_a_repeat_follows_the_wider_type(run):
    a, expected = values("float16", 192), np.zeros(192, "float32")
    chosen = places("float32", range(40), 3)
    expected[chosen] = a[chosen]
    assert_array_equal(run("strided", a, d=np.zeros(192, "float32")), expected)


def test_narrowing_in_place(run):
    a = values("float32", 1000)
    assert_array_equal(run("in place", a, d=np.zeros(1000, "float16"), n=1000), a.astype("float16"))


def test_int4_packs_the_first_element_low(run):
    a = np.array([1, -2, 100, -100], "float16")
    packed = run("to int4", a, d=np.zeros(2, "uint8"), n=4)
    assert packed.tolist() == [0xE1, 0x87]
    assert run("from int4", packed, d=a, n=4).tolist() == [1, -2, 7, -8]


def test_scaled_and_scalar_casts(run):
    a = np.array([100_000, -6], "int32")
    assert_array_equal(run("scaled", a, d=np.zeros(2, "float16"), n=2), (a / 4).astype("float16"))
    assert run("scalar", np.array([-1.25], "float32"), d=a[:1]).tolist() == [-2]
