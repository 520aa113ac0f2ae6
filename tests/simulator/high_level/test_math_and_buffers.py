import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.high_level.calls import (
    Call,
    Calls,
    assert_close,
    from_bfloat,
    normal,
    to_bfloat,
    zeros,
)

DTYPES = {"half": "float16", "float": "float32"}
SIZED = "(shape({320}), sizeof(T), false, most, least)"


def logistic(x):
    return 1 / (1 + np.exp(-x))


def exp_plus_one(x):
    """In half, step by step."""
    return 1 + np.exp(x.astype("float16").astype("float64")).astype("float16")


def gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def quadratic_gelu(x):
    return x * (
        np.sign(x) * (0.5 - 0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2) + 0.5
    )


def sized(name):
    return f"Get{name}MaxMinTmpSize{SIZED}"


def power(base, exponent):
    shapes = f"shape({{{base}}}), shape({{{exponent}}})"
    return f"GetPowerMaxMinTmpSize({shapes}, false, sizeof(T), false, most, least)"


GELU = "GetGeluMaxMinTmpSize(shape({320}), sizeof(T), most, least)"
UNARY = {
    "Sigmoid": lambda a: 1 / exp_plus_one(-a),
    "Erf": np.vectorize(math.erf),
    "Erfc": np.vectorize(math.erfc),
    "Frac": lambda a: np.modf(a)[0],
    **{
        f"A{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    **{
        name: getattr(np, name.lower())
        for name in [
            "Sin",
            "Cos",
            "Tan",
            "Sinh",
            "Cosh",
            "Tanh",
            "Log2",
            "Floor",
            "Ceil",
            "Trunc",
            "Sign",
        ]
    },
}
FUNCTIONS = {  # each call, with its sizes and its formula
    **{
        f"{name}(d, a, t, 320)": (sized(name), lambda a, b, formula=formula: formula(a))
        for name, formula in UNARY.items()
    },
    "Log(d, a)": ("", lambda a, b: np.log(a)),
    "Log10(d, a)": ("", lambda a, b: np.log10(a)),
    "Round(d, a, 320)": ("", lambda a, b: np.round(a)),
    "Silu(d, a, 320)": ("", lambda a, b: a / exp_plus_one(-a)),
    "Swish(d, a, 320, T(2))": ("", lambda a, b: a / exp_plus_one(-2 * a)),
    "SwiGLU(d, a, b, 2.0f)": ("", lambda a, b: a * b * logistic(2 * b)),
    "GeGLU(d, a, b, t)": (sized("GeGLU"), lambda a, b: a * gelu(b)),
    "ReGlu(d, a, b, t, 320)": (sized("ReGlu"), lambda a, b: a * np.maximum(b, 0)),
    "Gelu<T, true>(d, a, t, 320)": (GELU, lambda a, b: gelu(a)),
    "FasterGelu<T, true>(d, a, t, 320)": (GELU, lambda a, b: a * logistic(1.702 * a)),
    "FasterGeluV2<T, true>(d, a, t, 320)": (GELU, lambda a, b: quadratic_gelu(a)),
    "Exp<T, 10>(d, a, t, 320)": (sized("Exp"), lambda a, b: np.exp(a)),
    "Exp<T, 1>(d, a, 320)": ("", lambda a, b: np.exp(np.floor(a)) * (1 + a - np.floor(a))),
    "Axpy(d, a, T(3), t, 320)": (sized("Axpy"), lambda a, b: 3 * a + b),
    "Power(d, a, b, t)": (power(320, 320), np.power),
    "Power(d, a, T(3), t)": (power(320, 1), lambda a, b: a**3),
    "Power(d, T(2), a, t)": (power(1, 320), lambda a, b: 2**a),
    "Fmod(d, a, b, t)": (sized("Fmod"), np.fmod),
    "ClampMax(d, a, t, T(1), 320)": (sized("Clamp"), lambda a, b: np.minimum(a, 1)),
    "ClampMin(d, a, T(1), 320)": ("", lambda a, b: np.maximum(a, 1)),
}
REDUCERS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}
DEQUANT = "GetAscendDequantMaxMinTmpSize(shape({4, 24}), 4, most, least)"


def antiquant(kind, transposed, k, info):
    dtype = "ge::DT_FLOAT16" if kind == "half" else "ge::DT_BF16"
    return Call(
        f"AscendAntiQuant<int8_t, T, {transposed}>(d, b, c, a, t, {k}, {info})",
        f"GetAscendAntiQuantMaxMinTmpSize(shape({{64, 32}}), shape({{{k}}}), {transposed},"
        f"ge::DT_INT8, {dtype}, most, least)",
        f"{kind} int8_t",
    )


def of_one_type(kind):
    quant = "GetAscendQuantMaxMinTmpSize(shape({320}), sizeof(T), most, least)"
    return {
        ("quant", kind): Call(
            "n ? AscendQuant(d, a, t, b, c) : AscendQuant(d, a, t, 30.3f, 0.7f)",
            quant,
            f"{kind} {kind} {kind} int8_t",
        ),
        ("mean", kind): Call(
            "Mean<T, float>(d, a, t, {3, 304, 300}); Sum(e, a, t, {3, 304, 300})",
            "GetMeanMaxMinTmpSize(300, sizeof(T), 4, false, most, least)",
            kind,
            stored="de",
        ),
        ("cumsum", kind): Call(
            "static constexpr CumSumConfig kDown{false, false, true};"
            "n ? CumSum<T, kDown>(d, e, a, t, {5, 48}) : CumSum(d, e, a, t, {5, 48})",
            "GetCumSumMaxMinTmpSize(shape({5, 48}), sizeof(T), true, false, most, least)",
            kind,
            stored="de",
        ),
    }


CALLS = {
    **{call: Call(call, host, "half") for call, (host, _) in FUNCTIONS.items()},
    **{name: call for kind in DTYPES for name, call in of_one_type(kind).items()},
    **{
        (name, axis): Call(
            f"uint32_t sides[] = {{3, 70}}; Reduce{name}<T, Pattern::Reduce::{axis}>"
            "(d, a, t, sides, true)",
            f"GetReduce{name}MaxMinTmpSize"
            f"(shape({{3, 70}}), ge::DT_FLOAT, ReducePattern::{axis}, true, false, most, least)",
        )
        for name in REDUCERS
        for axis in ("AR", "RA")
    },
    "any and all": Call(
        "uint32_t sides[] = {3, 32}; ReduceAny<T, Pattern::Reduce::RA>(d, a, sides, true);"
        "ReduceAll<T, Pattern::Reduce::RA>(e, a, sides, true)",
        types="uint8_t",
        stored="de",
    ),
    "xor": Call("Xor(d, a, b, t)", sized("Xor"), "int16_t"),
    "mixed axpy": Call("Axpy(d, a, T(3), t, 320)", sized("Axpy"), "half half half float"),
    "dequant": Call(
        "AscendDequant(d, a, b, t, {4, 24, 24u - n})", DEQUANT, "int32_t float float bfloat16_t"
    ),
    "dequant to half": Call("AscendDequant(d, a, b, t)", DEQUANT, "int32_t uint64_t float half"),
    "dequant by one": Call(
        "AscendDequant(d, a, 0.5f, {1, 96, 24})", types="int32_t float float float"
    ),
    "antiquant": antiquant("half", "false", 64, "{1u + n, 32, 1u + n, 32}"),
    "antiquant transposed": antiquant("bfloat16_t", "true", 96, "{32, 3, 32, 3}"),
    "antiquant nibbles": Call(
        "AscendAntiQuant<int4b_t, T, false>(d, b, T(1), T(3), 1)", types="half int4b_t"
    ),
    "quant twice": Call(
        "AscendQuant(d, a, b, 0.0f); AscendQuant(d, a, b, 0.0f)", types="float float float int8_t"
    ),
    "gelu": Call(
        "Gelu(d, a, 320); Gelu<T, true>(e, a, 320); Gelu<T, true, true>(f, a, 320)",
        types="half",
        stored="def",
    ),
    "no barrier": Call("Log(d, a); if (n) PipeBarrier<PIPE_V>(); Adds(d, d, 1.0f, 64)"),
    "tanh": Call("Tanh(d, a, t, n)", sized("Tanh")),
    "live": Call(
        "auto kept = t.ReinterpretCast<T>()[n]; Muls(kept, a, 1.0f, 64); PipeBarrier<PIPE_V>();"
        "Sigmoid(d, a, t, 64); Mul(d, d, kept, 64)"
    ),
    "live beyond the pipe": Call(
        "LocalTensor<T> kept; PopStackBuffer<T, TPosition::LCM>(kept); Muls(kept, a, 1.0f, 64);"
        "PipeBarrier<PIPE_V>(); Sigmoid(d, a, 64); Mul(d, d, kept, 64)"
    ),
    "no buffer": Call("Sigmoid(d, a, 64)"),
    "buffer is source": Call("Sigmoid(d, a, a.ReinterpretCast<uint8_t>(), 64)"),
    "reuse": Call("n ? Sin<T, true>(d, a, 64) : Sin(d, a, 64); Mul(d, d, a, 64)"),
    "in place": Call(
        "if (n == 0) Gelu(d, d, 64); if (n == 1) Sigmoid(d, d, 64); if (n == 2) Silu(d, d, 64);"
        "if (n == 3) Gelu(d[8], d, 56)"
    ),
    "mask": Call(
        "SetVectorMask<T>(1); Tanh(e, a, 64); Adds<T, false>(d, a, 1.0f, MASK_PLACEHOLDER, 1, {})"
    ),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With no auto-sync, which shows that an API needs no barriers within it."""
    return Calls(tmp_path_factory.mktemp("calls"), CALLS, "--cce-auto-sync=off")


@pytest.mark.parametrize("call", FUNCTIONS)
def test_each_function_gives_its_formula_and_needs_the_buffer_that_the_host_asks_for(run, call):
    host, formula = FUNCTIONS[call]
    a, b = normal(320, "float16"), normal(320, "float16", 1)
    a[:2] = 2.5, -0.5
    with np.errstate(all="ignore"):
        expected = formula(a.astype("float64"), b.astype("float64")).astype("float16")
    assert_close(run(call, a=a, b=b, d=b), expected)
    if host:
        run.assert_needs_its_least(call, a=a, b=b, d=b)


def test_gelu_is_as_rough_as_its_options_make_it(run):
    a = normal(320, "float16").clip(-3, 3)
    results = run("gelu", a=a, d=a, e=a, f=a)
    plain, precise, fast = (abs(y / gelu(a.astype("float64")) - 1).max() for y in results)
    assert precise < 5e-4 < 1e-3 < fast < plain < 2e-2


def test_log_ends_with_no_barrier(run):
    a = normal(64)
    assert [run.kinds("no barrier", n=n, a=a, d=a) for n in (0, 1)] == [["pipe-race"], []]


def test_xor_and_an_axpy_into_float(run):
    a, b = (1000 * normal((2, 320))).astype("int16")
    assert_array_equal(run("xor", a=a, b=b, d=b), a ^ b)
    a, d = normal(320, "float16"), normal(320)
    assert_array_equal(run("mixed axpy", a=a, d=d), 3 * a.astype("float32") + d)


def test_the_sizes_of_buffers_are_those_of_cann(run):
    assert run.sizes("tanh") == (256, 1280)
    assert run.sizes("Erf(d, a, t, 320)") == (2048, 5120)
    assert run.sizes("Power(d, a, b, t)") == (2048, 9216)
    assert run.sizes("Gelu<T, true>(d, a, t, 320)") == (768, 3840)
    assert run.sizes(("cumsum", "half")) == (4608, 4608)


@pytest.mark.parametrize("kind", DTYPES)
def test_quantising_rounds_to_half_at_each_step(run, kind):
    a, d = normal((5, 64), DTYPES[kind]), zeros((5, 64), "int8")
    scale, offset = 30 * normal(64, a.dtype, 1), normal(64, a.dtype, 2)
    for n, (b, c) in enumerate([(30.3, 0.7), (scale, offset)]):
        expected = np.rint(a.astype("float16") * np.float16(b) + np.float16(c)).clip(-128, 127)
        assert_array_equal(run(("quant", kind), n=n, a=a, b=scale, c=offset, d=d), expected)


def test_quantising_destroys_scales_of_float(run):
    kinds = run.kinds("quant twice", a=normal(64), b=normal(64), d=zeros(64, "int8"))
    assert kinds == ["tmp-overwritten"]


def test_dequantising(run):
    a, scale = (1000 * normal((4, 24))).astype("int32"), normal(24, seed=1)
    exact = a.astype("float32") * scale
    tensors = {"a": a, "b": scale, "d": zeros((4, 32), "uint16")}
    assert_array_equal(run("dequant", **tensors), np.pad(to_bfloat(exact), ((0, 0), (0, 8))))
    assert run.kinds("dequant", n=12, **tensors) == ["never-written"]
    run.assert_needs_its_least("dequant", **tensors)
    words = scale.view("uint32").astype("uint64") | 1 << 46
    d = run("dequant to half", a=a, b=words, d=zeros((4, 32), "float16"))
    assert_array_equal(d[:, :24], exact.astype("float16"))
    assert_array_equal(run("dequant by one", a=a, d=zeros((4, 24))), a / 2)


def test_antiquantising(run):
    b = (20 * normal((96, 32))).astype("int8")
    scale, offset = normal((2, 3, 32), "float16")
    expected = (b[:64] + offset[0]) * scale[0]
    tensors = {"a": scale, "b": b[:64], "c": offset, "d": 0 * expected}
    assert_array_equal(run("antiquant", **tensors), expected)
    assert run.kinds("antiquant", n=1, **tensors) == ["api-parameters"]
    scale, offset = to_bfloat(scale.T), to_bfloat(offset.T)
    exact = (b.T + from_bfloat(offset).repeat(32, 1)) * from_bfloat(scale).repeat(32, 1)
    actual = run("antiquant transposed", a=scale, b=b.T, c=offset, d=0 * to_bfloat(exact))
    assert_array_equal(actual, to_bfloat(exact))
    nibbles = np.stack([b[0] << 4 >> 4, b[0] >> 4], 1)
    actual = run("antiquant nibbles", b=b[0], d=zeros((32, 2), "float16"))
    assert_array_equal(actual, (nibbles + 1) * 3)


@pytest.mark.parametrize("kind", DTYPES)
def test_means_and_sums_leave_out_the_padding(run, kind):
    a = normal((3, 304), DTYPES[kind]).round()
    tensors = {"a": a, "d": 0 * a[:, 0], "e": 0 * a[:, 0]}
    mean, total = run(("mean", kind), **tensors)
    assert_array_equal(total, a[:, :300].sum(1))
    assert_close(mean, total.astype("float64") / 300)
    run.assert_needs_its_least(("mean", kind), **tensors)


@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("axis", [0, 1])
def test_cumulative_sums_are_kept_in_float(run, kind, axis):
    a = normal((5, 48), DTYPES[kind])
    d, last = run(("cumsum", kind), n=1 - axis, a=a, d=a, e=a[0])
    assert_array_equal(d, a.cumsum(axis, "float32").astype(a.dtype))
    assert_array_equal(last, d[-1])


@pytest.mark.parametrize("name", REDUCERS)
@pytest.mark.parametrize("axis", [0, 1])
def test_reducing_one_axis_of_padded_rows(run, name, axis):
    a, call = normal((3, 72)), (name, ["RA", "AR"][axis])
    expected = np.append(REDUCERS[name](a[:, :70], axis), np.float32(0))
    assert_close(run(call, a=a, d=0 * expected), expected)
    run.assert_needs_its_least(call, a=a, d=expected)


def test_any_and_all(run):
    a = (normal((3, 32)) > 0).astype("uint8")
    assert_array_equal(run("any and all", a=a, d=a[0], e=a[0]), [a.any(0), a.all(0)])


def test_a_small_buffer_is_an_error_unless_the_data_is_as_small(run):
    a = normal(320)
    finding = run.launch("tanh", room=128, n=320, a=a, d=a)[0].only
    assert (finding.kind, finding.error) == ("tmp-too-small", True)
    assert "at least 256 bytes, and is given 128" in finding.message
    assert run.kinds("tanh", room=128, n=32, a=a, d=a) == []


def test_a_larger_buffer_takes_fewer_passes(run):
    a = normal(4096)
    slow, fast = (run.launch("tanh", room, 4096, a=a, d=a)[0].time_us for room in (256, 16384))
    assert slow > fast > run.launch("tanh", 256, 64, a=a, d=a)[0].time_us


def test_live_data_in_a_temporary_buffer_is_lost(run):
    a = normal(64)
    launch, (d,) = run.launch("live", room=1024, a=a, d=a)
    assert launch.only.kind == "tmp-overwritten"
    assert launch.only.message.startswith("Sigmoid overwrites its temporary buffer")
    assert np.isnan(d).all()
    assert_close(run("live", room=1024, n=64, a=a, d=a), a * logistic(a))  # a card never gets there


def test_with_no_buffer_an_api_takes_what_the_pipe_has_left(run):
    a, rest = normal(64), 64 * 1024
    assert run.kinds("live beyond the pipe", a=a, d=a) == ["tmp-overwritten"]
    assert run.kinds("no buffer", room=rest - 256, a=a, d=a) == []
    assert run.kinds("no buffer", room=rest - 32, a=a, d=a) == ["tmp-too-small"]


def test_a_source_is_lost_if_it_may_be_reused(run):
    a = normal(64)
    assert run.kinds("reuse", a=a, d=a) == []
    assert run.kinds("reuse", n=1, a=a, d=a) == ["tmp-overwritten"]


def test_overlaps(run):
    a = normal(64)
    kinds = [run.kinds("in place", n=n, d=a) for n in range(4)]
    assert kinds == [[], ["in-place"], ["operand-overlap"], ["operand-overlap"]]
    assert not run.launch("in place", n=1, d=a)[0].errors
    assert run.kinds("buffer is source", a=a, d=a) == ["operand-overlap"]


def test_an_api_resets_the_mask(run):
    a = normal(64)
    assert_array_equal(run("mask", a=a, d=a), a + 1)
