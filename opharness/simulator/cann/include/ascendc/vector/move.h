// Instructions that fill, copy and rearrange elements without computing on them.
#pragma once

#include "ascendc/vector/mask.h"

namespace AscendC {

struct CopyRepeatParams {
  uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;

  constexpr CopyRepeatParams() = default;
  constexpr CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
      : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}
};

struct BrcbRepeatParams {
  uint16_t dstBlkStride = 1, dstRepStride = 8;

  constexpr BrcbRepeatParams() = default;
  constexpr BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
};

struct GatherRepeatParams {
  uint8_t dstBlkStride = 1;
  uint16_t dstRepStride = 8;

  constexpr GatherRepeatParams() = default;
  constexpr GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
};

struct GatherMaskParams {
  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;

  constexpr GatherMaskParams() = default;
  constexpr GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
      : src0BlockStride(src0Blk),
        repeatTimes(repeats),
        src0RepeatStride(src0Rep),
        src1RepeatStride(src1Rep) {}
};

}  // namespace AscendC

namespace sim {

// Element i, counting those that the mask skips, becomes first + i * step.
void sequence(const char* name, const Operand& dst, double first, double step, Lanes lanes,
              Site site);
void copy_lanes(Operand dst, Operand src, Lanes lanes, Site site);
void gather(const Operand& dst, const Local& src, const Operand& offsets, uint32_t base,
            Lanes lanes, Site site);
void gather_blocks(const Operand& dst, const Local& src, const Local& offsets, uint32_t repeats,
                   Site site);
void fill_blocks(const Operand& dst, const Local& src, uint32_t repeats, Site site);

// Keeps the elements that `bits` marks, or else the built-in `pattern`. Returns their number.
uint64_t compress(const Local& dst, const Operand& src, const Local* bits, uint32_t pattern,
                  uint32_t per_repeat, const AscendC::GatherMaskParams& p, Site site);

// Fills a packed matrix: element (row, column) comes from src[row * down + column * across].
struct Rearrangement {
  uint32_t rows, columns, down, across;
};
void rearrange(const char* name, const Operand& dst, const Local& src, Rearrangement how,
               Site site);

}  // namespace sim

namespace AscendC {

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, sim::Mask mask, uint8_t repeats,
               uint16_t dstBlkStride, uint8_t dstRepStride, SIM_SITE) {
  SIM_TAKES(Duplicate, T, SIM_WORDS);
  sim::sequence("Duplicate", sim::Operand(dst, dstBlkStride, dstRepStride).raw(),
                sim::raw_bits(scalar), 0, {mask, repeats, isSetMask}, site);
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalar, int32_t count, SIM_SITE) {
  SIM_TAKES(Duplicate, T, SIM_WORDS);
  sim::sequence("Duplicate", sim::Operand(dst).raw(), sim::raw_bits(scalar), 0,
                sim::Lanes::first(count), site);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, sim::Mask mask, uint8_t repeats,
                    uint16_t dstBlkStride, uint8_t dstRepStride, SIM_SITE) {
  SIM_TAKES(CreateVecIndex, T, SIM_NUMBERS);
  sim::sequence("CreateVecIndex", {dst, dstBlkStride, dstRepStride}, first, 1, {mask, repeats},
                site);
  sim::order(PIPE_V, PIPE_V);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, const T& first, uint32_t count, SIM_SITE) {
  SIM_TAKES(CreateVecIndex, T, SIM_NUMBERS);
  sim::sequence("CreateVecIndex", dst, first, 1, sim::Lanes::first(count), site);
  // CANN ends each step with a barrier, except a last part of a repeat.
  if (count * sizeof(T) <= 256 || count * sizeof(T) % 256 == 0) sim::order(PIPE_V, PIPE_V);
}

SIM_REFUSES_OTHER_SCALARS(Duplicate, const LocalTensor<T>&)
SIM_REFUSES_OTHER_SCALARS(CreateVecIndex, const LocalTensor<T>&)

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, uint8_t repeats,
          const CopyRepeatParams& p, SIM_SITE) {
  SIM_TAKES(Copy, T, SIM_WORDS);
  sim::copy_lanes({dst, p.dstStride, p.dstRepeatSize}, {src, p.srcStride, p.srcRepeatSize},
                  {mask, repeats, isSetMask}, site);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
          const BrcbRepeatParams& p, SIM_SITE) {
  SIM_TAKES(Brcb, T, SIM_WORDS);
  sim::fill_blocks({dst, p.dstBlkStride, p.dstRepStride}, src, repeats, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, sim::Mask mask, uint8_t repeats,
            uint16_t dstRepStride, SIM_SITE) {
  SIM_TAKES(Gather, T, SIM_WORDS);
  sim::gather({dst, 1, dstRepStride}, src, offsets, base, {mask, repeats}, site);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count, SIM_SITE) {
  SIM_TAKES(Gather, T, SIM_WORDS);
  sim::gather(dst, src, offsets, base, sim::Lanes::first(count), site);
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint8_t repeats, const GatherRepeatParams& p,
             SIM_SITE) {
  SIM_TAKES(Gatherb, T, SIM_WORDS);
  sim::gather_blocks({dst, p.dstBlkStride, p.dstRepStride}, src, offsets, repeats, site);
}

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits,
                bool counted, uint32_t count, const GatherMaskParams& p, uint64_t& kept, SIM_SITE) {
  SIM_TAKES(GatherMask, T, SIM_WORDS);
  kept = sim::compress(dst, src, &bits, 0, counted ? count : 256 / sizeof(T), p, site);
}

template <typename T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counted,
                uint32_t count, const GatherMaskParams& p, uint64_t& kept, SIM_SITE) {
  SIM_TAKES(GatherMask, T, SIM_WORDS);
  kept = sim::compress(dst, src, nullptr, pattern, counted ? count : 256 / sizeof(T), p, site);
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_SITE) {
  SIM_TAKES(Transpose, T, half, int16_t, uint16_t);
  sim::rearrange("Transpose", dst, src, {16, 16, 1, 16}, site);
}

}  // namespace AscendC
