// Conversions between types.
#pragma once

#include "ascendc/vector/mask.h"

namespace AscendC {
struct int4b_t {};  // half a byte: only a tensor can hold one
}  // namespace AscendC

namespace sim {

// Sets of round modes, a bit for each.
constexpr unsigned kExactly = 0b0000001;  // CAST_NONE
constexpr unsigned kRounded = 0b0111110;  // CAST_RINT to CAST_TRUNC
constexpr unsigned kAnyMode = 0b1111111;

template <typename To, typename From>
constexpr unsigned cast_modes() {
  using AscendC::int4b_t;
  constexpr auto among = [](bool exactly, bool rounded) {
    return (exactly ? kExactly : 0) | (rounded ? kRounded : 0);
  };
  if (is_one_of<From, float, int32_t> && is_one_of<To, half>) return kAnyMode;
  if (is_one_of<From, float>) {
    return among(false, is_one_of<To, float, bfloat16_t, int16_t, int32_t, int64_t>);
  }
  if (is_one_of<From, half>) {
    return among(is_one_of<To, float, int4b_t, int8_t, uint8_t>,
                 is_one_of<To, int4b_t, int8_t, uint8_t, int16_t, int32_t>);
  }
  if (is_one_of<From, bfloat16_t>) return among(is_one_of<To, float>, is_one_of<To, int32_t>);
  if (is_one_of<From, int4b_t, int8_t, uint8_t>) return among(is_one_of<To, half>, false);
  if (is_one_of<From, int16_t>) return among(is_one_of<To, half, float>, is_one_of<To, half>);
  if (is_one_of<From, int32_t>) {
    return among(is_one_of<To, float, int16_t, int64_t>, is_one_of<To, float>);
  }
  if (is_one_of<From, int64_t>) return among(is_one_of<To, int32_t>, is_one_of<To, float>);
  return 0;
}

template <typename To, typename From>
constexpr unsigned legal_modes() {
  static_assert(cast_modes<To, From>() != 0,
                "Atlas A2 has no Cast between these two types: go through half or float");
  return cast_modes<To, From>();
}

void cast(const Operand& dst, const Operand& src, AscendC::RoundMode mode, unsigned legal,
          Lanes lanes, Site site);

// `value` rounded to the nearest that `to` holds, in the direction of `mode`.
double round_to(Type to, double value, AscendC::RoundMode mode);

}  // namespace sim

namespace AscendC {

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, sim::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {
  sim::cast({dst, p.dstBlkStride, p.dstRepStride}, {src, p.srcBlkStride, p.srcRepStride}, mode,
            sim::legal_modes<T, U>(), {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
          SIM_SITE) {
  sim::cast(dst, src, mode, sim::legal_modes<T, U>(), sim::Lanes::first(count), site);
}

// Scales every later Cast from int32_t to half.
inline void SetDeqScale(half scale) { sim::registers().deq_scale = scale; }

template <typename From, typename To, RoundMode mode>
To ScalarCast(From value) {
  SIM_TAKES(ScalarCast, From, float);
  SIM_TAKES(ScalarCast, To, half, int32_t);
  return static_cast<To>(sim::round_to(sim::type_of<To>(), value, mode));
}

}  // namespace AscendC
