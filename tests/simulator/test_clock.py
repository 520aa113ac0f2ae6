"""The modelled clock is arithmetic on the kernel's instructions, so these times have no noise."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS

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
"""
)
X = np.ones(2**21 + 2**19, np.float32)
CORES = 40


@pytest.fixture(scope="module")
def time(build_kernels):
    kernels = build_kernels(SOURCE)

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
