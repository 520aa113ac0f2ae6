import numpy as np
import pytest

from opharness import simulator
from opharness.profiling.call import Call
from opharness.profiling.launches import Launch
from tests.simulator.kernels import HELPERS, Kernels

# Scales each row by a weight. Each argument after `rows` can make it slow in one way.
SOURCE = (
    HELPERS
    + """
constexpr uint32_t WIDTH = 8192;

KERNEL scale(GM_ADDR x, GM_ADDR w, GM_ADDR z, uint32_t rows, uint8_t buffers, bool reloads,
             uint32_t piece, bool by_hand, int repeats, uint32_t first_share) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, buffers, (1 + reloads) * WIDTH * sizeof(half));
  pipe.InitBuffer(out, buffers, WIDTH * sizeof(half));
  auto weight = local<half>(pipe, WIDTH * sizeof(half));
  DataCopy(weight, global<half>(w), WIDTH);
  after<HardEvent::MTE2_V>();
  for (uint32_t row = 0; row < rows; ++row) {
    if ((row < first_share ? 0 : row % GetBlockNum()) != GetBlockIdx()) continue;
    auto a = in.AllocTensor<half>();
    for (uint32_t at = 0; at < WIDTH; at += piece) {
      DataCopy(a[at], global<half>(x)[row * WIDTH + at], piece);
    }
    if (reloads) DataCopy(a[WIDTH], global<half>(w), WIDTH);
    in.EnQue(a);
    a = in.DeQue<half>();
    auto b = out.AllocTensor<half>();
    for (int k = 0; k < repeats; ++k) Mul(b, a, reloads ? a[WIDTH] : weight, WIDTH);
    for (uint32_t at = 0; by_hand && at < WIDTH; ++at) b.SetValue(at, b.GetValue(at));
    in.FreeTensor(a);
    out.EnQue(b);
    b = out.DeQue<half>();
    DataCopy(global<half>(z)[row * WIDTH], b, WIDTH);
    out.FreeTensor(b);
  }
}
"""
)
WIDTH, CORES = 8192, 40
SOUND = {
    "rows": 16 * CORES,
    "buffers": 2,
    "reloads": False,
    "piece": WIDTH,
    "by_hand": False,
    "repeats": 1,
    "first_share": 0,
}


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    return Kernels(SOURCE, tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="session")
def profile(kernels):
    def profile(blocks=CORES, detailed=True, **changes):
        settings, found = SOUND | changes, []
        x, w = np.ones((settings["rows"], WIDTH), np.float16), np.ones(WIDTH, np.float16)
        with simulator.profiling(found, detailed):
            run = kernels.launch("scale", blocks, x, w, x, *settings.values())
        assert run.findings == []
        (launch,) = map(Launch.parse, found)
        assert launch.time_us == pytest.approx(run.time_us, abs=0.002)
        return Call([launch], launch.time_us, (x.nbytes + w.nbytes, x.nbytes))

    return profile
