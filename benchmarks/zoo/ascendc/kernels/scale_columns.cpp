// z[i, j] = x[i, j] * weight[j], in half.
#include "tiles.h"

extern "C" __global__ __aicore__ void scale_columns(GM_ADDR x, GM_ADDR weight, GM_ADDR z,
                                                    uint64_t rows, uint64_t width, uint32_t fault) {
  TPipe pipe;
  const uint64_t tile = fault == UB_OVERFLOW ? width : TILE;
  const uint64_t pitch = fault == ROW_PITCH ? Parts(width, 16) * 16 : width;
  const LocalTensor<half> in = Buffer<half>(tile), scale = Buffer<half>(tile);
  const LocalTensor<half> out = Buffer<half>(tile);

  for (uint64_t row = GetBlockIdx(); row < rows; row += GetBlockNum()) {
    for (uint64_t column = 0; column < width; column += tile) {
      const uint32_t count = Smaller(tile, width - column);
      Load(in, x, row * pitch + column, count);
      Load(scale, weight, column, count);
      Sync<HardEvent::MTE2_V>();
      Mul(out, in, scale, count);
      Sync<HardEvent::V_MTE3>();
      Store(z, row * width + column, out, count);
      Sync<HardEvent::MTE3_MTE2>();
    }
  }
}
