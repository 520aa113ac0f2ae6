// What host code may ask about the simulated chip.
#pragma once

#include <cstdint>

namespace fe {
class PlatFormInfos {};  // it stands for the simulated chip
}  // namespace fe

enum class NpuArch : uint32_t {
  DAV_2002 = 2002,
  DAV_2201 = 2201,
  DAV_3510 = 3510,
  DAV_RESV = 0xffff
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_93 = 13,
  RESERVED_VERSION = 99999
};

enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos*) {}

  uint32_t GetCoreNum() const;
  uint32_t GetCoreNumAic() const;
  uint32_t GetCoreNumAiv() const;
  uint32_t GetCoreNumVector() const { return 0; }  // the 310P's extra cores
  // Atlas A3 has A2's cores, and CANN gives it A2's answer.
  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
  NpuArch GetCurNpuArch() const { return NpuArch::DAV_2201; }
  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
  void ReserveLocalMemory(ReservedSize size) { reserved_ = 8192 << static_cast<int>(size); }
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }

  // The blockDim that gives a mixed kernel `slices` vector cores, or 0 if there are too few.
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const;
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const {
    return CalcTschNumBlocks(slices, cubeCores, vectorCores);
  }

 private:
  uint32_t reserved_ = 0;  // of the unified buffer
};

class PlatformAscendCManager {
 public:
  // Describes the chip that is being simulated, whichever is named.
  static PlatformAscendC* GetInstance(const char* socVersion = nullptr);
};

}  // namespace platform_ascendc
