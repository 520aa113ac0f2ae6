// z = x * x * |x[-1]|, in float and in two phases: each block needs what the last one has staged.
#include "tiles.h"

extern "C" __global__ __aicore__ void times_last(GM_ADDR x, GM_ADDR staged, GM_ADDR z,
                                                 uint64_t length) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  TPipe pipe;
  const LocalTensor<float> tile = Buffer<float>(TILE), square = Buffer<float>(TILE);
  const LocalTensor<float> last = Buffer<float>(8);
  const uint64_t first = GetBlockIdx() * TILE, stride = GetBlockNum() * TILE;

  for (uint64_t offset = first; offset < length; offset += stride) {
    const uint32_t count = Smaller(TILE, length - offset);
    Load(tile, x, offset, count);
    Sync<HardEvent::MTE2_V>();
    Mul(square, tile, tile, count);
    Abs(tile, tile, count);
    Sync<HardEvent::V_MTE3>();
    Store(staged, offset, tile, count);
    Store(z, offset, square, count);
    Sync<HardEvent::MTE3_MTE2>();
  }

  SyncAll();

  Load(last, staged, length - 1, 1);
  Sync<HardEvent::MTE2_S>();
  const float factor = last.GetValue(0);
  for (uint64_t offset = first; offset < length; offset += stride) {
    const uint32_t count = Smaller(TILE, length - offset);
    Load(tile, z, offset, count);
    Sync<HardEvent::MTE2_V>();
    Muls(tile, tile, factor, count);
    Sync<HardEvent::V_MTE3>();
    Store(z, offset, tile, count);
    Sync<HardEvent::MTE3_MTE2>();
  }
}
