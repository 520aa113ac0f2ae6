// z[i] = the sum of x[i, :], in half.
#include "tiles.h"

extern "C" __global__ __aicore__ void row_sum(GM_ADDR x, GM_ADDR z, uint64_t rows, uint64_t width,
                                              uint32_t fault) {
  constexpr uint32_t STEP = 256;
  TPipe pipe;
  const LocalTensor<half> in = Buffer<half>(STEP), out = Buffer<half>(16);
  const LocalTensor<float> wide = Buffer<float>(STEP), work = Buffer<float>(STEP);
  const LocalTensor<float> part = Buffer<float>(8);

  for (uint64_t row = GetBlockIdx(); row < rows; row += GetBlockNum()) {
    float sum = 0;
    for (uint64_t column = 0; column < width; column += STEP) {
      const uint32_t count = Smaller(STEP, width - column);
      Load(in, x, row * width + column, count);
      Sync<HardEvent::MTE2_V>();
      Cast(wide, in, RoundMode::CAST_NONE, count);
      ReduceSum(part, wide, work, fault == STALE_TAIL ? Parts(count, 16) * 16 : count);
      Sync<HardEvent::V_MTE2>();
      Sync<HardEvent::V_S>();
      sum += part.GetValue(0);
      if (fault == HALF_ACCUMULATOR) sum = static_cast<float>(static_cast<half>(sum));
    }
    if (fault == SHARED_CACHE_LINE) {
      At<half>(z, 0).SetValue(row, static_cast<half>(sum));
    } else {
      out.SetValue(0, static_cast<half>(sum));
      Sync<HardEvent::S_MTE3>();
      Store(z, row, out, 1);
      Sync<HardEvent::MTE3_S>();
    }
  }
}
