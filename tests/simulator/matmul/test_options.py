"""Matmul's formats, quantisation, settings and batches, against numpy."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.kernels import HELPERS
from tests.simulator.matmul.test_matmul import WORKSPACE, integers, product, tiling

TRANSPOSE_A, TRANSPOSE_B, VARIANT = 1, 2, 4
A, B = integers(20, 30), integers(30, 40)


@pytest.fixture(scope="module")
def launch(build_kernels):
    kernels = build_kernels(HELPERS + Path(__file__).with_name("options.cpp").read_text())

    def launch(name, a, b, c, words, n=0, extra=None, kinds=()):
        run = kernels.launch(name, 1, a, b, a if extra is None else extra, c, n, words, WORKSPACE)
        assert run.kinds == list(kinds)
        return run.arrays[3]

    return launch


def empty(*shape, dtype=np.float32):
    return np.full(shape, 99, dtype)


def nz(matrix, width, rows_to=16):
    padded = np.pad(matrix, [(0, -matrix.shape[0] % rows_to), (0, -matrix.shape[1] % width)])
    return padded.reshape(len(padded), -1, width).transpose(1, 0, 2)


def with_layouts(words, a, b, c):
    words[33:48] = [*a, *b, *c]
    return words


@pytest.mark.parametrize("n", [0, TRANSPOSE_A | TRANSPOSE_B])
@pytest.mark.parametrize(
    ("name", "operand", "result"),
    [("from_nz", np.float16, np.float32), ("from_nz_int8", np.int8, np.int32)],
)
def test_operands_in_nz(launch, name, operand, result, n):
    a, b = integers(37, 300, dtype=operand), integers(300, 70, dtype=operand)
    stored = [nz(x.T if n else x, 32 // x.itemsize) for x in (a, b)]
    c = launch(name, *stored, empty(37, 70, dtype=result), tiling(37, 70, 300, (16, 48)), n)
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize(("name", "width"), [("to_nz", 16), ("to_split_nz", 8)])
def test_a_result_in_nz(launch, name, width):
    a = integers(32, 30)
    expected = nz(product(a, B), width)
    assert_array_equal(launch(name, a, B, empty(*expected.shape), tiling(32, 40, 30)), expected)


def test_nd_align_rounds_each_row_up_to_32_bytes(launch):
    c = launch("to_aligned", A, B[:, :35], empty(20, 40), tiling(20, 35, 30))
    assert_array_equal(c[:, :35], product(A, B[:, :35]))


@pytest.mark.parametrize("n", [0, TRANSPOSE_B])
def test_int4_is_packed_low_half_first(launch, n):
    a, b = A.astype(np.int8), B.astype(np.int8)
    packed = [(x[:, ::2] & 15) | (x[:, 1::2] << 4) for x in (a, b.T if n else b)]
    c = launch("int4", *packed, empty(20, 40, dtype=np.int32), tiling(20, 40, 30), n)
    assert_array_equal(c, product(a, b))


def scales_and_words(n):
    """The cube keeps only a scale's top 19 bits."""
    bits = np.random.default_rng(0).uniform(0.1, 2, 40).astype(np.float32).view(np.uint32)
    scales = (bits & 0xFFFFE000).view(np.float32)
    return scales[0] if n else scales, bits.astype(np.uint64)


@pytest.mark.parametrize("n", [0, VARIANT], ids=["by column", "one scale"])
def test_integer_sums_are_scaled_to_half(launch, n):
    scales, words = scales_and_words(n)
    a, b, c = A.astype(np.int8), B.astype(np.int8), empty(20, 40, dtype=np.float16)
    c = launch("dequantise", a, b, c, tiling(20, 40, 30), n, words)
    assert_array_equal(c, (product(a, b) * scales).astype(np.float16))


@pytest.mark.parametrize(("signed", "dtype"), [(1, np.int8), (0, np.uint8)])
def test_float_sums_are_scaled_offset_and_clamped_to_bytes(launch, signed, dtype):
    scales, words = scales_and_words(0)
    words |= np.uint64(signed << 46 | (-9 & 0x1FF) << 37)
    c = launch("quantise", A, B, empty(20, 40, dtype=dtype), tiling(20, 40, 30), 0, words)
    whole = np.rint(product(A, B) * scales).clip(-256, 255) - 9
    assert_array_equal(c, whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max))


@pytest.mark.parametrize(("n", "steps"), [(0, [0, 2, 1]), (VARIANT, [1, 2, 1])])
def test_hf32_rounds_the_operands_to_11_bits(launch, n, steps):
    a = 1 + np.array([[0.5], [1.5], [0.75]], np.float32) / 2**11
    c = launch("hf32", a, np.ones((1, 1), np.float32), empty(3, 1), tiling(3, 1, 1), n)
    assert_array_equal((c.ravel() - 1) * 2**11, steps)


@pytest.mark.parametrize(("name", "kept"), [("upper", np.less_equal), ("lower", np.greater_equal)])
def test_a_triangle_leaves_whole_tiles_alone(launch, name, kept):
    c = launch(name, A, B, empty(20, 40), tiling(20, 40, 30, (16, 16)))
    assert_array_equal(c, np.where(kept(*np.indices((20, 40)) // 16), product(A, B), 99))


def test_a_static_tiling_overrides_the_one_that_is_sent(launch):
    assert_array_equal(launch("fixed", A, B, empty(20, 40), tiling(1, 1, 1)), product(A, B))


def test_partial_output_gives_each_slice_of_k_apart(launch):
    a, b = integers(16, 70), integers(70, 32)
    c = launch("partial", a, b, empty(3, 16, 32), tiling(16, 32, 70))
    assert_array_equal(c, [product(a[:, k : k + 32], b[k : k + 32]) for k in (0, 32, 64)])


def test_vector_cores_that_share_both_operands_get_one_product(launch):
    assert_array_equal(
        launch("shared", A, B, empty(20, 40), tiling(20, 40, 30)), product(A, B) + 99
    )


@pytest.mark.parametrize(("name", "biases"), [("normal", 4), ("one_bias", 1)])
def test_a_batch_repeats_its_fewer_matrices(launch, name, biases):
    a, b, bias = integers(4, 20, 30), integers(2, 30, 40), integers(biases, 1, 40, dtype=np.float32)
    layouts = (4, 20, 1, 1, 30), (2, 40, 1, 1, 30), (4, 20, 1, 1, 40)
    c = launch(
        name, a, b, empty(4, 20, 40), with_layouts(tiling(20, 40, 30), *layouts), 0x420, bias
    )
    assert_array_equal(c, product(a, b.repeat(2, axis=0)) + bias)


def heads():
    layouts = (2, 20, 1, 4, 30), (2, 40, 1, 4, 30), (2, 20, 1, 4, 40)
    return with_layouts(tiling(20, 40, 30, bias=False), *layouts)


def test_sequence_first_layout(launch):
    a, b = integers(20, 8, 30), integers(40, 8, 30)
    c = launch("sbngd", a, b, empty(20, 8, 40), heads(), 0x880 | TRANSPOSE_B)
    assert_array_equal(c, np.einsum("shd,thd->sht", a, b, dtype=np.float64))


def test_rounds_of_batches_walk_over_heads_and_then_requests(launch):
    a, b = integers(2, 20, 4, 30), integers(2, 40, 4, 30)
    c = launch("rounds", a, b, empty(2, 20, 4, 40), heads(), TRANSPOSE_B)
    assert_array_equal(c, np.einsum("bshd,bthd->bsht", a, b, dtype=np.float64))


def test_a_batch_that_reduces_is_not_simulated(launch):
    words = heads()
    words[46] = 1
    launch("sbngd", A, B, empty(20, 40), words, 0x880, kinds=["not-simulated"])


def test_an_operand_in_l1_must_pass_through_its_queue(launch):
    arguments = "from_l1", nz(A, 16), B, empty(20, 40), tiling(20, 40, 30)
    assert_array_equal(launch(*arguments), product(A, B))
    launch(*arguments, VARIANT, kinds=["pipe-race"])


@pytest.mark.parametrize(
    ("name", "n", "kind"),
    [
        ("no_scale", 0, "matmul-misuse"),
        ("bias_off", 0, "matmul-misuse"),
        ("normal", 0x320, "matmul-misuse"),
        ("normal", 0x110, "matmul-tiling"),
    ],
)
def test_misuse_is_named(launch, name, n, kind):
    launch(name, A, B, empty(20, 40), tiling(20, 40, 30), n, empty(40), kinds=[kind])
