// cache[slot, :] = 0 for each slot, in float, on one block. A slot of -1 is padding.
#include "tiles.h"

extern "C" __global__ __aicore__ void clear_rows(GM_ADDR cache, GM_ADDR slots, uint64_t slotCount,
                                                 uint64_t width, uint32_t fault) {
  TPipe pipe;
  const LocalTensor<float> zeros = Buffer<float>(TILE);
  Duplicate(zeros, 0.0f, TILE);
  Sync<HardEvent::V_MTE3>();

  for (uint64_t i = 0; i < slotCount; ++i) {
    const int64_t slot = At<int32_t>(slots, 0).GetValue(i);
    if (slot < 0 && fault != PADDING_INDEX) continue;
    for (uint64_t column = 0; column < width; column += TILE) {
      Store(cache, slot * width + column, zeros, Smaller(TILE, width - column));
    }
    PipeBarrier<PIPE_MTE3>();  // a slot may come twice
  }
}
