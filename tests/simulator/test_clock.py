"""The modelled clock is arithmetic on the kernel's instructions, so these times have no noise."""

import numpy as np
import pytest

from opharness.simulator import MODEL_VERSION
from tests.simulator.kernels import HELPERS, Guarded

SOURCE = (
    HELPERS
    + """
KERNEL twice(GM_ADDR x, GM_ADDR z, uint32_t tiles, uint32_t tile, uint8_t buffers, int loads,
             int adds) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, buffers, loads * tile * sizeof(float));
  pipe.InitBuffer(out, buffers, tile * sizeof(float));
  for (uint32_t i = GetBlockIdx(); i < tiles; i += GetBlockNum()) {
    auto a = in.AllocTensor<float>();
    for (int k = 0; k < loads; ++k) DataCopy(a[k * tile], global(x)[i * tile], tile);
    in.EnQue(a);
    a = in.DeQue<float>();
    auto b = out.AllocTensor<float>();
    for (int k = 0; k < adds; ++k) Add(b, a, a, tile);
    in.FreeTensor(a);
    out.EnQue(b);
    b = out.DeQue<float>();
    DataCopy(global(z)[i * tile], b, tile);
    out.FreeTensor(b);
  }
}

// These map n floats on one core. `step` is between the floats that are read.
KERNEL in_global(GM_ADDR x, GM_ADDR z, uint32_t n, uint32_t step, bool raw) {
  for (uint32_t i = 0; i < n; ++i) {
    if (raw) ((__gm__ float*)z)[i] = ((__gm__ float*)x)[i * step] * 2;
    else global(z).SetValue(i, global(x).GetValue(i * step) * 2);
  }
}

KERNEL in_local(GM_ADDR x, GM_ADDR z, uint32_t n, bool raw) {
  TPipe pipe;
  auto a = local(pipe, n * sizeof(float));
  DataCopy(a, global(x), n);
  after<HardEvent::MTE2_S>();
  auto* pointer = (__ubuf__ float*)a.GetPhyAddr();
  for (uint32_t i = 0; i < n; ++i) {
    if (raw) pointer[i] *= 2;
    else a.SetValue(i, a.GetValue(i) * 2);
  }
  after<HardEvent::S_MTE3>();
  DataCopy(global(z), a, n);
}

// Each block reads 32 rows of 512 floats. Blocks start `apart` floats from each other.
KERNEL read_rows(GM_ADDR x, uint32_t first, uint32_t apart) {
  TPipe pipe;
  auto a = local(pipe, 32 * 512 * sizeof(float));
  DataCopy(a, global(x)[first + GetBlockIdx() * apart], DataCopyParams(32, 64, 0, 0));
}
"""
)
X = np.ones(2**21 + 2**19, np.float32)
CORES = 40


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


@pytest.fixture(scope="module")
def time(kernels):
    def time(block_dim, tile=2048, buffers=2, loads=1, adds=1):
        run = kernels.launch("twice", block_dim, X, X, X.size // tile, tile, buffers, loads, adds)
        assert run.findings == []
        return run.time_us

    return time


def test_the_same_launch_takes_the_same_time(time):
    first = time(8)
    time(3, tile=512)
    assert time(8) == pytest.approx(first, abs=0.002)


def test_time_falls_with_blocks_until_the_cores_run_out(time):
    times = {blocks: time(blocks) for blocks in (1, 2, 8, 20, CORES, CORES + 1, 2 * CORES)}
    assert times[2] == pytest.approx(times[1] / 2, rel=0.05)
    assert times[2] > times[8] > times[20] > times[CORES]
    assert times[CORES] > times[20] / 2 * 1.2  # the cores share the memory's bandwidth
    assert times[CORES + 1] > 1.2 * times[CORES]  # one block has a round to itself
    assert times[CORES] < times[2 * CORES] < times[CORES + 1]


@pytest.mark.parametrize("block_dim", [1, 8, CORES])
@pytest.mark.parametrize(
    "change", [{"buffers": 1}, {"loads": 2}, {"adds": 20}, {"tile": 256}], ids=str
)
def test_a_worse_kernel_is_slower(time, block_dim, change):
    assert time(block_dim, **change) > 1.15 * time(block_dim)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("n", [256, 4096])
def test_a_scalar_loop_is_slower_than_the_vector_unit(kernels, n, raw):
    x = X[:n]
    vector = kernels.launch("twice", 1, x, x, 1, n, 1, 1, 1)
    local = kernels.launch("in_local", 1, x, x, n, raw)
    far = kernels.launch("in_global", 1, x, x, n, 1, raw)
    assert all((run.arrays[1] == 2).all() and not run.findings for run in (vector, local, far))
    assert 2 * vector.time_us < local.time_us < far.time_us / 2


def test_scalar_reads_pay_for_each_cache_line(kernels):
    packed, spread = (
        kernels.launch("in_global", 1, X[:4096], X[:256], 256, step, False) for step in (1, 16)
    )
    assert spread.time_us > 4 * packed.time_us


def test_reads_cost_less_from_the_cache_and_more_when_unaligned(kernels):
    def time(first=0, apart=32 * 512, x=X):
        return kernels.launch("read_rows", CORES, x, first, apart).time_us

    assert 1.1 * time(apart=0) < time() < time(first=8) / 1.05
    assert time(x=Guarded(X, band=4096 + 64)) == pytest.approx(time(), abs=0.002)


def test_the_model_keeps_its_times_until_its_version_is_raised(time):
    times = [time(1, buffers=1, tile=256), time(8, adds=20), time(CORES, loads=2)]
    assert (MODEL_VERSION, times) == ("2", pytest.approx([3156, 113.5, 15.05], rel=1e-3))
