"""The kernel's side of Matmul, against numpy."""

from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).with_name("kernels.cpp").read_text()
FLAGS = ("-DHAVE_WORKSPACE", "-DHAVE_TILING")
TRANSPOSE_A, TRANSPOSE_B, BIAS, ATOMIC, TAIL, TWICE = (1 << bit for bit in range(6))
WORKSPACE = np.zeros(16 << 20, np.uint8)


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE, *FLAGS)


def tiling(m, n, k, base=(16, 32), order=0, bias=True):
    words = np.zeros(50, np.int32)
    words[:11] = [1, m, n, k, k, m, n, k, *base, 32]
    words[15], words[17] = bias, order
    return words


def integers(*shape, dtype=np.float16, limit=8):
    """Small whole numbers, so that a product is exact in any order of summing."""
    return np.random.default_rng(shape).integers(-limit, limit, shape).astype(dtype)


def launch(kernels, name, a, b, c, words, options=0, bias=None, workspace=WORKSPACE):
    bias = np.zeros(1, np.float32) if bias is None else bias
    run = kernels.launch(name, 1, a, b, bias, c, options, workspace, words)
    return run, run.arrays[3]


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


@pytest.mark.parametrize("options", [0, BIAS, TRANSPOSE_A, TRANSPOSE_B | BIAS, 7])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (37, 70, 300)])
def test_any_shape_with_bias_and_transposes(kernels, m, n, k, options):
    a, b, bias = integers(m, k), integers(k, n), integers(n, dtype=np.float32)
    stored = a.T if options & TRANSPOSE_A else a, b.T if options & TRANSPOSE_B else b
    empty = np.full((m, n), np.nan, np.float32)
    run, c = launch(kernels, "float16", *stored, empty, tiling(m, n, k), options, bias)
    assert run.findings == []
    np.testing.assert_array_equal(c, product(a, b) + (bias if options & BIAS else 0))


@pytest.mark.parametrize(
    ("name", "operand", "result"),
    [
        ("float32", np.float32, np.float32),
        ("bfloat16", np.float32, np.float32),
        ("to_half", np.float16, np.float16),
    ],
)
def test_each_float_type_sums_in_float32(kernels, name, operand, result):
    a, b = abs(integers(20, 600, dtype=operand)), abs(integers(600, 33, dtype=operand))
    bias = integers(33, dtype=result)
    stored = [
        (x.view(np.uint32) >> 16).astype(np.uint16) if name == "bfloat16" else x for x in (a, b)
    ]
    _, c = launch(
        kernels, name, *stored, np.zeros((20, 33), result), tiling(20, 33, 600), BIAS, bias
    )
    np.testing.assert_array_equal(c, (product(a, b) + bias).astype(result))


def test_int8_is_exact_beyond_the_precision_of_float(kernels):
    a, b = np.full((3, 4001), 127, np.int8), np.full((4001, 2), -127, np.int8)
    bias = np.array([-2, 2**30 + 2], np.int32)
    _, c = launch(kernels, "int8", a, b, np.zeros((3, 2), np.int32), tiling(3, 2, 4001), BIAS, bias)
    np.testing.assert_array_equal(c, product(a, b) + bias)


def test_the_tiling_does_not_change_the_rounding(kernels):
    a, b = np.random.default_rng(0).standard_normal((2, 300, 300)).astype(np.float16)
    c = np.zeros((300, 300), np.float32)
    results = [
        launch(kernels, "float16", a, b, c, tiling(300, 300, 300, base))[1]
        for base in [(16, 48), (128, 256)]
    ]
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], product(a, b), atol=1e-4)


def test_set_tail_narrows_the_product_and_keeps_the_row_lengths(kernels):
    a, b, expected = integers(20, 30), integers(30, 40), np.ones((20, 40), np.float32)
    _, c = launch(kernels, "float16", a, b, expected, tiling(20, 40, 30), TAIL)
    expected[:5, :7] = product(a[:5, :3], b[:3, :7])
    np.testing.assert_array_equal(c, expected)


def test_atomics_add_to_memory_and_partial_sums_to_the_last_tile(kernels):
    a, b, ones = integers(16, 9), integers(9, 32), np.ones((16, 32), np.float32)
    _, c = launch(kernels, "float16", a, b, ones, tiling(16, 32, 9), ATOMIC)
    np.testing.assert_array_equal(c, product(a, b) + 1)
    _, c = launch(kernels, "float16", a, b, ones, tiling(16, 32, 9), TWICE)
    np.testing.assert_array_equal(c, 2 * product(a, b))


@pytest.mark.parametrize("name", ["tiles", "tiles_ahead"])
@pytest.mark.parametrize("order", [0, 1])
def test_tiles_come_in_order_and_a_narrow_one_is_packed(kernels, name, order):
    a, b = integers(32, 9), integers(9, 37)
    words = tiling(32, 37, 9, order=order)
    run, c = launch(kernels, name, a, b, np.zeros((4, 80), np.float32), words, 80)
    corners = [(0, 0), (16, 0), (0, 32), (16, 32)]
    expected = [
        product(a, b)[row : row + 16, column : column + 32].ravel()[:80]
        for row, column in (sorted(corners) if order else corners)
    ]
    assert run.findings == []
    np.testing.assert_array_equal(c, expected)


def test_what_follows_a_narrow_tile_is_undefined(kernels):
    a, b = integers(16, 9), integers(9, 5)
    run, _ = launch(kernels, "tiles", a, b, np.zeros(512, np.float32), tiling(16, 5, 9), 512)
    assert run.kinds == ["never-written"]


def test_an_operand_in_the_unified_buffer_passes_on_its_undefined_rows(kernels):
    a, b, c = integers(4, 16), integers(16, 8), np.zeros((4, 8), np.float32)
    run, result = launch(kernels, "local_a", a, b, c, tiling(4, 8, 16), 64)
    assert run.findings == []
    np.testing.assert_array_equal(result, product(a, b))
    run, _ = launch(kernels, "local_a", a, b, c, tiling(4, 8, 16), 48)
    assert run.kinds == ["never-written"]
    assert "[96:128]" in run.findings[0].message


def test_a_cube_only_kernel_needs_no_system_workspace(build_kernels):
    kernels = build_kernels(SOURCE, "-DASCENDC_CUBE_ONLY")
    a, b, c = integers(20, 30), integers(30, 40), np.zeros((20, 40), np.float32)
    run, c = launch(kernels, "float16", a, b, c, tiling(20, 40, 30), workspace=None)
    assert run.findings == []
    np.testing.assert_array_equal(c, product(a, b))


@pytest.mark.parametrize(
    ("name", "words", "options", "kind", "text"),
    [
        ("float16", tiling(32, 16, 16), 0, "global-out-of-bounds", "`c`"),
        ("float16", tiling(16, 16, 16, base=(256, 256)), 0, "matmul-tiling", "256 by 256"),
        ("float16", tiling(16, 0, 16), 0, "matmul-tiling", "N=0"),
        ("float16", tiling(16, 16, 16, bias=False), BIAS, "matmul-misuse", "isBias=0"),
        ("untransposable", tiling(16, 16, 16), TRANSPOSE_B, "matmul-misuse", "transposes"),
        ("no_iterate", tiling(16, 16, 16), 0, "matmul-misuse", "no Iterate"),
    ],
)
def test_misuse_is_named(kernels, name, words, options, kind, text):
    a, b, c = integers(32, 16), integers(16, 16), np.zeros((16, 16), np.float32)
    run, _ = launch(kernels, name, a, b, c, words, options, np.zeros(16, np.float32))
    assert run.errors[0].kind == kind
    assert text in run.errors[0].message
    assert "mm." in SOURCE.splitlines()[run.errors[0].line - 1]


@pytest.mark.parametrize(("k", "kinds"), [(65_535, []), (65_536, ["matmul-long-rows"])])
def test_long_rows_need_the_intrinsics_check(kernels, k, kinds):
    a, b, c = integers(2, k), integers(k, 1), np.zeros((2, 1), np.float32)
    assert launch(kernels, "float16", a, b, c, tiling(2, 1, k))[0].kinds == kinds


def test_a_workspace_without_the_systems_share_is_a_fault(kernels):
    a, c = integers(16, 16), np.zeros((16, 16), np.float32)
    run, _ = launch(kernels, "float16", a, a, c, tiling(16, 16, 16), workspace=WORKSPACE[:4096])
    assert run.kinds == ["matmul-workspace"]
    assert run.error != 0


def test_the_clock_charges_for_depth_and_for_small_tiles(kernels):
    def time_us(k, base):
        a, b, c = integers(256, k), integers(k, 256), np.zeros((256, 256), np.float32)
        return launch(kernels, "float16", a, b, c, tiling(256, 256, k, base))[0].time_us

    assert time_us(2048, (128, 128)) > 2 * time_us(256, (128, 128))
    assert time_us(256, (16, 16)) > 2 * time_us(256, (128, 128))
