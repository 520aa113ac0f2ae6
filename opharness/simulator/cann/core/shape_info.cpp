#include "ascendc/shape_info.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

namespace AscendC {

ShapeInfo::ShapeInfo(uint8_t dims, const uint32_t* sizes, uint8_t originalDims,
                     const uint32_t* originalSizes, DataFormat format)
    : shapeDim(std::min<uint8_t>(dims, K_MAX_SHAPE_DIM)),
      originalShapeDim(std::min<uint8_t>(originalDims, K_MAX_SHAPE_DIM)),
      dataFormat(format) {
  std::copy_n(sizes, shapeDim, shape);
  std::copy_n(originalSizes, originalShapeDim, originalShape);
}

uint64_t GetShapeSize(const ShapeInfo& info) {
  uint64_t size = 1;
  for (int dim = 0; dim < info.shapeDim; ++dim) size *= info.shape[dim];
  return size;
}

}  // namespace AscendC

void sim::Shaped::SetShapeInfo(const AscendC::ShapeInfo& info) {
  using Key = std::array<uint32_t, 3 + 2 * K_MAX_SHAPE_DIM>;
  static std::mutex mutex;
  static auto& known = *new std::map<Key, AscendC::ShapeInfo>;
  Key key = {info.shapeDim, info.originalShapeDim, static_cast<uint32_t>(info.dataFormat)};
  std::copy_n(info.originalShape, K_MAX_SHAPE_DIM,
              std::copy_n(info.shape, K_MAX_SHAPE_DIM, &key[3]));
  const std::lock_guard lock(mutex);
  shape_ = &known.try_emplace(key, info).first->second;
}

AscendC::ShapeInfo sim::Shaped::GetShapeInfo() const {
  return shape_ != nullptr ? *shape_ : AscendC::ShapeInfo{};
}
