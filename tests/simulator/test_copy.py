"""Copies, atomics and the 16-bit floats behave as Atlas A2's do."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS

SOURCE = (
    HELPERS
    + """
KERNEL by_count(GM_ADDR x, GM_ADDR z, uint32_t count) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe);
  DataCopy(a, global(x), 32);
  after<HardEvent::MTE2_V>();
  DataCopy(b, a, 32);
  after<HardEvent::V_MTE3>();
  DataCopy(global(z), b, count);  // by count
}

KERNEL by_rows(GM_ADDR x, GM_ADDR z) {
  TPipe pipe;
  auto a = local(pipe);
  DataCopy(a, global(x), {3, 1, 2, 1});
  after<HardEvent::MTE2_MTE3>();
  DataCopy(global(z), a, DataCopyParams(3, 1, 1, 1));
}

KERNEL pad_in(GM_ADDR x, GM_ADDR z, uint8_t left, uint8_t right, bool use_value, bool set_value) {
  TPipe pipe;
  auto a = local(pipe);
  if (set_value) SetPadValue(7.0f);
  DataCopyPad(a, global(x), DataCopyExtParams{2, 12, 8, 0, 0}, {use_value, left, right, -1.0f});
  after<HardEvent::MTE2_MTE3>();
  DataCopy(global(z), a, 16);
}

KERNEL pad_out(GM_ADDR x, GM_ADDR z, uint16_t rows, uint16_t bytes) {
  TPipe pipe;
  auto a = local(pipe);
  DataCopyPad(a, global(x), DataCopyParams{1, 128, 0, 0}, DataCopyPadParams{});
  after<HardEvent::MTE2_MTE3>();
  DataCopyPad(global(z)[1], a, DataCopyParams{rows, bytes, 1, 4});
}

template <typename T>
__aicore__ void accumulate(GM_ADDR x, GM_ADDR z, int op) {
  constexpr int n = 32 / sizeof(T);
  TPipe pipe;
  auto a = local<T>(pipe);
  DataCopy(a, global<T>(x)[GetBlockIdx() * n], n);
  after<HardEvent::MTE2_MTE3>();
  op == 0 ? SetAtomicAdd<T>() : op == 1 ? SetAtomicMax<T>() : SetAtomicMin<T>();
  DataCopy(global<T>(z), a, n);
  SetAtomicNone();
}
#define ATOMIC(name, T) \\
  KERNEL atomic_##name(GM_ADDR x, GM_ADDR z, int op) { accumulate<T>(x, z, op); }
ATOMIC(float32, float) ATOMIC(float16, half) ATOMIC(int32, int32_t) ATOMIC(int16, int16_t)
ATOMIC(int8, int8_t)

KERNEL fill(GM_ADDR z) { InitOutput<half>(global<half>(z)[1], 5000, 2); }

KERNEL convert(GM_ADDR x, GM_ADDR one, GM_ADDR bulk, GM_ADDR back, GM_ADDR brain, uint32_t n) {
  sim::narrow((half*)bulk, (float*)x, n);
  for (uint32_t i = 0; i < n; ++i) {
    ((half*)one)[i] = ((float*)x)[i];
    ((float*)back)[i] = ((half*)one)[i];
    ((bfloat16_t*)brain)[i] = ToBfloat16(((float*)x)[i]);
  }
  static_assert(half(1.5).bits == 0x3e00);
  static_assert(IsSameType<decltype(half(1) * half(2)), half>::value);
}
"""
)
X = np.arange(1, 65, dtype=np.float32)


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


def zeros(count):
    return np.zeros(count, np.float32)


def test_whole_blocks_are_copied_in_silence(kernels):
    run = kernels.launch("by_count", 1, X, zeros(32), 24)
    assert run.arrays[1].tolist() == [*X[:24], *[0] * 8]
    assert (run.findings, run.error) == ([], 0)


def test_a_count_is_rounded_down_with_a_warning(kernels):
    run = kernels.launch("by_count", 1, X, zeros(32), 13)
    assert run.arrays[1].tolist() == [*X[:8], *[0] * 24]
    assert (run.only.kind, run.only.error) == ("copy-drops-bytes", False)
    assert run.only.line == kernels.line_of("// by count")
    assert "13 elements (52 bytes) copies 32 bytes and drops the last 20" in run.only.message


def test_gaps_run_from_the_end_of_one_row_to_the_start_of_the_next(kernels):
    run = kernels.launch("by_rows", 1, X, zeros(40))
    expected = zeros(40).reshape(5, 8)
    expected[::2] = X.reshape(8, 8)[::3]
    assert run.arrays[1].tolist() == expected.ravel().tolist()
    assert run.findings == []


@pytest.mark.parametrize(
    ("padding", "first", "second"),
    [
        ((0, 0, True, False), [1, 2, 3, 1, 1, 1, 1, 1], [6, 7, 8, 6, 6, 6, 6, 6]),
        ((2, 1, True, False), [-1, -1, 1, 2, 3, -1, -1, -1], [-1, -1, 6, 7, 8, -1, -1, -1]),
        ((0, 5, False, True), [1, 2, 3, 7, 7, 7, 7, 7], [6, 7, 8, 7, 7, 7, 7, 7]),
    ],
    ids=["first element", "paddingValue", "SetPadValue"],
)
def test_what_pads_a_row(kernels, padding, first, second):
    run = kernels.launch("pad_in", 1, X, zeros(16), *padding)
    assert run.arrays[1].tolist() == first + second
    assert run.findings == []


def test_padding_with_no_value_is_undefined(kernels):
    run = kernels.launch("pad_in", 1, X, zeros(16), 0, 5, False, False)
    assert run.kinds == ["unwritten-padding"]


def test_padding_is_at_most_one_block(kernels):
    assert kernels.launch("pad_in", 1, X, zeros(16), 9, 0, True, False).kinds == ["copy-parameters"]


@pytest.mark.parametrize(
    ("rows", "expected"), [(2, [0, 1, 2, 3, 0, 17, 18, 19, 0]), (0, [0] * 9)], ids=["two", "none"]
)
def test_a_padded_copy_out_writes_exact_bytes(kernels, rows, expected):
    run = kernels.launch("pad_out", 1, X, zeros(9), rows, 12)
    assert run.arrays[1].tolist() == expected
    assert run.findings == []


def test_a_padded_length_is_whole_elements(kernels):
    assert kernels.launch("pad_out", 1, X, zeros(9), 1, 3).kinds == ["copy-parameters"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int16", "int8"])
@pytest.mark.parametrize(("op", "ufunc"), list(enumerate([np.add, np.maximum, np.minimum])))
def test_atomic_copies_combine_with_what_is_there(kernels, dtype, op, ufunc):
    rows = np.random.default_rng(0).integers(-100, 100, (4, 32 // np.dtype(dtype).itemsize))
    rows = rows.astype(dtype)
    run = kernels.launch(f"atomic_{dtype}", 3, rows[1:], rows[0], op)
    np.testing.assert_array_equal(run.arrays[1], ufunc.reduce(rows, dtype=dtype))
    assert run.findings == []


def test_init_output_fills_exact_elements(kernels):
    run = kernels.launch("fill", 1, np.zeros(5002, np.float16))
    assert run.arrays[0].tolist() == [0, *[2] * 5000, 0]
    assert run.findings == []


def test_every_half_and_every_tie_converts_as_numpy_does(kernels):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32(65520))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x, np.float32([np.nan, 1e30, 1e-30])])
    blank = np.zeros(x.size, np.float16)
    run = kernels.launch("convert", 1, x, blank, blank, x, blank.view(np.uint16), x.size)
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)
    for actual in run.arrays[1:4]:
        np.testing.assert_array_equal(actual, expected)
        np.testing.assert_array_equal(np.signbit(actual), np.signbit(expected))

    fraction, exponent = np.frexp(x.astype(np.float64))
    brain = (run.arrays[4].astype(np.uint32) << 16).view(np.float32)
    np.testing.assert_array_equal(brain, np.ldexp(np.rint(fraction * 256), exponent - 8))
