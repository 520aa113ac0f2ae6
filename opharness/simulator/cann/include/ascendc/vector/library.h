// The high-level API. Each function gives its documented formula, rounded once, where a card gives
// an approximation. None touches its temporary buffer.
#pragma once

#include "ascendc/vector/arithmetic.h"
#include "ascendc/vector/move.h"
#include "ascendc/vector/reduce.h"

namespace sim {

// The count of a call that may leave it out, and so mean the whole source.
struct Extent {
  Extent() = default;
  template <typename N, typename = std::enable_if_t<std::is_convertible_v<N, uint32_t>>>
  Extent(N elements) : count(elements), given(true) {}

  template <typename T>
  Lanes of(const AscendC::LocalTensor<T>& src) const {
    return Lanes::first(given ? count : src.GetSize());
  }

  uint32_t count = 0;
  bool given = false;
};

inline double logistic(double value) { return 1 / (1 + __builtin_exp(-value)); }
inline double gelu(double x) {
  return x * logistic(1.5957691216057308 * (x + 0.044715 * x * x * x));
}

}  // namespace sim

#define SIM_TMP const LocalTensor<uint8_t>&

#define SIM_FUNCTION(name, cycles, expression)                                                     \
  template <typename T, bool = false, bool = false>                                                \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Extent count = {},          \
            SIM_SITE) {                                                                            \
    SIM_TAKES(name, T, SIM_FLOATS);                                                                \
    sim::map(SIM_FORMULA(T, name, cycles, kPlain, expression), dst, src, {}, count.of(src), site); \
  }                                                                                                \
  template <typename T, bool = false, bool = false>                                                \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_TMP, sim::Extent count = {}, \
            SIM_SITE) {                                                                            \
    name(dst, src, count, site);                                                                   \
  }

// The second source is a tensor or a scalar.
#define SIM_FUNCTION_OF_TWO(name, Second, convert, cycles, expression, ...)                        \
  template <typename T, bool = false>                                                              \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const Second<T>& src1,          \
            sim::Extent count = {}, SIM_SITE) {                                                    \
    SIM_TAKES(name, T, __VA_ARGS__);                                                               \
    sim::map(SIM_FORMULA(T, name, cycles, kPlain, expression), dst, src0, convert(src1),           \
             count.of(src0), site);                                                                \
  }                                                                                                \
  template <typename T, bool = false>                                                              \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const Second<T>& src1, SIM_TMP, \
            sim::Extent count = {}, SIM_SITE) {                                                    \
    name<T>(dst, src0, src1, count, site);                                                         \
  }

#define SIM_CLAMP(name, basic)                                                                   \
  template <typename T, bool = false>                                                            \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Scalar<T> limit,          \
            uint32_t count, SIM_SITE) {                                                          \
    SIM_TAKES(name, T, SIM_FLOATS);                                                              \
    basic(dst, src, limit, count, site);                                                         \
  }                                                                                              \
  template <typename T, bool = false>                                                            \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_TMP, sim::Scalar<T> limit, \
            uint32_t count, SIM_SITE) {                                                          \
    name(dst, src, limit, count, site);                                                          \
  }

#define SIM_BROADCAST(name)                                                           \
  template <typename T, int32_t dim, int32_t axis, bool = false>                      \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, \
            const uint32_t* from, SIM_TMP = {}, SIM_SITE) {                           \
    SIM_TAKES(name, T, int8_t, uint8_t, half, float);                                 \
    static_assert(axis < dim && dim <= 2, #name " takes one or two dimensions");      \
    const uint32_t rows = dim == 2 ? to[0] : 1, width = from[dim - 1];                \
    const uint32_t down = dim == 2 && from[0] > 1 ? width : 0;                        \
    sim::rearrange(#name, dst, src, {rows, to[dim - 1], down, width > 1}, site);      \
  }

#define SIM_ARANGE(name)                                                                         \
  template <typename T>                                                                          \
  void name(const LocalTensor<T>& dst, sim::Scalar<T> first, sim::Scalar<T> step, int32_t count, \
            SIM_SITE) {                                                                          \
    SIM_TAKES(name, T, SIM_NUMBERS);                                                             \
    sim::sequence(#name, dst, first, step, sim::Lanes::first(count), site);                      \
  }

// `padded` says that each row of the source starts on a 32-byte boundary.
#define SIM_REDUCE_AXIS(name, type, combine, ...)                                                 \
  template <typename T, typename Axis, bool = false>                                              \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape,          \
            bool padded, SIM_SITE) {                                                              \
    SIM_TAKES(name, T, __VA_ARGS__);                                                              \
    const uint32_t width = shape[1], block = padded ? ONE_BLK_SIZE / sizeof(T) : 1;               \
    for (uint32_t row = 0; row < shape[0]; ++row) {                                               \
      const LocalTensor<T> from = src[row * ((width + block - 1) / block * block)];               \
      if (Axis::kAlongRows) {                                                                     \
        sim::reduce_all({#name, type}, dst[row], from, {}, sim::Lanes::first(width), site);       \
      } else if (row == 0) {                                                                      \
        Muls(dst, from, T(1), width, site);                                                       \
      } else {                                                                                    \
        combine(dst, dst, from, width, site);                                                     \
      }                                                                                           \
    }                                                                                             \
  }                                                                                               \
  template <typename T, typename Axis, bool = false>                                              \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_TMP, const uint32_t* shape, \
            bool padded, SIM_SITE) {                                                              \
    name<T, Axis>(dst, src, shape, padded, site);                                                 \
  }

namespace AscendC {

// R is the axis of a matrix that is reduced, and A the one that is kept.
namespace Pattern::Reduce {
struct AR {
  static constexpr bool kAlongRows = true;
};
struct RA {
  static constexpr bool kAlongRows = false;
};
}  // namespace Pattern::Reduce

// clang-format off
SIM_FUNCTION(Sigmoid,    9,  sim::logistic(a))
SIM_FUNCTION(Silu,       8,  a * sim::logistic(a))
SIM_FUNCTION(Gelu,       16, sim::gelu(a))
SIM_FUNCTION(FasterGelu, 12, a * sim::logistic(1.702 * a))
SIM_FUNCTION(Tanh,       12, __builtin_tanh(a))
SIM_FUNCTION(Sinh,       12, __builtin_sinh(a))
SIM_FUNCTION(Cosh,       12, __builtin_cosh(a))
SIM_FUNCTION(Erf,        24, __builtin_erf(a))
SIM_FUNCTION(Erfc,       24, __builtin_erfc(a))
SIM_FUNCTION(Sin,        24, __builtin_sin(a))
SIM_FUNCTION(Cos,        24, __builtin_cos(a))
SIM_FUNCTION(Tan,        24, __builtin_tan(a))
SIM_FUNCTION(Asin,       24, __builtin_asin(a))
SIM_FUNCTION(Acos,       24, __builtin_acos(a))
SIM_FUNCTION(Atan,       24, __builtin_atan(a))
SIM_FUNCTION(Log,        2,  __builtin_log(a))
SIM_FUNCTION(Log2,       3,  __builtin_log2(a))
SIM_FUNCTION(Log10,      3,  __builtin_log10(a))
SIM_FUNCTION(Floor,      2,  __builtin_floor(a))
SIM_FUNCTION(Ceil,       2,  __builtin_ceil(a))
SIM_FUNCTION(Round,      2,  __builtin_nearbyint(a))
SIM_FUNCTION(Trunc,      2,  __builtin_trunc(a))
SIM_FUNCTION(Frac,       3,  a - __builtin_trunc(a))
SIM_FUNCTION(Sign,       4,  (a > 0) - (a < 0))

SIM_FUNCTION_OF_TWO(Power, LocalTensor, sim::Operand, 24, __builtin_pow(a, b),  SIM_FLOATS)
SIM_FUNCTION_OF_TWO(Power, sim::Scalar, double,       24, __builtin_pow(a, b),  SIM_FLOATS)
SIM_FUNCTION_OF_TWO(Fmod,  LocalTensor, sim::Operand, 8,  __builtin_fmod(a, b), SIM_FLOATS)
SIM_FUNCTION_OF_TWO(Xor,   LocalTensor, sim::Operand, 4,  a ^ b,                int16_t, uint16_t)

SIM_REDUCE_AXIS(ReduceSum, ReduceType::SUM, Add, float)
SIM_REDUCE_AXIS(ReduceMax, ReduceType::MAX, Max, SIM_FLOATS)
SIM_REDUCE_AXIS(ReduceMin, ReduceType::MIN, Min, SIM_FLOATS)

SIM_CLAMP(ClampMax, Mins)
SIM_CLAMP(ClampMin, Maxs)
SIM_BROADCAST(Broadcast)
SIM_BROADCAST(BroadCast)
SIM_ARANGE(Arange)
SIM_ARANGE(ArithProgression)
// clang-format on

template <typename T, bool = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
           sim::Scalar<T> beta, SIM_SITE) {
  SIM_TAKES(Swish, T, SIM_FLOATS);
  sim::map(SIM_FORMULA(T, Swish, 8, kPlain, a * sim::logistic(double{a} * b)), dst, src,
           static_cast<double>(beta), sim::Lanes::first(count), site);
}

template <typename T, bool = false>
void SwiGLU(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            float beta, sim::Extent count = {}, SIM_SITE) {
  SIM_TAKES(SwiGLU, T, SIM_FLOATS);
  sim::map(SIM_FORMULA(T, SwiGLU, 9, kScalarAsD, a * (b * sim::logistic(double{b} * d))), dst, src0,
           {sim::Operand(src1), beta}, count.of(src0), site);
}

template <typename T, bool = false>
void SwiGLU(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            float beta, SIM_TMP, sim::Extent count = {}, SIM_SITE) {
  SwiGLU(dst, src0, src1, beta, count, site);
}

struct SumParams {
  uint32_t outter = 1;  // rows
  uint32_t inner;       // the pitch of a row
  uint32_t n;
};

template <typename T, int32_t = -1, bool = false, bool = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p, SIM_SITE) {
  SIM_TAKES(Sum, T, SIM_FLOATS);
  for (uint32_t row = 0; row < p.outter; ++row) {
    sim::reduce_all({"Sum", ReduceType::SUM}, dst[row], src[row * p.inner], {},
                    sim::Lanes::first(p.n), site);
  }
}

template <typename T, int32_t = -1, bool = false, bool = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, SIM_TMP, const SumParams& p,
         SIM_SITE) {
  Sum(dst, src, p, site);
}

}  // namespace AscendC

#undef SIM_TMP
#undef SIM_FUNCTION
#undef SIM_FUNCTION_OF_TWO
#undef SIM_REDUCE_AXIS
#undef SIM_CLAMP
#undef SIM_BROADCAST
#undef SIM_ARANGE
