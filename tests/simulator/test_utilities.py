"""The cube's buffers, slices, tensor lists, scalar built-ins and the rarer barriers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.simulator.kernels import HELPERS

SOURCE = f"""{HELPERS}
#include "kernel_operator_list_tensor_intf.h"
#define CUBE extern "C" __global__ __cube__ void
"""
SOURCE += """
template <TPosition position>
__aicore__ LocalTensor<float> buffer_in(TPipe& pipe, uint32_t bytes) {
  TBuf<position> buffer;
  pipe.InitBuffer(buffer, bytes);
  return buffer.template Get<float>();
}
CUBE fill_all(uint32_t l1, uint32_t l0a, uint32_t l0b, uint32_t l0c, uint32_t bias) {
  TPipe pipe;
  buffer_in<TPosition::A1>(pipe, l1 / 2);
  buffer_in<TPosition::B1>(pipe, l1 / 2);
  buffer_in<TPosition::A2>(pipe, l0a);
  buffer_in<TPosition::B2>(pipe, l0b);
  buffer_in<TPosition::CO1>(pipe, l0c);
  buffer_in<TPosition::C2>(pipe, bias);
}
CUBE through_l1(GM_ADDR x, GM_ADDR y, int how) {
  LocalMemAllocator<Hardware::L1> l1;
  l1.Alloc<float>(100000);
  const auto tensor = how == 2 ? LocalTensor<float>(TPosition::A2, 0, 8) : l1.Alloc<float>(8);
  DataCopy(tensor, global(x), 8);
  if (how != 1) after<HardEvent::MTE2_MTE3>();
  DataCopy(global(y), tensor, how == 3 ? 16 : 8);
}
KERNEL add_in_l1(int) { Duplicate(LocalTensor<float>(TPosition::A1, 0, 8), 1.0f, 8); }

KERNEL slices(GM_ADDR x, GM_ADDR y, uint32_t rows) {
  TPipe pipe;
  const auto tensor = local(pipe);
  const SliceInfo from[] = {{3, 23, 5, 1, 30}, {1, 3, 1, 1, 4}, {1, 2, 0, 1, 3}};
  const SliceInfo packed[] = {{0, 15, 0, 1, 16}, {0, rows - 1, 0, 1, rows}, {0, 1, 0, 1, 2}};
  DataCopy(tensor, global(x), packed, from, 3);
  after<HardEvent::MTE2_MTE3>();
  DataCopy(global(y), tensor, packed, packed, 3);
}
KERNEL blocks(GM_ADDR x, GM_ADDR offsets, GM_ADDR y) {
  TPipe pipe;
  const auto from = local<uint32_t>(pipe), where = local<uint32_t>(pipe);
  const auto to = local<uint32_t>(pipe);
  DataCopy(from, global<uint32_t>(x), 256);
  DataCopy(where, global<uint32_t>(offsets), 16);
  after<HardEvent::MTE2_V>();
  Gatherb(to, from, where, 2, {2, 1});
  after<HardEvent::V_MTE3>();
  DataCopy(global<uint32_t>(y), to, 128);
}

KERNEL list(GM_ADDR words, GM_ADDR y, uint32_t index) {
  ListTensorDesc tensors(words);
  uint64_t shape[2];
  TensorDesc<uint8_t> one;
  one.SetShapeAddr(shape);
  tensors.GetDesc(one, index);
  const uint64_t seen[] = {tensors.GetSize(), one.GetDim(), one.GetShape(0), one.GetShape(1),
                           reinterpret_cast<uint64_t>(one.GetDataPtr())};
  for (int i = 0; i < 5; ++i) global<uint64_t>(y).SetValue(i, seen[i]);
}
#if __GNUC__ >= 11
constexpr uint8_t kBytes[] = {1, 2};
static_assert(convert_from_bytes<uint16_t>(kBytes) == 0x201);
#endif
KERNEL bits(GM_ADDR y, uint64_t x) {
  const auto pair = Std::make_tuple(clz(x), Std::make_tuple(GetBitCount<0>(x), GetSFFValue<1>(x)));
  static_assert(Std::tuple_size_v<decltype(pair)> == 2 && Std::is_floating_point_v<const half>);
  const int64_t seen[] = {Std::get<0>(pair), Std::get<0>(Std::get<1>(pair)),
                          Std::get<1>(Std::get<1>(pair)), CountBitsCntSameAsSignBit(x)};
  for (int i = 0; i < 4; ++i) global<int64_t>(y).SetValue(i, seen[i]);
}

// Each block waits for the one after it, and writes into the same cache line.
KERNEL uncached(GM_ADDR y) {
  int32_t* const own = reinterpret_cast<int32_t*>(y) + GetBlockIdx();
  while (ReadGmByPassDCache(own + 1) == 0) {}
  WriteGmByPassDCache(own, ReadGmByPassDCache(own + 1) + 1);
}
__aicore__ void append_digit(GM_ADDR y) {
  const auto number = global<int64_t>(y);
  number.SetValue(0, number.GetValue(0) * 10 + GetBlockIdx() + 1);
}
KERNEL turns(GM_ADDR y, GM_ADDR workspace, bool passes) {
  TPipe pipe;
  auto scratch = local<int32_t>(pipe);
  auto flags = global<int32_t>(workspace);
  InitDetermineComputeWorkspace(flags, scratch);
  for (int round = 0; round < 2; ++round) {
    WaitPreBlock(flags, scratch);
    append_digit(y);
    if (passes) NotifyNextBlock(flags, scratch);
  }
}
// Blocks 1 and 2 arrive, and block 0 adds up what they wrote.
KERNEL groups(GM_ADDR y, GM_ADDR workspace, uint32_t arriving) {
  GroupBarrier<PipeMode::MTE3_MODE> barrier(workspace, arriving, 1);
  const auto lines = global<int64_t>(y);
  if (const int block = GetBlockIdx(); block > 0) {
    lines.SetValue(8 * block, block * 10);
    barrier.Arrive(block - 1);
  } else {
    barrier.Wait(0);
    lines.SetValue(0, lines.GetValue(8) + lines.GetValue(16));
  }
}
"""
CAPACITIES = {"L1": 512, "L0A": 64, "L0B": 64, "L0C": 128, "the bias table": 1}


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


def test_each_of_the_cubes_buffers_has_its_own_capacity(kernels):
    full = {name: size * 1024 for name, size in CAPACITIES.items()}
    assert kernels.launch("fill_all", 1, *full.values()).findings == []
    for name, size in full.items():
        finding = kernels.launch("fill_all", 1, *(full | {name: size + 64}).values()).only
        assert finding.kind == "ub-overflow"
        assert f"{name} has {size}" in finding.message


def test_a_cube_core_copies_through_l1_beyond_the_unified_buffers_size(kernels):
    x = np.arange(8, dtype=np.float32)
    run = kernels.launch("through_l1", 1, x, np.zeros_like(x), 0)
    assert run.findings == []
    assert_array_equal(run.arrays[1], x)


@pytest.mark.parametrize(
    ("how", "kind"), [(1, "pipe-race"), (2, "not-simulated"), (3, "local-out-of-bounds")]
)
def test_copies_on_a_cube_core_are_checked(kernels, how, kind):
    x = np.zeros(16, np.float32)
    assert kernels.launch("through_l1", 1, x, x, how).kinds == [kind]


def test_a_vector_instruction_cannot_reach_l1(kernels):
    run = kernels.launch("add_in_l1", 1, 0)
    assert (run.only.kind, run.error != 0) == ("wrong-buffer", True)


def test_slices_of_three_axes(kernels):
    x, y = np.arange(360, dtype=np.float32).reshape(3, 4, 30), np.zeros((2, 2, 16), np.float32)
    run = kernels.launch("slices", 1, x, y, 2)
    assert run.findings == []
    assert_array_equal(run.arrays[1], x[1:, 1::2][..., np.r_[3:11, 16:24]])
    assert kernels.launch("slices", 1, x, y, 1).kinds == ["copy-parameters"]


def test_gatherb_moves_whole_blocks(kernels):
    x = np.arange(256, dtype=np.uint32).reshape(32, 8)
    which = np.random.default_rng(0).integers(32, size=(2, 8), dtype=np.uint32)
    run = kernels.launch("blocks", 1, x, which * 32, np.zeros((8, 2, 8), np.uint32))
    assert run.findings == []
    assert_array_equal(run.arrays[2], x[which.T])


@pytest.mark.parametrize("first", [0, 2], ids=["indexed", "counted"])
def test_a_tensor_list(kernels, first):
    words = np.array([56, first << 32 | 2, 3, 4, 1 << 32 | 2, 5, 6, 1000, 2000], np.uint64)
    y = np.zeros(5, np.uint64)
    assert kernels.launch("list", 1, words, y, 1).arrays[1].tolist() == [2, 2, 5, 6, 2000]
    assert kernels.launch("list", 1, words, y, 2).kinds == ["trap"]


@pytest.mark.parametrize(("x", "seen"), [(0, [64, 64, -1, -1]), (1 << 56 | 32, [7, 62, 5, 6])])
def test_counting_bits(kernels, x, seen):
    assert kernels.launch("bits", 1, np.zeros(4, np.int64), x).arrays[0].tolist() == seen


def test_blocks_may_share_a_line_that_they_reach_past_the_cache(kernels):
    run = kernels.launch("uncached", 3, np.array([0, 0, 0, 7], np.int32))
    assert run.findings == []
    assert run.arrays[0].tolist() == [10, 9, 8, 7]


def test_blocks_take_turns_in_order(kernels):
    arguments = np.zeros(1, np.int64), np.zeros(24, np.int32)
    run = kernels.launch("turns", 3, *arguments, True)
    assert (run.findings, run.arrays[0][0]) == ([], 123123)
    assert kernels.launch("turns", 3, *arguments, False).kinds == ["hang"]


def test_a_group_waits_for_all_of_another(kernels):
    arguments = np.zeros(24, np.int64), np.zeros(3 * 512, np.uint8)
    run = kernels.launch("groups", 3, *arguments, 2)
    assert (run.findings, run.arrays[0][0]) == ([], 30)
    assert kernels.launch("groups", 3, *arguments, 3).kinds == ["hang"]
