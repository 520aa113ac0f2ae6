import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.high_level.calls import Call, Calls, normal, zeros

DTYPES = {"half": "float16", "float": "float32"}
MOVED = {"uint8_t": "uint8", "half": "float16", "int32_t": "int32"}
MERGE = "MrgSortSrcList<T> lists(a, a[64], a[128], a[192]); uint16_t lengths[] = {32, 32, 32, 32};"


def top_k(kind, mode, inner, indexed):
    options = f"{indexed}, TopKMode::TOPK_{mode}, false"
    return Call(
        f"TopK<T, {indexed}, {indexed}, false, TopKMode::TOPK_{mode}>"
        f"(d, e, a, b, c, t, 5 + n, tiling, {{3, {inner}, {inner}}}, false)",
        f"GetTopKMaxMinTmpSize(platform, {inner}, 3, false, {options}, sizeof(T), most, least);"
        f"TopKTilingFunc(platform, {inner}, 3, 5, sizeof(T), {options}, tiling)",
        f"{kind} int32_t bool {kind} int32_t",
        "TopkTiling",
        "de",
    )


def sorts(kind):
    types = f"{kind} uint32_t {kind} {kind} uint32_t"
    return {
        ("sort32", kind): Call("Sort32(d, a, b, n)", types=types),
        ("sort", kind): Call(
            "LocalTensor<T> scores, spare = t.ReinterpretCast<T>(); Concat(scores, a, spare, 10);"
            "Sort<T, true>(c, scores, b, spare, 5); Extract(d, e, c[GetSortOffset<T>(32)], 4)",
            "least = GetSortTmpSize(platform, 160, sizeof(T))",
            types,
            stored="de",
        ),
        ("top k", kind): top_k(kind, "NORMAL", 96, "true"),
        ("small", kind): top_k(kind, "NSMALL", 32, "false"),
    }


def blocks(kind):
    return Call(
        "constexpr int kBlock = 32 / sizeof(T); uint64_t to[16], of[16];"
        "LocalTensor<T> outputs[16], inputs[16];"
        "for (int i = 0; i < 16; ++i) { outputs[i] = d[i * kBlock]; inputs[i] = a[2 * i * kBlock];"
        "  to[i] = (uint64_t)outputs[i].GetPhyAddr(); of[i] = (uint64_t)inputs[i].GetPhyAddr(); }"
        "if (n == 2) TransDataTo5HD<T>(to, of, {false, true, 2, 16, 1});"
        "else TransDataTo5HD(outputs, inputs, {true, false, 1, 16, 1})",
        types=kind,
    )


def heads(form, number):
    return Call(
        f"Transpose(d, a, t, TransposeType::TRANSPOSE_{form}_0213, tiling)",
        f"const uint32_t type = {number};"
        "GetTransposeMaxMinTmpSize(shape({2, 2, 32, 48}), 2, type, most, least);"
        "GetTransposeTilingInfo(shape({2, 2, 32, 48}), least, 2, type, tiling)",
        "half",
        "ConfusionTransposeTiling",
    )


CALLS = {
    **{name: call for kind in DTYPES for name, call in sorts(kind).items()},
    **{("blocks", kind): blocks(kind) for kind in MOVED},
    "merge": Call(MERGE + "MrgSort(d, lists, {lengths, false, uint16_t(n), uint16_t(n / 15 + 1)})"),
    "merge in place": Call(MERGE + "MrgSort(a, lists, {lengths, false, 15, 1})"),
    "suspend": Call(
        MERGE + "uint32_t taken[4]; MrgSort<T, true>(d, lists, lengths, taken, 7, 1);"
        "uint16_t last[4]; GetMrgSortResult(last[0], last[1], last[2], last[3]);"
        "for (int i = 0; i < 4; ++i) { b.SetValue(i, taken[i]); b.SetValue(4 + i, last[i]); }",
        types="float uint32_t",
        stored="db",
    ),
    "broadcast": Call(
        "uint32_t to[] = {3, 20}, of[] = {3, 1};"
        "n ? Broadcast<T, 2, 0>(d, a, to, of, t) : Broadcast<T, 2, 1>(d, a, to, of, t)",
        "GetBroadCastMaxMinTmpSize(platform, shape({3, 1}), shape({3, 20}), 2, false, most, least)",
        "bfloat16_t",
    ),
    "pad": Call(
        "PadParams p{1, 2, 7}; Pad(d, a, p, t, tiling)",
        "GetPadMaxMinTmpSize(shape({8, 13}), 4, most, least);"
        "PadTilingFunc(shape({8, 13}), shape({8, 13}), least, 4, tiling)",
        tiling="PadTiling",
    ),
    "unpad": Call(
        "UnPadParams p{0, 3}; UnPad(d, a, p, tiling)",
        "UnPadTilingFunc(shape({8, 16}), 0, 4, tiling)",
        tiling="UnPadTiling",
    ),
    "channels": Call(
        "Transpose(d, a, t, {2, 3, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC});"
        "Transpose(e, d, t, {2, 3, 4, 8, TransposeType::TRANSPOSE_NHWC2NCHW})",
        "least = 7 * 512",
        stored="de",
    ),
    "NZ2ND": heads("NZ2ND", 1),
    "NZ2NZ": heads("NZ2NZ", 2),
    "select": Call(
        "n ? Select(d, 7.0f, a, b, t, {3, 16, 32}) : Select(d, a, 7.0f, b, t, {3, 16, 32})",
        "GetSelectMaxMinTmpSize"
        "(shape({3, 16}), shape({1}), 4, shape({3, 32}), 1, true, most, least)",
        "float uint8_t",
    ),
    "drop": Call(
        "DropOut(d, a, b, t, 0.5f, {3, 16, uint32_t(n)})",
        "GetDropOutMaxMinTmpSize(shape({3, 16}), 4, false, most, least)",
        "float uint8_t",
    ),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Calls(tmp_path_factory.mktemp("calls"), CALLS)


def tied(shape, dtype="float32"):
    return normal(shape, dtype).round()


def descending(scores):
    return np.argsort(-scores, kind="stable")


def pairs(scores, indices):
    """As a card lays them out."""
    layout = {"names": ["score", "index"], "formats": [scores.dtype, "uint32"], "offsets": [0, 4]}
    laid = np.zeros(scores.shape, np.dtype(layout))
    laid["score"], laid["index"] = scores, indices
    return laid


def sorted_runs(runs):
    scores = np.take_along_axis(tied((runs, 32)), descending(tied((runs, 32))), 1)
    return pairs(scores, np.arange(32 * runs).reshape(runs, 32))


@pytest.mark.parametrize("kind", DTYPES)
def test_sort32_gives_pairs_and_keeps_ties_in_order(run, kind):
    a, b = tied((3, 32), DTYPES[kind]), np.arange(96, dtype="uint32")[::-1].reshape(3, 32)
    order = descending(a)
    expected = pairs(np.take_along_axis(a, order, 1), np.take_along_axis(b, order, 1))
    assert_array_equal(run(("sort32", kind), n=3, a=a, b=b, d=np.zeros_like(expected)), expected)
    assert run.kinds(("sort32", kind), n=256, d=a) == ["api-parameters"]


def test_an_unwritten_score_leaves_its_whole_run_undefined(run):
    tensors = {"a": tied(56), "b": zeros(64, "uint32")}
    assert run.kinds(("sort32", "float"), n=2, d=zeros(64), **tensors) == []
    assert run.kinds(("sort32", "float"), n=2, d=zeros(80), **tensors) == ["never-written"]


@pytest.mark.parametrize("kind", DTYPES)
def test_a_full_sort_puts_nan_first(run, kind):
    a, b = tied(160, DTYPES[kind]), np.arange(160, dtype="uint32")
    a[100:140] = np.nan
    tensors = {"a": a, "b": b, "d": a[:128], "e": b[:128]}
    scores, indices = run(("sort", kind), **tensors)
    assert_array_equal(indices, descending(np.nan_to_num(a, nan=99))[32:])
    assert_array_equal(scores, a[indices])
    run.assert_needs_its_least(("sort", kind), **tensors)


@pytest.mark.parametrize(("valid", "lists", "repeats"), [(3, 2, 1), (7, 3, 1), (15, 4, 2)])
def test_a_merge_prefers_the_earlier_list(run, valid, lists, repeats):
    a = sorted_runs(8)
    merged = a[: lists * repeats].reshape(repeats, -1)
    expected = np.take_along_axis(merged, descending(merged["score"]), 1)
    assert_array_equal(run("merge", n=valid, a=a, d=np.zeros_like(expected)), expected)


def test_a_merge_refuses_what_a_card_cannot_do(run):
    a = sorted_runs(4)
    assert run.kinds("merge", n=5, a=a, d=a) == ["api-parameters"]
    assert run.kinds("merge in place", a=a, d=a) == ["operand-overlap"]


def test_a_suspended_merge_stops_with_the_first_list_to_end(run):
    a = sorted_runs(3)
    d, taken = run("suspend", a=a, d=np.zeros_like(a).ravel(), b=zeros((2, 4), "uint32"))
    order = descending(a["score"].ravel())
    done = order[: 1 + np.flatnonzero(order % 32 == 31)[0]]
    assert_array_equal(taken, [np.bincount(done // 32, minlength=4)] * 2)
    assert_array_equal(d["index"], np.pad(done, (0, 96 - len(done))))


@pytest.mark.parametrize("kind", DTYPES)
def test_top_k_pads_its_rows_and_marks_the_finished(run, kind):
    a, b = tied((3, 96), DTYPES[kind]), np.arange(100, 196, dtype="int32")
    outputs = {"d": zeros((3, 32 // a.itemsize), a.dtype), "e": zeros((3, 8), "int32")}
    tensors = {"a": a, "b": b, "c": np.array([False, True, False]), **outputs}
    scores, indices = run(("top k", kind), **tensors)
    assert_array_equal(scores[:, :5], np.sort(a)[:, :5])
    assert_array_equal(
        indices[:, :5], np.where(tensors["c"][:, None], 96, b[descending(-a)[:, :5]])
    )
    run.assert_needs_its_least(("top k", kind), **tensors)
    assert run.kinds(("top k", kind), n=1, **tensors) == ["api-parameters"]


@pytest.mark.parametrize("kind", DTYPES)
def test_small_top_k_packs_its_rows(run, kind):
    a = tied((3, 32), DTYPES[kind])
    scores, indices = run(("small", kind), a=a, d=0 * a[:, :5], e=zeros((3, 5), "int32"))
    assert_array_equal(indices, descending(-a)[:, :5])
    assert_array_equal(scores, np.sort(a)[:, :5])


@pytest.mark.parametrize("kind", MOVED)
def test_sixteen_blocks_are_transposed_in_each_repeat(run, kind):
    a = np.arange(1024 // np.dtype(MOVED[kind]).itemsize).reshape(16, 2, -1) % 251
    a = a.astype(MOVED[kind])
    d = np.zeros_like(a).reshape(2, -1, 32 if kind == "uint8_t" else 16)
    twice, once = d.copy(), d.copy()
    transposed = a.transpose(1, 2, 0)
    twice[..., :16] = transposed[:, -d.shape[1] :]
    once[1, :, -16:] = transposed[1, : d.shape[1]]  # a lone repeat takes its strides first
    assert_array_equal(run(("blocks", kind), n=2, a=a, d=d), twice)
    assert_array_equal(run(("blocks", kind), n=1, a=a, d=d), once)


def test_broadcast_takes_bfloat16(run):
    tensors = {"a": np.array([1, 0x7FC1, 3], "uint16"), "d": zeros((3, 20), "uint16")}
    assert_array_equal(run("broadcast", **tensors), tensors["a"][:, None].repeat(20, 1))
    run.assert_needs_its_least("broadcast", **tensors)
    assert run.kinds("broadcast", n=1, **tensors) == ["api-parameters"]


def test_padding_and_unpadding(run):
    a = normal((8, 13))
    padded = run("pad", a=a, d=zeros((8, 16)))
    assert_array_equal(padded, np.pad(a, ((0, 0), (1, 2)), constant_values=7))
    assert_array_equal(run("unpad", a=padded, d=0 * a), padded[:, :13])


def test_transposing_channels_and_heads(run):
    a = normal((2, 3, 32))
    last, first = run("channels", a=a, d=zeros((2, 32, 3)), e=0 * a)
    assert_array_equal(last, a.transpose(0, 2, 1))
    assert_array_equal(first, a)
    nz = normal((2, 2, 3, 32, 16), "float16")
    for form, axes in {"NZ2ND": (0, 3, 1, 2, 4), "NZ2NZ": (0, 3, 2, 1, 4)}.items():
        assert_array_equal(run(form, a=nz, d=0 * nz.transpose(axes)), nz.transpose(axes))


def test_select_and_dropout_follow_their_masks(run):
    a, mask = normal((3, 16)), (normal((3, 32), seed=1) > 0).astype("uint8")
    used = mask[:, :16]
    assert_array_equal(run("select", a=a, b=mask, d=a), np.where(used, 7, a))
    assert_array_equal(run("select", n=1, a=a, b=mask, d=a), np.where(used, a, 7))
    for b in (mask, used, *(np.packbits(one, 1, bitorder="little") for one in (mask, used))):
        assert_array_equal(run("drop", n=b.shape[1], a=a, b=b, d=a), 2 * a * used)
