#include "ascendc/half.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace sim {
namespace {

// Each returns how many elements it has converted.
#if defined(__x86_64__)
const bool kHasF16c = [] {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2");  // no processor has AVX2 without F16C
}();

[[gnu::target("avx,f16c")]] size_t widen_f16c(float* to, const half* from, size_t count) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
  return count / 8 * 8;
}

[[gnu::target("avx,f16c")]] size_t narrow_f16c(half* to, const float* from, size_t count) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return count / 8 * 8;
}

size_t widen_natively(float* to, const half* from, size_t count) {
  return kHasF16c ? widen_f16c(to, from, count) : 0;
}

size_t narrow_natively(half* to, const float* from, size_t count) {
  return kHasF16c ? narrow_f16c(to, from, count) : 0;
}
#else
size_t widen_natively(float* to, const half* from, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    __fp16 value;
    __builtin_memcpy(&value, &from[i].bits, sizeof value);
    to[i] = value;
  }
  return count;
}

size_t narrow_natively(half* to, const float* from, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const __fp16 value = from[i];
    __builtin_memcpy(&to[i].bits, &value, sizeof value);
  }
  return count;
}
#endif

}  // namespace

void widen(float* to, const half* from, size_t count) {
  for (size_t i = widen_natively(to, from, count); i < count; ++i) to[i] = from[i];
}

void narrow(half* to, const float* from, size_t count) {
  for (size_t i = narrow_natively(to, from, count); i < count; ++i) to[i] = from[i];
}

void widen(float* to, const bfloat16_t* from, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i];
}

void narrow(bfloat16_t* to, const float* from, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i];
}

}  // namespace sim
