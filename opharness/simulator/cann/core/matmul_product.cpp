// The inner loop of Matmul, written with vector types so that it is quick on any processor.
#include "matmul_parts.h"

namespace sim {
namespace {

// A block of 4 rows by 16 columns stays in registers along the whole of k.
template <int kLanes>
[[gnu::always_inline]] inline void multiply_blocks(float* sums, const float* a, const float* b,
                                                   int64_t m, int64_t n, int64_t k) {
  typedef float Lanes __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
  constexpr int kAcross = 16 / kLanes;
  for (int64_t column = 0; column < n; column += 16) {
    for (int64_t row = 0; row < m; row += 4) {
      Lanes block[4 * kAcross] = {};
      for (int64_t step = 0; step < k; ++step) {
        const Lanes* right = reinterpret_cast<const Lanes*>(b + step * n + column);
#pragma GCC unroll 16
        for (int i = 0; i < 4 * kAcross; ++i) {
          block[i] += a[(row + i / kAcross) * k + step] * right[i % kAcross];
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < 4 * kAcross; ++i) {
        reinterpret_cast<Lanes*>(sums + (row + i / kAcross) * n + column)[i % kAcross] += block[i];
      }
    }
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply_wide(float* sums, const float* a, const float* b,
                                               int64_t m, int64_t n, int64_t k) {
  multiply_blocks<8>(sums, a, b, m, n, k);
}
#endif

}  // namespace

void multiply_add(float* sums, const float* a, const float* b, int64_t m, int64_t n, int64_t k) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return multiply_wide(sums, a, b, m, n, k);
  }
#endif
  multiply_blocks<4>(sums, a, b, m, n, k);
}

}  // namespace sim
