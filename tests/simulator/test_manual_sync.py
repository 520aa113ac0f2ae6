"""Under --cce-auto-sync=off a kernel must order the vector and scalar units itself."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS

SOURCE = (
    HELPERS
    + """
#define UNLESS(number) if (missing != number)
KERNEL chain(GM_ADDR x, GM_ADDR z, int missing) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe), c = local(pipe);
  DataCopy(a, global(x), 8);  // load
  UNLESS(0) after<HardEvent::MTE2_S>();
  const float first = a.GetValue(1);  // get loaded
  after<HardEvent::MTE2_V>();
  Muls(b, a, first, 8);  // scale
  UNLESS(1) PipeBarrier<PIPE_V>();
  Add(c, b, b, 8);  // double
  UNLESS(2) PipeBarrier<PIPE_V>();
  Duplicate(b, 1.0f, 8);  // refill
  UNLESS(3) after<HardEvent::V_S>();
  ((__ubuf__ float*)b.GetPhyAddr())[0] = 5;  // poke
  UNLESS(4) after<HardEvent::S_V>();
  Add(c, c, b, 8);  // sum
  after<HardEvent::V_S>();
  c.SetValue(7, 0.0f);  // set last
  if (missing == 7) {
    Duplicate(a, 0.0f, 8);
    after<HardEvent::V_MTE3>();
  } else UNLESS(5) {
    after<HardEvent::S_MTE3>();
  }
  DataCopy(global(z), c, 8);  // store
  UNLESS(6) after<HardEvent::MTE3_S>();
  global(z).SetValue(8, global(z).GetValue(0));  // read back
}

KERNEL peek(GM_ADDR z) {
  TPipe pipe;
  auto a = local(pipe);
  Duplicate(a, 1.0f, 8);
  after<HardEvent::V_S>();
  global(z).SetValue(0, a.GetValue(0));
  Duplicate(a, 2.0f, 8);  // over the read
  PipeBarrier<PIPE_V>();
  Duplicate(a, 3.0f, 8);
}

KERNEL sound(GM_ADDR x, GM_ADDR z) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe), c = local(pipe), work = local(pipe);
  auto bits = local<uint8_t>(pipe);
  DataCopy(a, global(x), 64);
  after<HardEvent::MTE2_V>();
  for (int row = 0; row < 8; ++row) WholeReduceSum(b[row], a[row * 8], 8, 1, 1, 1, 8);
  CompareScalar(bits, a, 32.0f, CMPMODE::LT, 64);
  Select(c, bits, a, a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
  ReduceSum(b[8], c, work, 64);
  global(z).SetValue(0, b.GetValue(8) + b.GetValue(0));
}
"""
)
X = np.arange(64, dtype=np.float32)


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE, "-DSIM_NO_AUTO_SYNC")


def test_a_kernel_with_every_barrier_passes(kernels):
    run = kernels.launch("chain", 1, X, X[:9], -1)
    assert (run.arrays[1].tolist(), run.findings) == ([5, 3, 5, 7, 9, 11, 13, 0, 5], [])


@pytest.mark.parametrize(
    ("missing", "kind", "later", "earlier", "mend"),
    [
        (0, "pipe-race", "get loaded", "// load", "MTE2_S"),
        (1, "pipe-race", "// double", "// scale", "PipeBarrier<PIPE_V>"),
        (2, "missing-barrier", "refill", "// double", "PipeBarrier<PIPE_V>"),
        (3, "pipe-race", "poke", "refill", "V_S"),
        (4, "pipe-race", "// sum", "poke", "S_V"),
        (5, "pipe-race", "// store", "set last", "S_MTE3"),
        (6, "pipe-race", "read back", "// store", "MTE3_S"),
        (7, "missing-barrier", "// store", "set last", "S_MTE3"),
    ],
)
def test_each_missing_barrier_is_named(kernels, missing, kind, later, earlier, mend):
    finding = kernels.launch("chain", 1, X, X[:9], missing).findings[0]
    assert (finding.kind, finding.line) == (kind, kernels.line_of(later))
    assert finding.error == (kind == "pipe-race")
    assert f"at line {kernels.line_of(earlier)}" in finding.message
    assert mend in finding.hint
    assert "--cce-auto-sync=off" in finding.hint


def test_overwriting_what_a_scalar_read_is_one_warning(kernels):
    finding = kernels.launch("peek", 1, X).only
    assert (finding.kind, finding.line) == ("missing-barrier", kernels.line_of("over the read"))


def test_neighbouring_bytes_and_apis_that_synchronise_themselves_need_nothing(kernels):
    run = kernels.launch("sound", 1, X, X[:1])
    assert (run.arrays[1][0], run.findings) == (X.sum() + X[:8].sum(), [])
