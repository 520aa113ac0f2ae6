// z = x * y, in half or float.
#include "tiles.h"

template <typename T>
__aicore__ inline void Multiply(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint64_t length, uint32_t fault) {
  if (fault == COUNT_IN_16_BITS) length = static_cast<uint16_t>(length);
  const LocalTensor<T> a = Buffer<T>(TILE), b = Buffer<T>(TILE);
  const uint64_t tiles = Parts(length, TILE), cores = GetBlockNum();
  const uint64_t share = fault == WRONG_SPLIT ? tiles / cores : Parts(tiles, cores);
  const uint64_t end = Smaller(length, (GetBlockIdx() + 1) * share * TILE);

  for (uint64_t offset = GetBlockIdx() * share * TILE; offset < end; offset += TILE) {
    const uint32_t count = Smaller(TILE, end - offset);
    Load(a, x, offset, count);
    Load(b, y, offset, count);
    if (fault != PIPE_RACE) Sync<HardEvent::MTE2_V>();
    Mul(a, a, b, count);
    Sync<HardEvent::V_MTE3>();
    if (fault == DROPPED_TAIL) {
      DataCopy(At<T>(z, offset), a, count);
    } else {
      Store(z, offset, a, count);
    }
    Sync<HardEvent::MTE3_MTE2>();
  }
}

extern "C" __global__ __aicore__ void multiply(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint64_t length,
                                               uint32_t elementBytes, uint32_t fault) {
  TPipe pipe;
  if (elementBytes == 2) {
    Multiply<half>(x, y, z, length, fault);
  } else {
    Multiply<float>(x, y, z, length, fault);
  }
}
