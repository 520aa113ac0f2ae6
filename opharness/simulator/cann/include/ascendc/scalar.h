// Arithmetic on the scalar unit, and its way round its cache.
#pragma once

#include "ascendc/half.h"
#include "sim/instruction.h"

namespace sim {
void get_uncached(const void* address, void* value, size_t bytes, Site site);
void set_uncached(void* address, void* value, size_t bytes, Site site);
}  // namespace sim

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

#if __GNUC__ >= 11 || defined(__clang__)
// Makes a constant of a tiling's bytes.
template <typename T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
  struct {
    uint8_t all[sizeof(T)];
  } copy{};
  for (size_t i = 0; i < sizeof(T); ++i) copy.all[i] = bytes[i];
  return __builtin_bit_cast(T, copy);
}
#endif

inline int64_t clz(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }
inline int64_t bcnt1(uint64_t value) { return __builtin_popcountll(value); }
inline int64_t bcnt0(uint64_t value) { return bcnt1(~value); }
inline int64_t sff1(uint64_t value) { return __builtin_ffsll(static_cast<long long>(value)) - 1; }
inline int64_t sff0(uint64_t value) { return sff1(~value); }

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
  return bit ? bcnt1(value) : bcnt0(value);
}

// The place of the lowest bit that equals `bit`, or -1.
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return bit ? sff1(value) : sff0(value);
}

inline int64_t ScalarCountLeadingZero(uint64_t value) { return clz(value); }

// Today's names for the three above.
template <int bit>
int64_t GetBitCount(uint64_t value) {
  return ScalarGetCountOfValue<bit>(value);
}
template <int bit>
int64_t GetSFFValue(uint64_t value) {
  return ScalarGetSFFValue<bit>(value);
}
inline int64_t CountLeadingZero(uint64_t value) { return clz(value); }

inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <typename T>
T ReadGmByPassDCache(T* address, sim::Site site = sim::Site::here()) {
  static_assert(std::is_integral_v<T>, "ReadGmByPassDCache takes only integers");
  std::remove_cv_t<T> value;
  sim::get_uncached(const_cast<decltype(value)*>(address), &value, sizeof value, site);
  return value;
}

template <typename T>
void WriteGmByPassDCache(T* address, T value, sim::Site site = sim::Site::here()) {
  static_assert(std::is_integral_v<T>, "WriteGmByPassDCache takes only integers");
  sim::set_uncached(address, &value, sizeof value, site);
}

}  // namespace AscendC
