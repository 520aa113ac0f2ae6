#include "ascendc/slice_copy.h"

#include "core.h"

namespace sim {
namespace {

// The byte at which each burst of a slice starts, in order.
std::vector<uint64_t> bursts(const Instruction& op, const Slice& slice, uint32_t rank,
                             uint32_t element) {
  std::vector<uint64_t> starts{0};
  uint64_t pitch = element;
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const AscendC::SliceInfo& info = slice.axes[axis];
    if (axis == 0 ? info.burstLen == 0 : info.burstLen != 1) {
      op.fault("copy-parameters", "it counts 32-byte blocks on the first axis, and is 1 on others",
               "has burstLen %u on axis %u", info.burstLen, axis);
    }
    const uint64_t length = axis == 0 ? info.burstLen * 32 / element : 1;
    std::vector<uint64_t> all;
    for (uint64_t at = info.startIndex; at + length - 1 <= info.endIndex;
         at += length + info.stride) {
      for (const uint64_t start : starts) all.push_back(at * pitch + start);
    }
    starts = std::move(all);
    pitch *= slice.axes[0].shapeValue != 0 ? info.shapeValue : slice.shape.shape[axis];
  }
  return starts;
}

}  // namespace

void copy_slice(bool to_local, const Local& local, const Slice& of_local, void* global,
                const Slice& of_global, uint32_t rank, uint32_t element, Site site) {
  Instruction op("DataCopy", to_local ? PIPE_MTE2 : PIPE_MTE3, site);
  if (op.core.place.cube) return;
  const auto near = bursts(op, of_local, rank, element), far = bursts(op, of_global, rank, element);
  const uint32_t bytes = of_local.axes[0].burstLen * 32,
                 far_bytes = of_global.axes[0].burstLen * 32;
  if (near.size() != far.size() || bytes != far_bytes) {
    op.fault("copy-parameters", "give both slices the same bursts",
             "has %zu bursts of %u bytes in local memory, and %zu of %u in global memory",
             near.size(), bytes, far.size(), far_bytes);
  }
  for (size_t i = 0; i < near.size(); ++i) {
    Local burst = local;
    burst.address += near[i];
    void* const address = static_cast<char*>(global) + far[i];
    to_local ? op.load(op.write(burst, 0, bytes), address, bytes)
             : op.store(address, op.read(burst, 0, bytes), bytes);
  }
  op.cost(near.size() * (model::kCopyRowCycles + bytes / model::kCopyBytesPerCycle),
          to_local ? model::kLoadLatencyCycles : model::kStoreLatencyCycles);
}

}  // namespace sim
