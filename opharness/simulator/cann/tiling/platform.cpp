#include "sim/runtime.h"
#include "tiling/platform/platform_ascendc.h"

namespace platform_ascendc {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMessageBytes = 256;  // kept back for Matmul's messages between cores

uint64_t bytes_of(CoreMemType memory) {
  switch (memory) {
    case CoreMemType::L0_A:
    case CoreMemType::L0_B:
      return 64 * kKiB;
    case CoreMemType::L0_C:
      return 128 * kKiB;
    case CoreMemType::L1:
      return 512 * kKiB - kMessageBytes;
    case CoreMemType::UB:
      return 192 * kKiB - kMessageBytes;
    case CoreMemType::L2:
      return sim::chip().l2_bytes;
    case CoreMemType::HBM:
      return sim::chip().memory_bytes;
    case CoreMemType::FB:
      return 2 * kKiB;
    case CoreMemType::BT:
      return kKiB;
    default:
      return 0;
  }
}

}  // namespace

uint32_t PlatformAscendC::GetCoreNum() const { return GetCoreNumAiv(); }
uint32_t PlatformAscendC::GetCoreNumAic() const { return sim::chip().cube_cores; }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return sim::chip().vector_cores; }

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
  bytes = bytes_of(memory) - (memory == CoreMemType::UB ? reserved_ : 0);
}

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores,
                                            uint32_t vectorCores) const {
  if (cubeCores == 0 || cubeCores > vectorCores) return slices;
  const uint32_t ratio = vectorCores / cubeCores;
  const uint32_t blocks = (slices + ratio - 1) / ratio;
  return ratio == 2 && blocks > cubeCores ? 0 : blocks;
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char*) {
  static PlatformAscendC platform(nullptr);
  return &platform;
}

}  // namespace platform_ascendc
