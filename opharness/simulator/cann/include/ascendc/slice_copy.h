// DataCopy between slices of tensors with several axes.
#pragma once

#include "ascendc/copy.h"

namespace AscendC {

constexpr int32_t K_MAX_DIM = 8;

// One axis, the innermost first. There a burst counts 32-byte blocks; elsewhere it must be 1.
struct SliceInfo {
  constexpr SliceInfo() = default;
  constexpr SliceInfo(uint32_t start, uint32_t end, uint32_t gap, uint32_t burst, uint32_t size = 0)
      : startIndex(start), endIndex(end), stride(gap), burstLen(burst), shapeValue(size) {}

  uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32;
  uint32_t shapeValue = 0;  // 0: as the tensor's ShapeInfo says
};

}  // namespace AscendC

namespace sim {

struct Slice {
  const AscendC::SliceInfo* axes;
  AscendC::ShapeInfo shape;
};

void copy_slice(bool to_local, const Local& local, const Slice& of_local, void* global,
                const Slice& of_global, uint32_t rank, uint32_t element, Site site);

}  // namespace sim

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo dstSlice[],
              const SliceInfo srcSlice[], uint32_t rank = 1, sim::Site site = sim::Site::here()) {
  sim::copy_slice(true, dst, {dstSlice, dst.GetShapeInfo()}, src.GetPhyAddr(),
                  {srcSlice, src.GetShapeInfo()}, rank, sizeof(T), site);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo dstSlice[],
              const SliceInfo srcSlice[], uint32_t rank = 1, sim::Site site = sim::Site::here()) {
  sim::copy_slice(false, src, {srcSlice, src.GetShapeInfo()}, dst.GetPhyAddr(),
                  {dstSlice, dst.GetShapeInfo()}, rank, sizeof(T), site);
}

}  // namespace AscendC
