#include "sim/softmax_tiling.h"

#include "matrix.h"

namespace AscendC {
using namespace sim::library;

namespace {

// A matrix, and the floats of temporary buffer that each of its rows takes.
struct Rows : Matrix {
  template <typename PerRow>
  Rows(SIM_SHAPE shape, uint32_t sum_size, PerRow per_row)
      : Matrix(shape), lanes(32 / sum_size), floats(per_row(width, lanes)) {}

  uint32_t least() const { return 4 * floats; }
  uint32_t most() const { return rows * least(); }

  template <typename Tiling>
  void tile(uint32_t bytes, Tiling& tiling, bool even = true) const {
    tiling =
        softmax_tiling<Tiling>(rows, width, lanes, rows_at_once(rows, width, bytes, floats, even));
  }

  uint32_t lanes, floats;
};

Rows flash_rows(SIM_SHAPE shape, uint32_t size, bool update) {
  return {shape, size, update ? flash_update_row : softmax_row};
}

Rows grad_rows(SIM_SHAPE shape, uint32_t size, bool front) {
  return {shape, size,
          [=](uint32_t width, uint32_t) { return softmax_grad_row(width, size, front); }};
}

}  // namespace

uint32_t GetSoftMaxMaxTmpSize(SIM_SHAPE shape, uint32_t size, bool) {
  return Rows(shape, size, softmax_row).most();
}
uint32_t GetSoftMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool) {
  return Rows(shape, size, softmax_row).least();
}
void SoftMaxTilingFunc(SIM_SHAPE shape, uint32_t size, uint32_t bytes, SoftMaxTiling& tiling) {
  Rows(shape, size, softmax_row).tile(bytes, tiling);
}

bool IsBasicBlockInSoftMax(SoftMaxTiling& tiling, uint32_t size) {
  return tiling.tailM == 0 && tiling.srcK * size >= 256 && tiling.srcK < 2048 &&
         tiling.srcK % 64 == 0;
}

uint32_t GetLogSoftMaxMaxTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse) {
  return GetSoftMaxMaxTmpSize(shape, size, reuse);
}
uint32_t GetLogSoftMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse) {
  return GetSoftMaxMinTmpSize(shape, size, reuse);
}
void LogSoftMaxTilingFunc(SIM_SHAPE shape, uint32_t size, uint32_t bytes,
                          LogSoftMaxTiling& tiling) {
  Rows(shape, size, softmax_row).tile(bytes, tiling);
}

uint32_t GetSoftMaxFlashMaxTmpSize(SIM_SHAPE shape, uint32_t size, bool update, bool) {
  return flash_rows(shape, size, update).most();
}
uint32_t GetSoftMaxFlashMinTmpSize(SIM_SHAPE shape, uint32_t size, bool update, bool) {
  return flash_rows(shape, size, update).least();
}
void SoftMaxFlashTilingFunc(SIM_SHAPE shape, uint32_t size, uint32_t bytes, SoftMaxTiling& tiling,
                            bool update) {
  flash_rows(shape, size, update).tile(bytes, tiling);
}

uint32_t GetSoftMaxFlashV2MaxTmpSize(SIM_SHAPE shape, uint32_t size, uint32_t sum_size, bool,
                                     bool basic, bool) {
  auto [width, rows] = Matrix(shape);
  basic = basic && width % 64 == 0 && rows % 8 == 0;
  while (basic && rows * width >= 16384) rows /= 2;
  return 4 * rows * flash_v2_row(width, size, 32 / sum_size, basic);
}
uint32_t GetSoftMaxFlashV2MinTmpSize(SIM_SHAPE shape, uint32_t size, uint32_t sum_size, bool,
                                     bool basic, bool one_lane) {
  const auto [width, rows] = Matrix(shape);
  basic = basic && width % 64 == 0;
  const uint32_t pass = one_lane ? std::min(32 / size, rows) : basic ? 8 : 1;
  return 4 * pass * flash_v2_row(width, size, 32 / sum_size, basic);
}
void SoftMaxFlashV2TilingFunc(SIM_SHAPE shape, uint32_t size, uint32_t sum_size, uint32_t bytes,
                              SoftMaxTiling& tiling, bool, bool basic, bool one_lane) {
  const auto [width, rows] = Matrix(shape);
  tiling = flash_v2_tiling(rows, width, size, sum_size, bytes, basic, one_lane);
}

void GetSoftMaxFlashV3MaxMinTmpSize(SIM_SHAPE shape, uint32_t, uint32_t sum_size, SIM_MAX_MIN, bool,
                                    bool) {
  const Rows rows(shape, sum_size, flash_v3_row);
  give({rows.least(), rows.most()}, max, min);
}
void SoftMaxFlashV3TilingFunc(SIM_SHAPE shape, uint32_t, uint32_t sum_size, uint32_t bytes,
                              SoftMaxTiling& tiling, bool, bool) {
  Rows(shape, sum_size, flash_v3_row).tile(bytes, tiling, false);
}

uint32_t GetSoftMaxGradMaxTmpSize(SIM_SHAPE shape, uint32_t size, bool front, bool) {
  return grad_rows(shape, size, front).most();
}
uint32_t GetSoftMaxGradMinTmpSize(SIM_SHAPE shape, uint32_t size, bool front, bool) {
  return grad_rows(shape, size, front).least();
}
void SoftMaxGradTilingFunc(SIM_SHAPE shape, uint32_t size, uint32_t bytes, SoftMaxTiling& tiling,
                           bool front) {
  grad_rows(shape, size, front).tile(bytes, tiling);
}

}  // namespace AscendC
