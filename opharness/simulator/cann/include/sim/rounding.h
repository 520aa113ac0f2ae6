// Where the vector unit is less exact than the host.
#pragma once

#include "ascendc/half.h"

namespace sim {

// The middle of the range of numbers that share the first `kept` bits of this one's fraction.
SIM_INLINE double table_entry(double value, int kept) {
  const uint64_t step = uint64_t{1} << (52 - kept);
  return bit_cast<double>((bit_cast<uint64_t>(value) & -step) | step / 2);
}

SIM_INLINE double to_nine_bits(double value) {
  constexpr uint64_t kStep = uint64_t{1} << (52 - 8);
  return bit_cast<double>((bit_cast<uint64_t>(value) + kStep / 2) & -kStep);
}

SIM_INLINE bool is_ordinary(float value) { return value != 0 && __builtin_isfinite(value); }

// Tables of 256 entries, with nine-bit results: they give each figure on CANN's pages for the two.
SIM_INLINE float rough_inverse(float value) {
  return is_ordinary(value) ? to_nine_bits(1 / table_entry(value, 8)) : 1 / value;
}

SIM_INLINE float rough_rsqrt(float value) {
  return is_ordinary(value) && value > 0 ? to_nine_bits(1 / __builtin_sqrt(table_entry(value, 7)))
                                         : 1 / __builtin_sqrtf(value);
}

// The product within a multiply-add, which is rounded to the result's type before it is added.
template <typename T>
SIM_INLINE float product(float a, float b) {
  const float exact = a * b, size = __builtin_fabsf(exact);
  if constexpr (sizeof(T) == sizeof(float)) return exact;
  // Adding 2^13 times the value's power of two pushes out the bits that a half lacks.
  const float power = bit_cast<float>(bit_cast<uint32_t>(size) & 0x7f800000u);
  const float shift = (power < 0x1p-14f ? 0x1p-14f : power) * 0x1p13f;
  return __builtin_copysignf(size >= 65520.0f ? __builtin_inff() : (size + shift) - shift, exact);
}

}  // namespace sim
