// What the tiling functions of the high-level APIs share.
#pragma once

#include "sim/temporary_sizes.h"
#include "tiling/high_level_api.h"

namespace sim::library {

inline uint64_t count_of(const ge::Shape& shape) {
  return shape.GetDimNum() == 0 ? 1 : shape.GetShapeSize();
}

// A shape as rows of its last axis.
struct Matrix {
  explicit Matrix(const ge::Shape& shape)
      : width(shape.GetDim(shape.GetDimNum() - 1)), rows(width ? count_of(shape) / width : 0) {}

  uint32_t width, rows;
};

inline void give(TmpSize size, SIM_MAX_MIN) {
  max = size.most;
  min = size.least;
}

}  // namespace sim::library
