import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.simulator.vector.snippets import C_TYPES, Snippet, Snippets, places, source_of, values

FLOATS = ("float16", "float32")
NUMBERS = (*FLOATS, "int16", "int32")
BITS = ("int16", "uint16")
SHIFTED = (*BITS, "int32", "uint32")


def relu(x):
    return np.maximum(x, 0)


BINARY = {
    "Add": (NUMBERS, lambda a, b, d: a + b),
    "Sub": (NUMBERS, lambda a, b, d: a - b),
    "Mul": (NUMBERS, lambda a, b, d: a * b),
    "Div": (FLOATS, lambda a, b, d: a / b),
    "Max": (NUMBERS, lambda a, b, d: np.maximum(a, b)),
    "Min": (NUMBERS, lambda a, b, d: np.minimum(a, b)),
    "And": (BITS, lambda a, b, d: a & b),
    "Or": (BITS, lambda a, b, d: a | b),
    "AddRelu": (FLOATS, lambda a, b, d: relu(a + b)),
    "SubRelu": (FLOATS, lambda a, b, d: relu(a - b)),
    "MulAddDst": (FLOATS, lambda a, b, d: a * b + d),
    "FusedMulAdd": (FLOATS, lambda a, b, d: a * d + b),
    "MulAddRelu": (FLOATS, lambda a, b, d: relu(a * d + b)),
}
WITH_THREE = {
    "Adds": (NUMBERS, lambda a, b, d: a + 3),
    "Muls": (NUMBERS, lambda a, b, d: a * 3),
    "Maxs": (NUMBERS, lambda a, b, d: np.maximum(a, 3)),
    "Mins": (NUMBERS, lambda a, b, d: np.minimum(a, 3)),
    "LeakyRelu": (FLOATS, lambda a, b, d: np.where(a < 0, 3 * a, a)),
    "Axpy": (FLOATS, lambda a, b, d: 3 * a + d),
    "ShiftLeft": (SHIFTED, lambda a, b, d: a << 3),
    "ShiftRight": (SHIFTED, lambda a, b, d: a >> 3),
}
UNARY = {
    "Abs": (FLOATS, lambda a, b, d: abs(a)),
    "Relu": ((*FLOATS, "int32"), lambda a, b, d: relu(a)),
    "Not": (BITS, lambda a, b, d: ~a),
    "Exp": (FLOATS, lambda a, b, d: np.exp(a)),
    "Ln": (FLOATS, lambda a, b, d: np.log(a)),
    "Sqrt": (FLOATS, lambda a, b, d: np.sqrt(a)),
}
MULTIPLY_ADDS = {"MulAddDst", "FusedMulAdd", "MulAddRelu", "Axpy"}
BASIC = {
    (name, dtype): (formula, f"{name}(d, {sources}", strides)
    for table, sources, strides in (
        (BINARY, "a, b", "{2, 1, 3, 16, 8, 1}"),
        (WITH_THREE, "a, T(3)", "{2, 1, 16, 8}"),
        (UNARY, "a", "{2, 1, 16, 8}"),
    )
    for name, (dtypes, formula) in table.items()
    for dtype in dtypes
}
OTHERS = {
    "bit mask": Snippet(
        "uint64_t mask[2] = {0xf00000000000000d, 0x8000000000000001};"
        "Adds(d, a, T(1), mask, 2, {1, 1, 8, 8})",
        "half",
    ),
    "counter": Snippet(
        "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(n);"
        "Adds<T, false>(d, a, T(1), MASK_PLACEHOLDER, 1, {2, 1, 16, 8}); SetMaskNorm()"
    ),
    "register": Snippet(
        "SetVectorMask<T>(0, 6); Adds<T, false>(d, a, T(1), MASK_PLACEHOLDER, 2, {})"
    ),
    "count resets": Snippet(
        "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(3); Abs(t, a, 8);"
        "Adds<T, false>(d, a, T(1), MASK_PLACEHOLDER, 1, {})"
    ),
    "mask n": Snippet("Adds(d, a, T(1), n, 1, {})"),
    "accumulate": Snippet("Add(d, a, d, 64, 5, {1, 1, 1, 0, 8, 0})"),
    "halves into floats": Snippet("MulAddDst(d, a, b, n)", "half", "float"),
    "byte or": Snippet("Or(d, a, b, n)", "int8_t"),
    "utils": Snippet(
        "AscendCUtils::SetMask<T>(n); Adds<T, false>(d, a, T(1), MASK_PLACEHOLDER, 1, {})"
    ),
    **{
        (name, dtype): Snippet(f"{name}(d, a, n)", C_TYPES[dtype])
        for name in ("Rsqrt", "Reciprocal")
        for dtype in FLOATS
    },
    "wide and": Snippet("And(d, a, b, n)", "int32_t"),
    "xor": Snippet("Xor(d, a, b, n)", "int16_t"),
    "padded": Snippet("Exp(t, a, 64); Add(d, t, a, 64)"),
    "times zero": Snippet("Muls(d, t, 0, 8)", "int32_t"),
    "misaligned": Snippet("Add(d[4], a, b, 8)"),
}


@pytest.fixture(scope="module")
def run(build_kernels):
    basic = {
        key: Snippet(f"if (n) {call}, n); else {call}, 45, 3, {strides})", C_TYPES[key[1]])
        for key, (_, call, strides) in BASIC.items()
    }
    return Snippets(build_kernels, basic | OTHERS)


def operands(dtype, size=1100):
    a, b, d = (values(dtype, size, seed) for seed in range(3))
    if dtype in FLOATS:
        a[:4], b[4:6] = (np.nan, np.inf, -np.inf, 0), (np.nan, np.inf)
    return a, b, d


def computed(formula, dtype, *arrays):
    with np.errstate(all="ignore"):
        wide = (array.astype("float64" if dtype in FLOATS else "int64") for array in arrays)
        return formula(*wide).astype(dtype)


def stepwise(formula, dtype):
    return lambda *arrays: formula(*(array.astype(dtype) for array in arrays))


def assert_matches(actual, expected):
    if actual.dtype.kind == "f":
        assert_allclose(actual, expected, rtol=np.finfo(actual.dtype).eps, atol=1e-6)
    else:
        assert_array_equal(actual, expected)


@pytest.mark.parametrize(("name", "dtype"), BASIC)
def test_both_forms_match_numpy_and_touch_nothing_else(run, name, dtype):
    formula = BASIC[name, dtype][0]
    if name in MULTIPLY_ADDS:  # each step rounds, as in numpy's own arithmetic
        formula = stepwise(formula, dtype)
    a, b, d = operands(dtype)
    expected = d.copy()
    expected[:1001] = computed(formula, dtype, a, b, d)[:1001]
    assert_matches(run((name, dtype), a, b, d, n=1001), expected)

    to, first, second = (places(dtype, range(45), 3, *s) for s in ((2, 16), (1, 8), (3, 1)))
    expected = d.copy()
    expected[to] = computed(formula, dtype, a[first], b[second], d[to])
    assert_matches(run((name, dtype), a, b, d), expected)


@pytest.mark.parametrize(
    ("name", "dtype", "n", "source", "target"),
    [
        ("bit mask", "float16", 0, places("float16", [0, 2, 3, 60, 61, 62, 63, 64, 127], 2), None),
        ("counter", "float32", 70, np.arange(70), places("float32", range(64), 2, 2, 16).flat[:70]),
        ("register", "float32", 0, [1, 2, 65, 66], None),
        ("count resets", "float32", 0, np.arange(64), None),
        ("mask n", "float32", 64, np.arange(64), None),
        ("utils", "float32", 5, np.arange(5), None),
        ("mask n", "float32", 0, [], None),
    ],
)
def test_masks_choose_the_elements(run, name, dtype, n, source, target):
    a = values(dtype, 256)
    expected = np.zeros_like(a)
    expected[source if target is None else target] = a[source] + 1
    assert_array_equal(run(name, a, n=n), expected)


def test_a_repeat_sees_what_the_last_one_wrote(run):
    a = np.arange(320, dtype="float32")
    assert_array_equal(run("accumulate", a, d=np.zeros(64, "float32")), a.reshape(5, 64).sum(0))


def test_halves_accumulate_into_floats(run):
    a, d = np.full(200, 300, "float16"), np.ones(200, "float32")
    assert_array_equal(run("halves into floats", a, d=d, n=200), d + 90000)


def test_a_half_multiply_add_rounds_its_product_first(run):
    a = np.arange(0, 2**16, 17, dtype="uint16").view("float16")
    d = values("float16", a.size)
    with np.errstate(all="ignore"):
        assert_array_equal(run(("Axpy", "float16"), a, d=d, n=a.size), a * np.float16(3) + d)


@pytest.mark.parametrize(
    ("name", "given", "documented"),
    [
        ("Rsqrt", [0.8335, 2.2, 2.672, 2.312, 5.36], [1.094, 0.676, 0.6113, 0.6562, 0.4316]),
        ("Reciprocal", [-7.152, -7.24, 1.771, -1.339], [-0.1396, -0.1382, 0.5645, -0.748]),
        ("Rsqrt", [0, np.inf, -1, np.nan], [np.inf, 0, np.nan, np.nan]),
        ("Reciprocal", [0, -np.inf, np.nan], [np.inf, 0, np.nan]),
    ],
)
def test_estimates_give_the_figures_in_canns_docs(run, name, given, documented):
    actual = run((name, "float16"), np.float16(given), n=len(given))
    assert_array_equal(actual, np.float16(documented))


@pytest.mark.parametrize(("name", "power"), [("Rsqrt", -0.5), ("Reciprocal", -1)])
def test_estimates_are_good_to_eight_bits_even_in_float(run, name, power):
    a = np.geomspace(1e-30, 1e30, 2000, dtype="float32")
    error = abs(run((name, "float32"), a, n=a.size) / a.astype("float64") ** power - 1)
    assert 2e-3 < error.max() < 2**-8


def test_logic(run):
    a, b = values("int32", 16), values("int32", 16, 1)
    assert_array_equal(run("wide and", a, b, n=16), np.append((a & b)[:8], [0] * 8))
    a, b = a.view("int8"), b.view("int8")
    assert_array_equal(run("byte or", a, b, n=32), a | b)
    a, b = a.view("int16"), b.view("int16")
    assert_array_equal(run("xor", a, b, n=32), a ^ b)


def test_padding_is_a_finding_only_once_it_is_stored(run):
    a = values("float32", 13)
    assert_matches(run("padded", a), np.exp(a) + a)
    assert run.launch("padded", a, d=np.zeros(14, "float32")).errors


def test_an_integer_times_zero_is_defined(run):
    assert not run("times zero", np.ones(8, "int32"), fresh=True).any()


def test_bad_addresses_are_found(run):
    a = values("float32", 64)
    assert run.launch("misaligned", a).kinds == ["local-misaligned"]
    assert "local-out-of-bounds" in run.launch(("Add", "float32"), a, n=2049).kinds


def test_the_clock_counts_repeats(run):
    a = values("float32", 2048)
    short, long = (run.launch(("Add", "float32"), a, n=n).time_us for n in (64, 2048))
    assert short < long < run.launch(("Div", "float32"), a, n=2048).time_us


def test_types_that_a2_lacks_do_not_build(build_error):
    refused = {
        "Add takes only half, float, int16_t, int32_t": Snippet("Add(d, a, b, n)", "bfloat16_t"),
        "Div takes only half, float": Snippet("Div(d, a, b, n)", "int32_t"),
        "Relu takes only": Snippet("Relu(d, a, n)", "int16_t"),
        "ReduceSum takes only": Snippet("ReduceSum(d, a, t, n)", "bfloat16_t"),
        "Duplicate takes only": Snippet("Duplicate(d, T(0), n)", "int8_t"),
        "no Cast between": Snippet("Cast(d, a, RoundMode::CAST_RINT, n)", "half", "bfloat16_t"),
    }
    output = build_error(source_of(list(refused.values())))
    assert [message for message in refused if message not in output] == []
