// Element-wise functions and activations. sim/math_functions.h has their formulas.
#pragma once

#include "ascendc/high_level/arguments.h"
#include "ascendc/vector/move.h"
#include "sim/math_functions.h"

namespace sim::library {

struct MathOptions {
  bool reuse = false, high_precision = false, high_performance = false;
};

void math(const Caller& caller, Function function, const Tensor& dst, const Tensor& a,
          const Tensor& b, float scalar, Extent count, MathOptions options);

}  // namespace sim::library

// clang-format off
#define SIM_MATH(function, a, b, scalar, ...)                                              \
  sim::library::math(caller, sim::library::Function::function, dst, a, b, scalar, count, \
                     {__VA_ARGS__})
#define SIM_HEAD (typename T, bool reuse = false)
#define SIM_COUNT (uint32_t count)
#define SIM_ANY_COUNT (sim::library::Extent count = {})

#define SIM_UNARY(FORMS, name, COUNT)                              \
  FORMS(name, SIM_HEAD, (SIM_OF(T) dst, SIM_OF(T) src), COUNT,     \
        SIM_TAKES(name, T, SIM_FLOATS); SIM_MATH(name, src, {}, 0, reuse))
#define SIM_BINARY(name, COUNT, ...)                                                \
  SIM_API(name, SIM_HEAD, (SIM_OF(T) dst, SIM_OF(T) src0, SIM_OF(T) src1), COUNT,   \
          SIM_TAKES(name, T, __VA_ARGS__); SIM_MATH(name, src0, src1, 0, reuse))
#define SIM_GELU(name)                                                                           \
  SIM_API(name, (typename T, bool precise = false, bool fast = false),                           \
          (SIM_OF(T) dst, SIM_OF(T) src), SIM_COUNT,                                             \
          SIM_TAKES(name, T, SIM_FLOATS); SIM_MATH(name, src, {}, 0, false, precise, fast))
#define SIM_CLAMP(name)                                                                          \
  SIM_API(name, SIM_HEAD, (SIM_OF(T) dst, SIM_OF(T) src), (T limit, uint32_t count),             \
          SIM_TAKES(name, T, SIM_FLOATS); SIM_MATH(name, src, {}, limit, reuse))
#define SIM_POWER(function, base, exponent, a, b, scalar)                                        \
  SIM_API(Power, SIM_HEAD, (SIM_OF(T) dst, base, exponent), SIM_ANY_COUNT,                       \
          static_assert(!std::is_same_v<T, int32_t>, "Power<int32_t> is not simulated");         \
          SIM_TAKES(Power, T, SIM_FLOATS, int32_t); SIM_MATH(function, a, b, scalar, reuse))
#define SIM_ARANGE(name)                                                            \
  template <typename T>                                                             \
  void name(const LocalTensor<T>& dst, T first, T step, int32_t count, SIM_SITE) {  \
    SIM_TAKES(name, T, SIM_NUMBERS);                                                \
    sim::sequence(#name, dst, first, step, sim::Lanes::first(count), site);         \
  }

namespace AscendC {

SIM_UNARY(SIM_API,    Sigmoid, SIM_ANY_COUNT)
SIM_UNARY(SIM_NO_TMP, Silu,    SIM_COUNT)
SIM_UNARY(SIM_API,    Tanh,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Sinh,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Cosh,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Asinh,   SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Acosh,   SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Atanh,   SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Erf,     SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Erfc,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Sin,     SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Cos,     SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Tan,     SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Asin,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Acos,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Atan,    SIM_ANY_COUNT)
SIM_UNARY(SIM_NO_TMP, Log,     SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Log2,    SIM_ANY_COUNT)
SIM_UNARY(SIM_NO_TMP, Log10,   SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Floor,   SIM_COUNT)
SIM_UNARY(SIM_API,    Ceil,    SIM_COUNT)
SIM_UNARY(SIM_API,    Round,   SIM_COUNT)
SIM_UNARY(SIM_API,    Trunc,   SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Frac,    SIM_ANY_COUNT)
SIM_UNARY(SIM_API,    Sign,    SIM_ANY_COUNT)

SIM_BINARY(GeGLU, SIM_ANY_COUNT, SIM_FLOATS)
SIM_BINARY(ReGlu, SIM_COUNT,     SIM_FLOATS, bfloat16_t)
SIM_BINARY(Fmod,  SIM_ANY_COUNT, SIM_FLOATS)
SIM_BINARY(Xor,   SIM_ANY_COUNT, int16_t, uint16_t)

SIM_GELU(Gelu)
SIM_GELU(FasterGelu)
SIM_GELU(FasterGeluV2)
SIM_CLAMP(ClampMax)
SIM_CLAMP(ClampMin)
SIM_ARANGE(Arange)
SIM_ARANGE(ArithProgression)

SIM_POWER(Power,         SIM_OF(T) base, SIM_OF(T) exponent, base,     exponent, 0)
SIM_POWER(PowerToScalar, SIM_OF(T) base, const T& exponent,  base,     {},       exponent)
SIM_POWER(PowerOfScalar, const T& base,  SIM_OF(T) exponent, exponent, {},       base)

SIM_NO_TMP(Swish, SIM_HEAD, (SIM_OF(T) dst, SIM_OF(T) src), (uint32_t count, T beta),
  SIM_TAKES(Swish, T, SIM_FLOATS);
  SIM_MATH(Swish, src, {}, beta, reuse))

SIM_API(SwiGLU, SIM_HEAD, (LocalTensor<T>& dst, SIM_OF(T) src0, SIM_OF(T) src1, float beta),
        SIM_ANY_COUNT,
  SIM_TAKES(SwiGLU, T, SIM_FLOATS);
  SIM_MATH(SwiGLU, src0, src1, beta, reuse))

SIM_API(Exp, (typename T, uint8_t terms, bool reuse = false), (SIM_OF(T) dst, SIM_OF(T) src),
        SIM_COUNT,
  SIM_TAKES(Exp, T, SIM_FLOATS);
  SIM_MATH(Exp, src, {}, int{terms}, reuse))

SIM_GIVEN_TMP(Axpy, (typename T, typename U, bool reuse = false),
              (SIM_OF(T) dst, SIM_OF(U) src, U scalar), SIM_COUNT,
  SIM_TAKES(Axpy, T, SIM_FLOATS);
  SIM_TAKES(Axpy, U, T, half);
  SIM_MATH(Axpy, src, dst, scalar, reuse))

}  // namespace AscendC
// clang-format on

#undef SIM_MATH
#undef SIM_HEAD
#undef SIM_COUNT
#undef SIM_ANY_COUNT
#undef SIM_UNARY
#undef SIM_BINARY
#undef SIM_GELU
#undef SIM_CLAMP
#undef SIM_POWER
#undef SIM_ARANGE
