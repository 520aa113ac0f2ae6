// z = x, in float, with the length in a tiling in global memory.
#include "tiles.h"

extern "C" __global__ __aicore__ void copy_by_tiling(GM_ADDR x, GM_ADDR z, GM_ADDR tiling) {
  TPipe pipe;
  const LocalTensor<float> tile = Buffer<float>(TILE);
  const uint64_t length = *reinterpret_cast<__gm__ uint64_t*>(tiling);
  for (uint64_t offset = GetBlockIdx() * TILE; offset < length; offset += GetBlockNum() * TILE) {
    const uint32_t count = Smaller(TILE, length - offset);
    Load(tile, x, offset, count);
    Sync<HardEvent::MTE2_MTE3>();
    Store(z, offset, tile, count);
    Sync<HardEvent::MTE3_MTE2>();
  }
}
