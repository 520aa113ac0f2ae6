// The shape that a kernel may attach to a tensor. Some high-level APIs fall back on it.
#pragma once

#include "ascendc/types.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

namespace AscendC {

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t dims, const uint32_t* sizes, uint8_t originalDims,
            const uint32_t* originalSizes, DataFormat format);
  ShapeInfo(uint8_t dims, const uint32_t* sizes, DataFormat format = DataFormat::ND)
      : ShapeInfo(dims, sizes, dims, sizes, format) {}

  // Kernels define K_MAX_SHAPE_DIM as 0 to save stack, which must not change this layout.
  uint8_t shapeDim = 0, originalShapeDim = 0;
  uint32_t shape[8] = {}, originalShape[8] = {};
  DataFormat dataFormat = DataFormat::ND;
};

uint64_t GetShapeSize(const ShapeInfo& info);

}  // namespace AscendC

namespace sim {

// Tensors are copied all the time, so each holds only a pointer to a shape that lives for ever.
class Shaped {
 public:
  void SetShapeInfo(const AscendC::ShapeInfo& info);
  AscendC::ShapeInfo GetShapeInfo() const;

 private:
  const AscendC::ShapeInfo* shape_ = nullptr;
};

}  // namespace sim
