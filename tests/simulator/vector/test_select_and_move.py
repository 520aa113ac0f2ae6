import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.vector.snippets import Snippet, Snippets, places, values

MODES = (operator.lt, operator.gt, operator.eq, operator.le, operator.ge, operator.ne)
BITS = "auto bits = t.ReinterpretCast<uint8_t>();"
TENSORS, SCALAR = "SELMODE::VSEL_TENSOR_TENSOR_MODE", "SELMODE::VSEL_TENSOR_SCALAR_MODE"
SAME_BITS = "SELMODE::VSEL_CMPMASK_SPR"
KEPT = "uint64_t kept; GatherMask(d, a, %s, kept); d.SetValue(255, kept)"
SNIPPETS = {
    "compare": Snippet("Compare(d, a, b, CMPMODE(n), 256)", "half", "uint8_t"),
    "compare ints": Snippet("Compare(d, a, b, CMPMODE(n), 1, 4, {})", "int32_t", "uint8_t"),
    "compare scalar": Snippet("CompareScalar(d, a, 0.5f, CMPMODE::GT, n)", d="uint8_t"),
    "where": Snippet(
        f"{BITS} Compare(bits, a, b, CMPMODE::LT, 256); Select(d, bits, a, b, {TENSORS}, n)"
    ),
    "where scalar": Snippet(
        f"{BITS} Compares<T>(bits, a, 0, CMPMODE::GE, 256); Select(d, bits, a, T(-7), {SCALAR}, n)",
        "half",
    ),
    "same bits": Snippet(f"Select(d, b, a, a[256], {SAME_BITS}, 50, 3, {{}})", b="uint8_t"),
    "mask padding": Snippet(f"Select(d, b, a, 0.0f, {SCALAR}, 16)", b="uint8_t"),
    "register": Snippet(
        "Compare(a, b, CMPMODE::GT, 64, {}); GetCmpMask(t); Compare(a, b, CMPMODE::LT, 64, {});"
        f"SetCmpMask(t); Select<T, {SAME_BITS}>(d, a, b, 1, {{}})"
    ),
    "scratch": Snippet(
        "Duplicate(LocalTensor<T>(TPosition::VECCALC, 184 * 1024, 8), T(0), 8);"
        f"Select(d, b, a, 0.0f, {SCALAR}, 16)",
        b="uint8_t",
    ),
    "duplicate": Snippet("Duplicate(d, T(-2.5f), n)", "bfloat16_t"),
    "duplicate masked": Snippet("Duplicate(d, -7, 20, 2, 2, 16)", "int32_t"),
    "index": Snippet("CreateVecIndex(d, -3, n)", "int32_t"),
    "index masked": Snippet("CreateVecIndex(d, T(1), 20, 2, 1, 8)", "half"),
    "arange": Snippet("Arange(d, 1.0f, 0.5f, n)"),
    "copy": Snippet("Copy(d, a, 40, 2, {1, 2, 8, 1})"),
    "copy counted": Snippet("SetMaskCount(); Copy(d, a, 70, 2, {1, 1, 9, 16}); SetMaskNorm()"),
    "brcb": Snippet("Brcb(d, a, 2, {1, 8})", "half"),
    "gather": Snippet("Gather(d, a, b, 4, n)", "half", b="uint32_t"),
    "gather masked": Snippet("Gather(d, a, b, 0, 10, 2, 2)", b="uint32_t"),
    "pattern": Snippet(KEPT % "n, false, 0, {1, 2, 8, 0}"),
    "marked": Snippet(KEPT % "b, true, 70, {1, 2, 16, 0}", b="uint32_t"),
    "transpose": Snippet("Transpose(d, a)", "half"),
    "across": Snippet("uint32_t to[] = {3, 5}, of[] = {3, 1}; Broadcast<T, 2, 1>(d, a, to, of)"),
    "down": Snippet("uint32_t to[] = {3, 8}, of[] = {1, 8}; BroadCast<T, 2, 0>(d, a, to, of)"),
}


@pytest.fixture(scope="module")
def run(build_kernels):
    return Snippets(build_kernels, SNIPPETS)


def packed(flags):
    return np.packbits(flags, bitorder="little")


def test_comparisons_give_a_bit_for_each_element(run):
    a, b = values("float16", 256).round(), values("float16", 256, 1).round()
    a[3] = np.nan
    for mode, holds in enumerate(MODES):
        assert_array_equal(run("compare", a, b, np.zeros(32, "uint8"), mode), packed(holds(a, b)))


def test_integers_compare_only_for_equality_and_ignore_the_mask(run):
    a, d = values("int32", 256), np.zeros(32, "uint8")
    b = a ^ (a & 1)
    assert_array_equal(run("compare ints", a, b, d, MODES.index(operator.eq)), packed(a == b))
    assert run.launch("compare ints", a, b, d, MODES.index(operator.lt)).kinds == ["compare-mode"]


def test_a_comparison_drops_a_partial_repeat_with_a_warning(run):
    a = values("float32", 128)
    found = run.launch("compare scalar", a, d=np.zeros(16, "uint8"), n=100)
    assert (found.kinds, found.errors) == (["compare-drops"], [])
    assert_array_equal(found.arrays[2], packed((a > 0.5) & (np.arange(128) < 64)))


def test_select_after_comparing_padding_is_no_finding(run):
    a, b = values("float32", 203), values("float32", 203, 1)
    assert_array_equal(run("where", a, b, n=256), np.minimum(a, b))
    a = a.astype("float16")
    assert_array_equal(run("where scalar", a, n=203), np.where(a >= 0, a, -7))


def test_select_takes_on_only_the_taint_of_what_it_picks(run):
    a, d = values("float32", 5), np.zeros(16, "float32")
    assert_array_equal(run("mask padding", a, packed(np.arange(16) < 5), d), np.append(a, d[5:]))
    assert run.launch("mask padding", a, packed(np.arange(16) < 6), d).errors


def test_mode_0_uses_the_same_bits_for_every_repeat(run):
    a, flags = values("float32", 512), values("float32", 64, 1) > 0
    chosen, expected = places("float32", range(50), 3), np.zeros_like(a)
    expected[chosen] = np.where(flags[:50], a[chosen], a[chosen + 256])
    assert_array_equal(run("same bits", a, packed(flags)), expected)


def test_the_compare_register(run):
    a, b = values("float32", 64), values("float32", 64, 1)
    assert_array_equal(run("register", a, b), np.maximum(a, b))


def test_select_warns_of_data_in_its_scratch_space(run):
    found = run.launch("scratch", values("float32", 16), np.zeros(2, "uint8"))
    assert found.kinds == ["scratch-in-use"]


def test_filling(run):
    assert run("duplicate", np.zeros(700, "uint16"), n=699).tolist() == [0xC020] * 699 + [0]
    filled = run("duplicate masked", np.zeros(256, "int32"))
    assert_array_equal(np.flatnonzero(filled == -7), places("int32", range(20), 2, 2, 16).ravel())
    assert_array_equal(run("index", np.zeros(700, "int32"), n=700), np.arange(700) - 3)
    assert_array_equal(run("arange", np.zeros(9, "float32"), n=9), 1 + np.arange(9) / 2)
    index = np.arange(256)
    assert_array_equal(
        run("index masked", np.zeros(256, "float16")), np.where(index % 128 < 20, index + 1, 0)
    )


def test_copy(run):
    a, expected = values("float32", 256), np.zeros(256, "float32")
    expected[places("float32", range(40), 2)] = a[places("float32", range(40), 2, 2, 1)]
    assert_array_equal(run("copy", a), expected)
    expected[:] = 0
    expected[:70], expected[72:142] = a[:70], a[128:198]
    assert_array_equal(run("copy counted", a), expected)


def test_rearranging(run):
    a = values("float16", 256)
    assert_array_equal(run("brcb", a), a[:16].repeat(16))
    assert_array_equal(run("transpose", a), a.reshape(16, 16).T.ravel())
    a = a.astype("float32")
    assert_array_equal(run("across", a)[:16], [*a[:3].repeat(5), 0])
    assert_array_equal(run("down", a)[:24], np.tile(a[:8], 3))


def test_gather_takes_byte_offsets(run):
    a, indices = values("float16", 300), values("uint32", 200) % 290
    assert_array_equal(run("gather", a, 2 * indices, a[:200], n=256), a[indices + 2])
    assert "gather-misaligned" in run.launch("gather", a, indices, n=200).kinds
    assert "local-out-of-bounds" in run.launch("gather", a, 2 * indices + 8192, n=200).kinds

    a, expected = a.astype("float32"), np.zeros(300, "float32")
    expected[:10], expected[16:26] = a[indices[:10]], a[indices[64:74]]
    assert_array_equal(run("gather masked", a, 4 * indices), expected)


def test_gather_mask_packs_and_counts(run):
    a = values("float32", 256)

    def kept(*arguments, **options):
        found = run(*arguments, **options)
        return found[: int(found[255])]

    for pattern, (start, step) in enumerate([(0, 2), (1, 2), *((i, 4) for i in range(4)), (0, 1)]):
        assert_array_equal(kept("pattern", a, n=pattern + 1), a[start:128:step])
    flags = values("float32", 96, 1) > 0
    expected = a.reshape(2, 128)[:, :70][:, flags[:70]].ravel()
    assert_array_equal(kept("marked", a, packed(flags).view("uint32")), expected)
