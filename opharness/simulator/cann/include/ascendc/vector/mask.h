// The mask register, and the strides of the mask/repeat forms.
#pragma once

#include "sim/vector.h"

namespace sim {
void set_mask(Registers& state, uint64_t length, bool as_count);
void check_mask(const char* name, uint64_t length, uint32_t bits, Site site);
}  // namespace sim

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

constexpr uint64_t FULL_MASK = ~uint64_t{0};
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

struct UnaryRepeatParams {
  constexpr UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
      : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}

  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
  uint32_t blockNumber = 8;  // reserved
};

struct BinaryRepeatParams {
  constexpr BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                               uint8_t src0Rep, uint8_t src1Rep)
      : dstBlkStride(dstBlk),
        src0BlkStride(src0Blk),
        src1BlkStride(src1Blk),
        dstRepStride(dstRep),
        src0RepStride(src0Rep),
        src1RepStride(src1Rep) {}

  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
  uint32_t blockNumber = 8;  // reserved
};

inline void SetMaskCount() { sim::registers().counter_mode = true; }
inline void SetMaskNorm() { sim::registers().counter_mode = false; }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  sim::registers().mask[0] = low;
  sim::registers().mask[1] = high;
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length, SIM_SITE) {
  if (mode == MaskMode::NORMAL) sim::check_mask("SetVectorMask", length, sim::bits_of<T>(), site);
  sim::set_mask(sim::registers(), static_cast<uint32_t>(length), mode == MaskMode::COUNTER);
}

inline void ResetMask() { SetVectorMask<half>(FULL_MASK, FULL_MASK); }

// CANN's own helpers, which shipped kernels call too.
struct AscendCUtils {
  template <typename T, bool isSetMask = true>
  static void SetMask(uint64_t high, uint64_t low) {
    if (isSetMask) SetVectorMask<T>(high, low);
  }
  template <typename T, bool isSetMask = true>
  static void SetMask(int32_t length) {
    const bool whole = length != 64 && length == 256 * 8 / sim::bits_of<T>();
    if (isSetMask) sim::set_mask(sim::registers(), whole ? 128 : length, false);
  }
  template <bool isSetMask = true>
  static void ResetMask() {
    if (isSetMask) AscendC::ResetMask();
  }
  template <typename T>
  static void SetMaskCount() {
    AscendC::SetMaskCount();
  }
  template <typename T>
  static void SetMaskNorm() {
    AscendC::SetMaskNorm();
  }
  static void SetOverflow(uint64_t toInfinity) { sim::set_saturation(toInfinity != 1); }

  static int32_t GetBitSize(int32_t bytes) { return bytes * 8; }
  static int32_t GetC0Size() { return ONE_BLK_SIZE; }
  static int32_t GetC0Count(int32_t elementBytes) { return ONE_BLK_SIZE / elementBytes; }
  static int32_t GetDefaultBlockNum() { return 8; }
};

}  // namespace AscendC
