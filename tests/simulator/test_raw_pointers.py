"""An access through a raw pointer is checked, and costs, as GetValue and SetValue do."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS, Guarded

SOURCE = (
    HELPERS
    + """
struct Triple { float values[3]; };
static const float kWeights[] = {1, 2, 3, 4};
__attribute__((noinline)) __aicore__ half narrowed(float value) { return value; }

KERNEL twice(GM_ADDR x, GM_ADDR z, int64_t from, int64_t to, int32_t count) {
  auto* in = (__gm__ float*)x + from;
  auto* out = (__gm__ float*)z + to;
  for (int i = 0; i < count; ++i) {
    const float value = in[i];  // twice in
    out[i] = 2 * value;  // twice out
  }
}

KERNEL twice_by_api(GM_ADDR x, GM_ADDR z, int32_t count) {
  for (int i = 0; i < count; ++i) global(z).SetValue(i, 2 * global(x).GetValue(i));
}

KERNEL forms(GM_ADDR x, GM_ADDR z, int how, int32_t n) {
  auto* in = (__gm__ float*)x;
  auto* out = (__gm__ float*)z;
  switch (how) {
    case 0: ((__gm__ Triple*)z)[n / 3 - 1] = *(__gm__ Triple*)x; break;
    case 1: memcpy(out, in, n * 4); break;
    case 2: memset(out, 0, n * 4); break;
    case 3: out[n - 1] += kWeights[n % 4]; break;
    case 4: global(z)(n - 1) = 5; break;
    case 5: ((__gm__ half*)z)[2 * n - 1] = narrowed(n); break;
  }
}

KERNEL in_ub(GM_ADDR x, GM_ADDR z, int32_t loaded, int32_t count, int32_t stored) {
  TPipe pipe;
  auto a = local(pipe, 64);
  auto b = local<half>(pipe, 64);
  local(pipe);
  auto* in = (__ubuf__ float*)a.GetPhyAddr();
  auto* out = (__ubuf__ half*)b.GetPhyAddr();
  DataCopy(a, global(x), loaded);
  for (int i = 0; i < count; ++i) {
    const float value = in[i % 16];  // ub in
    out[i] = narrowed(value);  // ub out
  }
  DataCopy(global<half>(z), b, stored);  // ub stored
}

KERNEL garbage(GM_ADDR z, int32_t index) {
  TPipe pipe;
  *(__gm__ int32_t*)z = ((__ubuf__ int32_t*)local(pipe).GetPhyAddr())[index];  // garbage
}

KERNEL shared(GM_ADDR z, int32_t stride, int32_t step) {
  ((__gm__ int32_t*)z)[GetBlockIdx() * stride] = 7 + GetBlockIdx() * step;  // shared
}

KERNEL poll(GM_ADDR z, int32_t awaited) {
  auto* words = (volatile __gm__ int32_t*)z;
  if (GetBlockIdx() == 1) words[0] = 1;
  while (words[0] != awaited) {
    DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(global<int32_t>(z));
  }
  words[16 + 16 * GetBlockIdx()] = 9;
}
"""
)
X = np.arange(1, 17, dtype=np.float32)
EXCEPTION, TIMEOUT = 507035, 507034


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


def test_a_sound_loop_costs_what_the_api_would(kernels):
    run = kernels.launch("twice", 1, X, X, 0, 0, 16)
    assert (run.arrays[1].tolist(), run.findings) == ((2 * X).tolist(), [])
    assert run.time_us == pytest.approx(kernels.launch("twice_by_api", 1, X, X, 16).time_us)
    assert run.time_us > kernels.launch("twice", 1, X, X, 0, 0, 1).time_us


@pytest.mark.parametrize(
    ("start", "to", "line", "text", "error"),
    [
        (1, 0, "twice in", "reads bytes [64:68] of `x`", 0),
        (0, 1, "twice out", "writes bytes [64:68] of `z`", 0),
        (2**44, 0, "twice in", "outside all device memory", EXCEPTION),
        (0, -(2**44), "twice out", "outside all device memory", EXCEPTION),
    ],
)
def test_a_stray_access_has_its_line_and_never_crashes(kernels, start, to, line, text, error):
    run = kernels.launch("twice", 1, X, X, start, to, 16)
    assert (run.only.kind, run.only.line) == ("global-out-of-bounds", kernels.line_of(line))
    assert text in run.only.message
    assert (run.only.file.endswith("kernel.cpp"), run.error) == (True, error)


def test_a_null_pointer_is_a_fault(kernels):
    assert kernels.launch("twice", 1, None, X, 0, 0, 1).error == EXCEPTION


@pytest.mark.parametrize(
    ("how", "last"), [(0, 3), (1, 6), (2, 0), (3, 9), (4, 5), (5, None)], ids=str
)
def test_each_form_of_store_is_seen(kernels, how, last):
    run = kernels.launch("forms", 1, X, Guarded(X[:6]), how, 6)
    assert run.findings == []
    assert run.arrays[1][5] == last if last is not None else run.arrays[1].view("f2")[11] == 6
    finding = kernels.launch("forms", 1, X, Guarded(X[:5]), how, 6).only
    assert (finding.kind, finding.line) == ("global-out-of-bounds", kernels.line_of(f"case {how}:"))


@pytest.mark.parametrize("how", [1, 2])
@pytest.mark.parametrize("n", [-1, 2**28])
def test_an_absurd_length_is_a_fault(kernels, how, n):
    run = kernels.launch("forms", 1, X, X, how, n)
    assert (run.only.kind, run.error) == ("global-out-of-bounds", EXCEPTION)


def test_local_bytes_count_as_written_only_once_they_are(kernels):
    z = np.zeros(32, np.float16)
    run = kernels.launch("in_ub", 1, X, z, 16, 32, 32)
    assert (run.arrays[1].tolist(), run.findings) == (2 * X.tolist(), [])
    short = kernels.launch("in_ub", 1, X, z, 16, 16, 32).only
    assert (short.kind, short.line) == ("never-written", kernels.line_of("ub stored"))
    unloaded = kernels.launch("in_ub", 1, X, z, 8, 32, 32).only
    assert (unloaded.kind, unloaded.line) == ("undefined-scalar", kernels.line_of("ub in"))


def test_a_local_overrun_is_found(kernels):
    finding = kernels.launch("in_ub", 1, X, X, 16, 33, 32).only
    assert (finding.kind, finding.line) == ("local-out-of-bounds", kernels.line_of("ub out"))
    assert "bytes [64:66] of a local buffer of 64" in finding.message
    far = kernels.launch("garbage", 1, X, 50_000)
    assert (far.only.kind, far.error) == ("local-out-of-bounds", EXCEPTION)


def test_garbage_is_followed_to_the_output(kernels):
    (error,) = kernels.launch("garbage", 1, X, 0).errors
    assert (error.kind, error.line) == ("never-written", kernels.line_of("// garbage"))


@pytest.mark.parametrize(
    ("stride", "step", "kinds"),
    [
        (16, 1, []),
        (1, 1, ["shared-cache-line"]),
        (0, 1, ["block-overlap"]),
        (0, 0, ["equal-overlap"]),
    ],
)
def test_blocks_that_store_near_each_other(kernels, stride, step, kinds):
    run = kernels.launch("shared", 2, np.zeros(32, np.int32), stride, step)
    assert (run.kinds, run.arrays[0][stride]) == (kinds, 7 + step)


def test_a_poll_lets_the_other_block_run(kernels):
    z = np.zeros(48, np.int32)
    run = kernels.launch("poll", 2, z, 1)
    assert (run.arrays[0][::16].tolist(), run.findings) == ([1, 9, 9], [])
    hung = kernels.launch("poll", 2, z, 2)
    assert (hung.only.kind, hung.only.line) == ("hang", kernels.line_of("while (words[0]"))
    assert hung.error == TIMEOUT
