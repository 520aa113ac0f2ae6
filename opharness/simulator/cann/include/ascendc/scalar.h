// Arithmetic on the scalar unit.
#pragma once

#include "ascendc/half.h"

// The compiler's built-ins. As templates, they give way to the C library's and to a kernel's own.
template <typename T, typename = std::enable_if_t<std::is_floating_point_v<T>>>
T sqrt(T value) {
  return static_cast<T>(__builtin_sqrt(value));
}
template <typename... T>
constexpr auto abs(T... value) -> std::common_type_t<T...> {
  return ((value < 0 ? -value : value), ...);
}
template <typename A, typename... B>
constexpr auto min(A a, B... b) -> std::common_type_t<A, B...> {
  return ((b < a ? b : a), ...);
}
template <typename A, typename... B>
constexpr auto max(A a, B... b) -> std::common_type_t<A, B...> {
  return ((a < b ? b : a), ...);
}

namespace AscendC {

inline float ToFloat(bfloat16_t value) { return sim::as_float(value); }
inline bfloat16_t ToBfloat16(float value) {
  return sim::bit_cast<bfloat16_t>(sim::BfloatFormat::encode(value));
}
inline float Cast(bfloat16_t value) { return ToFloat(value); }
inline bfloat16_t Cast(float value) { return ToBfloat16(value); }

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(bit ? value : ~value);
}

// The place of the lowest bit that equals `bit`, or -1.
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<long long>(bit ? value : ~value)) - 1;
}

inline int64_t ScalarCountLeadingZero(uint64_t value) {
  return value == 0 ? 64 : __builtin_clzll(value);
}

}  // namespace AscendC
