// Comparisons, which give a bit for each element, and Select, which takes such bits.
#pragma once

#include "ascendc/vector/mask.h"

namespace AscendC {
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
}  // namespace AscendC

namespace sim {

// In both, null `bits` means the compare register.
void compare(const char* name, const Local* bits, const Operand& a, Second b, AscendC::CMPMODE mode,
             Lanes lanes, Site site);
void select(const Operand& dst, const Local* bits, const Operand& a, Second b,
            AscendC::SELMODE mode, Lanes lanes, Site site);

void get_compare_mask(const Local& dst, Site site);
void set_compare_mask(const Local& src, Site site);

// A2 ignores the mask of a comparison into a tensor.
template <typename T>
Lanes whole_repeats(uint32_t repeats) {
  return Lanes::unmasked(repeats * 256 / sizeof(T));
}

}  // namespace sim

#define SIM_COMPARES(name)                  \
  SIM_TAKES(name, T, half, float, int32_t); \
  SIM_TAKES(the result of name, U, uint8_t, int8_t)

#define SIM_COMPARE_SCALAR(name)                                                                   \
  SIM_REFUSES_OTHER_SCALARS(name, const sim::Local&, const LocalTensor<T>&)                        \
  template <typename T, typename U, bool = true>                                                   \
  void name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode,          \
            sim::Mask, uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {                    \
    SIM_COMPARES(name);                                                                            \
    sim::compare(#name, &dst, {src, p.srcBlkStride, p.srcRepStride}, static_cast<double>(scalar),  \
                 mode, sim::whole_repeats<T>(repeats), site);                                      \
  }                                                                                                \
  template <typename T, typename U>                                                                \
  void name(const LocalTensor<U>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode,          \
            uint32_t count, SIM_SITE) {                                                            \
    SIM_COMPARES(name);                                                                            \
    sim::compare(#name, &dst, src, static_cast<double>(scalar), mode, sim::Lanes::unmasked(count), \
                 site);                                                                            \
  }

namespace AscendC {

SIM_COMPARE_SCALAR(CompareScalar)
SIM_COMPARE_SCALAR(Compares)

template <typename T, typename U, bool = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, sim::Mask, uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {
  SIM_COMPARES(Compare);
  sim::compare("Compare", &dst, {src0, p.src0BlkStride, p.src0RepStride},
               sim::Operand(src1, p.src1BlkStride, p.src1RepStride), mode,
               sim::whole_repeats<T>(repeats), site);
}

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, uint32_t count, SIM_SITE) {
  SIM_COMPARES(Compare);
  sim::compare("Compare", &dst, src0, sim::Operand(src1), mode, sim::Lanes::unmasked(count), site);
}

// One repeat, into the compare register.
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, sim::Mask mask,
             const BinaryRepeatParams& p, SIM_SITE) {
  SIM_TAKES(Compare, T, SIM_FLOATS);
  sim::compare("Compare", nullptr, {src0, p.src0BlkStride}, sim::Operand(src1, p.src1BlkStride),
               mode, {mask, 1, isSetMask}, site);
}

inline void GetCmpMask(const sim::Local& dst, SIM_SITE) { sim::get_compare_mask(dst, site); }
inline void SetCmpMask(const sim::Local& src, SIM_SITE) { sim::set_compare_mask(src, site); }

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, sim::Mask mask, uint8_t repeats,
            const BinaryRepeatParams& p, SIM_SITE) {
  SIM_TAKES(Select, T, SIM_FLOATS);
  sim::select(
      {dst, p.dstBlkStride, p.dstRepStride}, &bits, {src0, p.src0BlkStride, p.src0RepStride},
      sim::Operand(src1, p.src1BlkStride, p.src1RepStride), mode, {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, uint32_t count, SIM_SITE) {
  SIM_TAKES(Select, T, SIM_FLOATS);
  sim::select(dst, &bits, src0, sim::Operand(src1), mode, sim::Lanes::first(count), site);
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            T scalar, SELMODE mode, sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& p,
            SIM_SITE) {
  SIM_TAKES(Select, T, SIM_FLOATS);
  sim::select({dst, p.dstBlkStride, p.dstRepStride}, &bits,
              {src0, p.src0BlkStride, p.src0RepStride}, sim::raw_bits(scalar), mode,
              {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            T scalar, SELMODE mode, uint32_t count, SIM_SITE) {
  SIM_TAKES(Select, T, SIM_FLOATS);
  sim::select(dst, &bits, src0, sim::raw_bits(scalar), mode, sim::Lanes::first(count), site);
}

SIM_REFUSES_OTHER_SCALARS(Select, const sim::Local&, const sim::Local&, const LocalTensor<T>&)

// By the compare register, under the mask register.
template <typename T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {
  SIM_TAKES(Select, T, SIM_FLOATS);
  static_assert(mode == SELMODE::VSEL_CMPMASK_SPR,
                "Select without its bits as an argument is simulated only for VSEL_CMPMASK_SPR");
  sim::select(
      {dst, p.dstBlkStride, p.dstRepStride}, nullptr, {src0, p.src0BlkStride, p.src0RepStride},
      sim::Operand(src1, p.src1BlkStride, p.src1RepStride), mode, {0, repeats, false}, site);
}

}  // namespace AscendC

#undef SIM_COMPARES
#undef SIM_COMPARE_SCALAR
