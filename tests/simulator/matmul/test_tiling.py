"""The host's side of Matmul: platform_ascendc, the tilers, and tilings as bytes."""

import ctypes
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opharness import simulator

SOURCE = """
#include "tiling/tiling_api.h"
using namespace matmul_tiling;
using namespace platform_ascendc;

extern "C" int tile(int32_t* out, int cores, int m, int n, int k, int baseM, int baseN, int ub) {
  MultiCoreMatmulTiling tiler(*PlatformAscendCManager::GetInstance());
  tiler.SetDim(cores);
  tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetCType(ub < 0 ? TPosition::GM : TPosition::VECIN, CubeFormat::ND, DataType::DT_FLOAT);
  tiler.SetShape(m, n, k);
  tiler.SetFixSplit(baseM, baseN);
  tiler.SetBufferSpace(-1, -1, ub);
  optiling::TCubeTiling tiling;
  if (tiler.GetTiling(tiling) == -1) return -1;
  tiling.SaveToBuffer(out, 200);
  return 0;
}

extern "C" int rows_from_l1(int m) {
  MultiCoreMatmulTiling tiler;
  tiler.SetDim(20);
  tiler.SetAType(TPosition::TSCM, CubeFormat::NZ, DataType::DT_FLOAT16);
  tiler.SetShape(m, 64, 64);
  TCubeTiling tiling;
  return tiler.GetTiling(tiling) == 0 ? tiling.singleCoreM : -1;
}

extern "C" int split_and_batch(TCubeTiling* out, int cores) {
  MultiCoreMatmulTiling tiler;
  tiler.SetDim(cores);
  tiler.SetShape(16, 32, 1000);
  tiler.EnableMultiCoreSplitK(true);
  tiler.SetBatchInfoForNormal(6, 3, 16, 32, 1000);
  return tiler.GetTiling(*out);
}

extern "C" void describe(uint64_t* out) {
  const PlatformAscendC chip = *PlatformAscendCManager::GetInstance();
  chip.GetCoreMemSize(CoreMemType::UB, out[0]);
  out[1] = chip.GetLibApiWorkSpaceSize();
  out[2] = chip.GetCoreNumAiv() / chip.GetCoreNumAic();
  out[3] = chip.CalcTschBlockDim(5, 20, 40);
  out[4] = chip.CalcTschBlockDim(41, 20, 40);
}

namespace optiling {
BEGIN_TILING_DATA_DEF(Mine)
TILING_DATA_FIELD_DEF(uint32_t, length);
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
TILING_DATA_FIELD_DEF_ARR(int32_t, 2, pair);
END_TILING_DATA_DEF;
}

extern "C" int save_mine(int32_t* out, size_t capacity) try {
  optiling::Mine mine;
  const int32_t pair[] = {8, 9};
  mine.set_length(7);
  mine.cube.set_M(64);
  mine.set_pair(pair);
  mine.SaveToBuffer(out, capacity);
  return mine.GetDataSize();
} catch (const std::length_error&) {
  return -1;
}
"""
FIELDS = ("cores", "M", "N", "Ka", "Kb", "m", "n", "k", "base_m", "base_n", "base_k")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    home, library = simulator.toolkit(), tmp_path_factory.mktemp("tiling") / "host.so"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{home}/include"]
    links = [f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", "-ltiling_api"]
    command = ["c++", *flags, "-xc++", "-", "-o", library, *links]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return ctypes.CDLL(library)


def tile(host, cores, m, n, k, base=(-1, -1), ub=-1):
    words = np.zeros(50, np.int32)
    if host.tile(words.ctypes, cores, m, n, k, *base, ub) == -1:
        return None
    return SimpleNamespace(**dict(zip(FIELDS, words.tolist(), strict=False)))


sizes = st.integers(1, 300) | st.integers(1, 2**30)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.integers(1, 48), sizes, sizes, sizes, st.sampled_from([-1, 1024, 40_000]))
def test_any_shape_gets_a_legal_tiling(host, cores, m, n, k, ub):
    t = tile(host, cores, m, n, k, ub=ub)
    assert (t.M, t.N, t.Ka, t.Kb, t.k) == (m, n, k, k, k)
    assert t.cores == -(-m // t.m) * -(-n // t.n) <= cores
    assert t.base_m % 16 == t.base_n % 16 == t.base_k % 16 == 0
    assert t.base_m < t.m + 16 and t.base_n < t.n + 16
    assert t.base_m * t.base_n * 4 <= (128 * 1024 if ub == -1 else ub)
    assert max(t.base_m, t.base_n) * t.base_k * 2 <= 64 * 1024


def test_a_fixed_tile_divides_each_cores_share(host):
    t = tile(host, 2, 1024, 640, 256, base=(256, 128))
    assert (t.cores, t.m, t.n, t.base_m, t.base_n) == (2, 512, 640, 256, 128)


def test_the_grids_that_canns_samples_count_on(host):
    tied, even = tile(host, 2, 512, 128, 128, base=(128, 64)), tile(host, 20, 256, 512, 192)
    assert (tied.m, tied.n) == (512, 64)
    assert (256 % even.m, 512 % even.n) == (0, 0)
    assert host.rows_from_l1(64) == 64
    assert 0 < host.rows_from_l1(4096) < 4096


def test_a_small_product_uses_fewer_cores_than_offered(host):
    assert tile(host, 40, 1024, 640, 256).cores == 40
    assert tile(host, 40, 17, 3, 256).cores == 2


@pytest.mark.parametrize(
    ("shape", "base", "reason"),
    [
        ((12, 640, 64), (32, 128), "may not exceed one core's M and N"),
        ((1024, 1024, 64), (256, 256), "does not fit L0C"),
        ((1024, 1024, 64), (24, 16), "multiples of 16"),
        ((4, 4, 0), (-1, -1), "at least 1"),
    ],
)
def test_an_impossible_tiling_fails_and_says_why(host, capfd, shape, base, reason):
    assert tile(host, 1, *shape, base=base) is None
    assert reason in capfd.readouterr().err


def test_idle_cores_share_k_and_layouts_reach_the_tiling(host):
    words = np.zeros(50, np.int32)
    assert host.split_and_batch(words.ctypes, 9) == 0
    assert words[[0, 5, 6, 7]].tolist() == [8, 16, 16, 256]
    assert words[33:48].tolist() == [6, 16, 1, 1, 1000, 3, 32, 1, 1, 1000, 6, 16, 1, 1, 32]


def test_the_platform_answers_as_on_atlas_a2(host):
    answers = np.zeros(5, np.uint64)
    host.describe(answers.ctypes)
    assert answers.tolist() == [196_352, 16 << 20, 2, 3, 0]


def test_a_declared_tiling_is_saved_with_its_structs_on_eight_bytes(host):
    words = np.zeros(54, np.int32)
    assert host.save_mine(words.ctypes, ctypes.c_size_t(words.nbytes)) == 216
    assert words[[0, 3, 52, 53]].tolist() == [7, 64, 8, 9]
    assert host.save_mine(words.ctypes, ctypes.c_size_t(200)) == -1
