import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.high_level.calls import Call, Calls, assert_close, normal, zeros

ROWS, PITCH, WIDTH = 10, 80, 75
INFO = "{10, 80, 10, 75}"
SHAPE = "shape({10, 80})"
DTYPES = {"half": "float16", "float": "float32"}
PAIRS = [("float", "float"), ("half", "half"), ("half", "float")]
FLASH = "d, e, f, a, g, e, f, t, tiling"
BSH = "shape({2, 5, 80, 80})"


def host(family, *options, sizes="sizeof(T)"):
    more = "".join(f", {option}" for option in options)
    reuse = "" if family == "SoftMaxFlashV2" else ", false"
    return (
        f"least = Get{family}MinTmpSize({SHAPE}, {sizes}{more}{reuse});"
        f"most = Get{family}MaxTmpSize({SHAPE}, {sizes}{more}{reuse});"
        f"{family}TilingFunc({SHAPE}, {sizes}, least, tiling{more})"
    )


def family(rows, sums):
    types = f"{rows} {rows} {rows} {rows} {sums} {sums}"
    return {
        ("softmax", rows, sums): Call(
            f"SoftMax<T>(d, e, f, a, t, tiling, {INFO})",
            host("SoftMax", sizes=f"sizeof({sums})"),
            types,
            stored="def",
        ),
        ("simple", rows, sums): Call(
            f"SimpleSoftMax<T>(d, e, f, a, tiling, {INFO})", host("SoftMax"), types
        ),
        ("flash", rows, sums): Call(
            f"SoftmaxFlash<T>({FLASH}, n, {INFO})",
            host("SoftMaxFlash", "true", sizes=f"sizeof({sums})"),
            types,
            stored="defg",
        ),
        ("v2", rows, sums): Call(
            f"n ? SoftmaxFlashV2<T, true>({FLASH}, {INFO}) : SoftmaxFlashV2<T>({FLASH}, {INFO})",
            host("SoftMaxFlashV2", "true", sizes=f"sizeof(T), sizeof({sums})"),
            types,
            stored="defg",
        ),
    }


def of_one_type(kind):
    return {
        ("grad", kind): Call(
            f"SoftmaxGrad(d, b, a, t, tiling, false, {INFO});"
            f"SoftmaxGradFront(e, b, a, t, tiling, {INFO})",
            host("SoftMaxGrad", "false"),
            kind,
            stored="de",
        ),
        ("rms", kind): Call(
            "RmsNorm(d, a, b, t, T(0.25), tiling)",
            "auto padded = shape({2, 5, 80});"
            "GetRmsNormMaxMinTmpSize(padded, sizeof(T), most, least);"
            "least *= 3; GetRmsNormTilingInfo(padded, shape({2, 5, 75}), least, sizeof(T), tiling)",
            kind,
            "RmsNormTiling",
        ),
        ("layer", kind): Call(
            "LayerNorm(d, e, f, a, b, c, t, T(0.25), tiling)",
            f"GetLayerNormMaxMinTmpSize({BSH}, sizeof(T), false, most, least);"
            f"GetLayerNormNDTilingInfo({BSH}, least, sizeof(T), false, tiling)",
            kind,
            "LayerNormTiling",
            "def",
        ),
        ("rstd", kind): Call(
            "LayerNorm<T, T>(d, e, f, a, b, c, 0.25f, t, {10, 75, 80}, tiling)",
            "auto x = shape({10, 75});"
            "GetLayerNormMaxMinTmpSize(x, sizeof(T), false, true, false, most, least);"
            "GetLayerNormNDTilingInfo(x, least, sizeof(T), false, true, tiling)",
            f"{kind} {kind} {kind} {kind} float float",
            "LayerNormSeparateTiling",
            "def",
        ),
    }


CALLS = {
    **{name: call for pair in PAIRS for name, call in family(*pair).items()},
    **{name: call for kind in DTYPES for name, call in of_one_type(kind).items()},
    "attached shape": Call(
        "uint32_t padded[] = {2, 5, 80}, real[] = {2, 5, 75};"
        "if (n) a.SetShapeInfo({3, padded, 3, real, DataFormat::ND}); "
        "SoftMax(a, a, tiling); if (n && GetShapeSize(a.GetShapeInfo()) != 800) Trap()",
        stored="a",
    ),
    "tiled for more": Call(
        f"SoftMax(d, a, t, tiling, {INFO})", f"SoftMaxTilingFunc({SHAPE}, 4, 1 << 16, tiling)"
    ),
    "tiled for half": Call(
        f"SoftMax<half>(d, e, f, a, t, tiling, {INFO})",
        host("SoftMax"),
        "half half half half float float",
    ),
    "tiling twice": Call(
        "for (int i = 0; i < n; ++i) LayerNorm(d, e, f, a, b, c, 0.25f, tiling)",
        f"GetLayerNormNDTilingInfo({BSH}, 3 * 3 * 320, 4, false, tiling)",
        tiling="LayerNormTiling",
    ),
    "unaligned": Call("SoftMax(d, a, tiling, {10, 75, 10, 75})"),
    "log": Call(
        f"LogSoftMax(d, e, f, a, t, tiling, {INFO})", host("LogSoftMax"), tiling="LogSoftMaxTiling"
    ),
    "one lane": Call(
        "static constexpr SoftmaxConfig kConfig{false, 0, 0, "
        "SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};"
        f"tiling = SoftMaxFlashV2TilingFunc({INFO}, 4, 4, t.GetSize(), true, false, false, true);"
        "SoftmaxFlashV2<T, true, true, false, false, kConfig>"
        f"(a, h, e, f, a, g, b, c, t, tiling, {INFO})",
        f"least = GetSoftMaxFlashV2MinTmpSize({SHAPE}, 4, 4, true, false, true)",
        stored="aefgh",
    ),
    "v3": Call(
        "SoftMaxParams p{8, 512, 8, 512, uint32_t(n) + 1, 8, 0.5f};"
        "n ? SoftmaxFlashV3<T, float, true>(d, h, e, f, a, g, h, e, f, t, tiling, p)"
        "  : SoftmaxFlashV3<T, float>(d, h, e, f, a, g, h, e, f, t, tiling, p)",
        "GetSoftMaxFlashV3MaxMinTmpSize(shape({8, 512}), 2, 4, most, least, true);"
        "SoftMaxFlashV3TilingFunc(shape({8, 512}), 2, 4, least, tiling, true)",
        "half half half half float float half float",
        stored="defgh",
    ),
    "adjust": Call(
        f"b.SetValue(0, AdjustSoftMaxRes(d, f, 0x3f800000, 7.0f, {INFO}) ? 1.0f : 0.0f)",
        stored="db",
    ),
    "deep": Call(
        "DeepNorm(d, e, f, a, g, c, b, t, 3.0f, 0.25f, tiling)",
        "auto padded = shape({2, 5, 80});"
        "GetDeepNormMaxMinTmpSize(padded, 4, false, false, most, least);"
        "GetDeepNormTilingInfo(padded, shape({2, 5, 75}), least, 4, false, false, tiling)",
        tiling="DeepNormTiling",
        stored="def",
    ),
    "normalize": Call(
        "Normalize<T, T, false, NLCFG_NOBETA>(d, g, e, f, a, b, c, t, 0.25f, {10, 75, 80})",
        "GetNormalizeMaxMinTmpSize(shape({10, 75}), 4, 4, false, true, false, most, least)",
        stored="dg",
    ),
    "layer grad": Call(
        "LayerNormGrad(d, h, g, a, f, e, b, 0.25f, tiling)",
        f"GetLayerNormGradMaxMinTmpSize({BSH}, 4, false, most, least);"
        f"GetLayerNormGradNDTilingInfo({BSH}, least, 4, false, tiling); least = 0",
        tiling="LayerNormGradTiling",
        stored="dh",
    ),
    "beta grad": Call(
        "LayerNormGradBeta(d, e, a, b, t, tiling)",
        f"GetLayerNormGradBetaMaxMinTmpSize({BSH}, 4, false, most, least);"
        f"GetLayerNormGradBetaNDTilingInfo({BSH}, least, 4, false, tiling)",
        tiling="LayerNormGradBetaTiling",
        stored="de",
    ),
    "welford": Call(
        "static constexpr WelfordUpdateConfig kInPlace{true};"
        "for (int i = 0; i < 10; ++i) WelfordUpdate<T, T, false, kInPlace>"
        "(b, c, b, c, a[80 * i], t, {1, 80, i < 9 ? 80u : 30u, 1.0f / (i + 1)});"
        "WelfordFinalizePara p{10, 80, 10, 30, 9, 50, 1.0f / 80, 1.0f / 750};"
        "WelfordFinalize(d, e, b, c, t, p)",
        "GetWelfordFinalizeMaxMinTmpSize(shape({80}), 4, false, most, least)",
        stored="de",
    ),
    "no tiling": Call("RmsNorm(d, a, b, 0.25f, tiling)", tiling="RmsNormTiling"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Calls(tmp_path_factory.mktemp("calls"), CALLS)


def matrix(kind="float", seed=0):
    """The padding is larger than any real element, so it shows if it is counted."""
    x = normal((ROWS, PITCH), DTYPES[kind], seed)
    x[:, WIDTH:] = 9
    return x


def real(x):
    return x[:, :WIDTH].astype("float64")


def blocks(kind, column=0):
    dtype = np.dtype(DTYPES[kind])
    return (zeros((ROWS, 32 // dtype.itemsize)) + column).astype(dtype)


def softmax(x):
    most = x.max(1, keepdims=True)
    total = np.exp(x - most).sum(1, keepdims=True)
    return np.exp(x - most) / total, total, most


@pytest.mark.parametrize(("rows", "sums"), PAIRS)
def test_softmax_spreads_each_sum_and_maximum_over_a_block(run, rows, sums):
    a = matrix(rows)
    d, total, most = run(("softmax", rows, sums), a=a, d=0 * a, e=blocks(sums), f=blocks(sums))
    for actual, expected in zip((d[:, :WIDTH], total, most), softmax(real(a)), strict=True):
        assert_close(actual, expected)
    again = run(("simple", rows, sums), a=a, d=0 * a, e=total, f=most)
    assert_close(again[:, :WIDTH], np.exp(real(a) - most[:, :1]) / total[:, :1])


@pytest.mark.parametrize(("rows", "sums"), PAIRS)
@pytest.mark.parametrize("version", ["flash", "v2"])
def test_flash_softmax_carries_a_row_from_tile_to_tile(run, version, rows, sums):
    name, first, second = (version, rows, sums), matrix(rows), matrix(rows, 1)
    empty = {"d": 0 * first, "g": blocks(rows)}
    _, old_total, old_most, factor = run(name, a=first, e=blocks(sums), f=blocks(sums), **empty)
    assert not factor.any()
    d, total, most, factor = run(name, n=1, a=second, e=old_total, f=old_most, **empty)
    weights, expected_total, expected_most = softmax(np.hstack([real(first), real(second)]))
    assert_close(most, expected_most)
    assert_close(total, expected_total)
    decay = np.exp(old_most[:, :1] - expected_most)
    scale = expected_total if version == "v2" else 1
    assert_close(d[:, :WIDTH], weights[:, WIDTH:] * scale)
    assert_close(factor, decay if version == "v2" else decay * old_total[:, :1] / expected_total)


def test_flash_v2_can_keep_one_number_for_each_row(run):
    a, old_total, old_most = matrix(), normal(ROWS) ** 2, 4 + normal(ROWS, seed=1)
    outputs = dict.fromkeys("efgh", zeros(ROWS))
    d, total, most, factor, own = run("one lane", a=a, b=old_total, c=old_most, **outputs)
    assert_array_equal(own, real(a).max(1))
    assert_array_equal(most, np.maximum(own, old_most))
    assert_close(factor, np.exp(old_most - most))
    assert_close(d[:, :WIDTH], np.exp(real(a) - most[:, None]))
    assert_close(total, factor * old_total + d[:, :WIDTH].sum(1))


def test_flash_v3_undoes_the_shift_of_each_group_by_its_mean(run):
    x = normal((8, 2, 8, 64))
    shifted = (x - 0.5 * x.mean(-1, keepdims=True)).astype("float16")
    x = (shifted + shifted.astype("float64").mean(-1, keepdims=True)).reshape(8, 1024)
    state = dict.fromkeys("efh", zeros((8, 8)))
    for tile in range(2):
        a = shifted[:, tile].reshape(8, 512)
        d, *state_values = run("v3", n=tile, a=a, d=0 * a, g=zeros((8, 16), "float16"), **state)
        state = dict(zip("efgh", state_values, strict=True))
        del state["g"]
    _, total, most = softmax(x)
    assert_close(d, np.exp(x - most)[:, 512:])
    assert_close(state["e"], total)


def test_softmax_falls_back_on_the_shape_attached_to_its_source(run):
    a = matrix()
    assert_close(run("attached shape", n=1, a=a)[:, :WIDTH], softmax(real(a))[0])
    assert run.kinds("attached shape", a=a) == ["api-parameters"]


def test_log_softmax_is_to_base_ten(run):
    a = matrix()
    assert_close(run("log", a=a, d=0 * a)[:, :WIDTH], np.log10(softmax(real(a))[0]))


@pytest.mark.parametrize("kind", DTYPES)
def test_softmax_gradients(run, kind):
    y, dy = matrix(kind), matrix(kind, 1)
    tensors = {"a": y, "b": dy, "d": 0 * y, "e": blocks(kind)}
    dx, front = run(("grad", kind), **tensors)
    dot = (real(y) * real(dy)).sum(1, keepdims=True)
    assert_close(front, dot)
    assert_close(dx[:, :WIDTH], (real(dy) - dot) * real(y))
    run.assert_needs_its_least(("grad", kind), **tensors)


def test_adjusting_replaces_the_rows_whose_maximum_has_the_given_bits(run):
    a, most = matrix(), blocks("float", np.arange(ROWS)[:, None] % 3)
    d, found = run("adjust", d=a, f=most, b=zeros(1))
    assert_array_equal(d, np.where(most[:, :1] == 1, 7, a))
    assert found == 1
    assert run("adjust", d=a, f=2 * most, b=zeros(1))[1] == 0


def test_the_sizes_of_buffers_are_those_of_cann(run):
    assert run.sizes(("softmax", "half", "half")) == (4 * 160, 40 * 160)
    assert run.sizes(("v2", "float", "float")) == (4 * 72, 40 * 72)
    assert run.sizes(("layer", "float")) == (3 * 320 + 128, 3 * 3200 + 128)
    assert run.sizes(("rstd", "half")) == (4 * 320 + 64, 2 * 320 + 2 * 16 * 320 + 64)


def test_a_tiling_made_for_a_larger_buffer_overruns_a_small_one(run):
    a = matrix()
    assert run.kinds("tiled for more", room=1024, a=a, d=a) == ["tmp-too-small"]
    assert run.kinds("tiled for more", room=4096, a=a, d=a) == []


def test_wrong_parameters_are_errors(run):
    a = matrix()
    assert run.kinds("unaligned", a=a, d=a) == ["api-parameters"]
    assert run.kinds("no tiling", a=a, b=a[0], d=a) == ["api-parameters"]
    assert run.kinds("tiled for half", a=matrix("half"), d=matrix("half")) == ["api-parameters"]
    assert run.kinds("tiling twice", n=1, a=a, d=a, **weights()) == []
    assert run.kinds("tiling twice", n=2, a=a, d=a, **weights()) == ["api-parameters"]
    first_lanes = blocks("float") + np.eye(8, dtype="float32")[0]
    kinds = run.kinds(("simple", "float", "float"), a=a, d=a, e=first_lanes, f=first_lanes)
    assert kinds == ["api-parameters"]


def test_an_unwritten_element_spoils_its_row(run):
    a = matrix()
    tensors = {"d": a, "e": blocks("float"), "f": blocks("float")}
    assert "never-written" in run.kinds(("softmax", "float", "float"), a=a.flat[:-8], **tensors)


def weights(kind="float"):
    return {"b": normal(PITCH, DTYPES[kind], 2), "c": normal(PITCH, DTYPES[kind], 3)}


def layer_norm(x, b, c):
    mean, variance = x.mean(1), x.var(1)
    y = (x - mean[:, None]) / np.sqrt(variance[:, None] + 0.25)
    return y * b[: x.shape[1]] + c[: x.shape[1]], mean, variance


@pytest.mark.parametrize("kind", DTYPES)
def test_rms_norm(run, kind):
    a, gamma = matrix(kind), weights(kind)["b"]
    expected = real(a) / np.sqrt((real(a) ** 2).mean(1, keepdims=True) + 0.25) * gamma[:WIDTH]
    assert_close(run(("rms", kind), a=a, b=gamma, d=0 * a)[:, :WIDTH], expected)
    assert run.kinds(("rms", kind), room=512, a=a, b=gamma, d=a) == ["tmp-too-small"]


@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("form", ["layer", "rstd"])
def test_layer_norm(run, form, kind):
    a, moments = matrix(kind), zeros(ROWS, DTYPES[kind] if form == "layer" else "float32")
    tensors = {"a": a, "d": 0 * a, "e": moments, "f": moments, **weights(kind)}
    d, mean, spread = run((form, kind), **tensors)
    width = PITCH if form == "layer" else WIDTH
    expected, expected_mean, variance = layer_norm(a[:, :width].astype("float64"), **weights(kind))
    assert_close(d[:, :width], expected)
    assert_close(mean, expected_mean)
    assert_close(spread, variance if form == "layer" else (variance + 0.25) ** -0.5)
    assert run.kinds((form, kind), room=640, **tensors) == ["tmp-too-small"]


def test_deep_norm_and_normalize(run):
    a, g = matrix(), matrix(seed=1)
    d, mean, variance = run("deep", a=a, g=g, d=0 * a, e=zeros(ROWS), f=zeros(ROWS), **weights())
    expected = layer_norm(3 * real(a) + real(g), **weights())
    for actual, one in zip((d[:, :WIDTH], mean, variance), expected, strict=True):
        assert_close(actual, one)
    gamma = weights()["b"]
    d, rstd = run("normalize", a=3 * a + g, b=gamma, d=0 * a, e=mean, f=variance, g=zeros(ROWS))
    assert_close(d[:, :WIDTH], expected[0] - weights()["c"][:WIDTH])
    assert_close(rstd, (variance + 0.25) ** -0.5)


def test_layer_norm_gradients(run):
    a, dy, gamma = matrix(), matrix(seed=1), weights()["b"]
    x = a.astype("float64")
    _, mean, variance = (part.astype("float32") for part in layer_norm(x, gamma, gamma))
    dx, y = run("layer grad", a=a, b=gamma, g=dy, e=mean, f=variance, d=0 * a, h=0 * a)
    step = normal((ROWS, PITCH), "float64", 4) * 1e-6
    change = layer_norm(x + step, gamma, gamma)[0] - layer_norm(x, gamma, gamma)[0]
    np.testing.assert_allclose((dx * step).sum(1), (dy * change).sum(1), rtol=1e-3)
    assert_close(y, layer_norm(x, np.ones(PITCH), zeros(PITCH))[0])
    dgamma, dbeta = run("beta grad", a=y, b=dy, d=zeros(PITCH), e=zeros(PITCH))
    assert_close(dgamma, (y * dy).sum(0))
    assert_close(dbeta, dy.sum(0))


def test_welford_gives_the_moments_of_a_row_with_a_short_last_tile(run):
    a = 3 + normal(750)
    mean, variance = run("welford", a=a, b=zeros(80), c=zeros(80), d=zeros(1), e=zeros(1))
    assert_close(mean, a.mean())
    assert_close(variance, a.var())
