// How the SoftMax family cuts its rows into passes. Both the host and kernels ask for this.
#pragma once

#include "kernel_tiling/high_level_tiling.h"

namespace sim::library {

// The floats of temporary buffer that one row takes. `lanes` is the elements in a row's maximum.
constexpr uint32_t softmax_row(uint32_t width, uint32_t lanes) { return lanes + width + 64; }
constexpr uint32_t flash_update_row(uint32_t width, uint32_t lanes) {
  return 4 * lanes + 2 * width;
}
constexpr uint32_t flash_v2_row(uint32_t width, uint32_t size, uint32_t lanes, bool basic) {
  if (basic) return lanes + (size == 2 ? width : 0) + (width == 1024 ? 128 : 64);
  return size == 2 ? 2 * lanes + width + 64 : lanes + 64;
}
constexpr uint32_t flash_v3_row(uint32_t width, uint32_t lanes) {
  return 5 * lanes + 2 * width + 64;
}
constexpr uint32_t softmax_grad_row(uint32_t width, uint32_t size, bool front) {
  return size == 2 ? 96 + 3 * width : (front ? 72 : 80) + width;
}

// As many rows as fit in `bytes`, in whole groups if there is more than one pass. With `even`, all
// passes are alike, as isBasicBlock needs.
constexpr uint32_t rows_at_once(uint32_t rows, uint32_t width, uint32_t bytes, uint32_t row_floats,
                                bool even, uint32_t group = 8) {
  uint32_t fit = bytes / 4 / row_floats < rows ? bytes / 4 / row_floats : rows;
  if (even && fit > 8 && rows % 8 == 0 && width % 64 == 0) {
    for (fit -= fit % 8; rows % fit != 0;) fit -= 8;
    while (fit * width >= 16384) fit /= 2;
  }
  return fit < rows && fit > group ? fit - fit % group : fit;
}

template <typename Tiling = SoftMaxTiling>
constexpr Tiling softmax_tiling(uint32_t rows, uint32_t width, uint32_t lanes, uint32_t pass) {
  const uint32_t passes = pass ? rows / pass : 0, rest = pass ? rows % pass : 0;
  // clang-format off
  return {rows, width, rows * width,  rows, lanes, rows * lanes,
          pass, width, pass * width,  pass, lanes, pass * lanes,
          passes, rest, rest * width, rest * lanes};
  // clang-format on
}

constexpr SoftMaxTiling flash_v2_tiling(uint32_t rows, uint32_t width, uint32_t size,
                                        uint32_t sum_size, uint32_t bytes, bool basic,
                                        bool one_lane) {
  const uint32_t lanes = 32 / sum_size;
  basic = basic && width % 64 == 0 && rows % 8 == 0;
  return softmax_tiling(rows, width, lanes,
                        rows_at_once(rows, width, bytes, flash_v2_row(width, size, lanes, basic),
                                     basic, one_lane ? 32 / size : 8));
}

}  // namespace sim::library
