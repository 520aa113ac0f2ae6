// The element-wise high-level functions, a row each. The kernel's header, the core and the host's
// Get*TmpSize functions all read this table.
#pragma once

// cycles: for one repeat.
// half, float, reusing: the temporary buffer, in multiples of the source's size. The last is for
//   float with isReuseSource.
// in place: see InPlace in core/high_level/call.h.
// formula: in the sources `a` and `b`, and the scalar `s`, as doubles. Those that a card computes
//   in the tensor's own type round each step with `in`.
// clang-format off
#define SIM_MATH_FUNCTIONS(X)                                                                     \
  /* name, cycles, half, float, reusing, in place, formula */                                     \
  X(Sigmoid,       9,  1,  1, 1, kWorks,    in.over(1, in.exp_plus_one(-a)))                      \
  X(Silu,          8,  0,  0, 0, kBreaks,   in.over(a, in.exp_plus_one(-a)))                      \
  X(Swish,         8,  0,  0, 0, kBreaks,   in.over(a, in.exp_plus_one(-a * s)))                  \
  X(Gelu,          16, 6,  3, 3, kAllowed,  gelu(a, in))                                          \
  X(FasterGelu,    12, 6,  3, 3, kAllowed,  in.over(a, in.exp_plus_one(a * in(-1.702))))          \
  X(FasterGeluV2,  14, 6,  3, 3, kAllowed,  quadratic_gelu(a, in))                                \
  X(SwiGLU,        9,  6,  0, 0, kOnlyHalf, a * (b * logistic(b * s)))                            \
  X(GeGLU,         17, 4,  0, 0, kOnlyHalf, a * gelu(b, {}))                                      \
  X(ReGlu,         3,  6,  0, 0, kOnlyHalf, a * larger(b, 0.0))                                   \
  X(Tanh,          12, 4,  1, 1, kWorks,    std::tanh(a))                                         \
  X(Sinh,          12, 4,  1, 1, kWorks,    std::sinh(a))                                         \
  X(Cosh,          12, 6,  2, 2, kWorks,    std::cosh(a))                                         \
  X(Asinh,         16, 3,  3, 3, kWorks,    std::asinh(a))                                        \
  X(Acosh,         8,  2,  1, 1, kWorks,    std::acosh(a))                                        \
  X(Atanh,         8,  4,  1, 1, kWorks,    std::atanh(a))                                        \
  X(Erf,           24, 8,  3, 3, kWorks,    std::erf(a))                                          \
  X(Erfc,          24, 16, 7, 7, kWorks,    std::erfc(a))                                         \
  X(Sin,           24, 8,  3, 2, kWorks,    std::sin(a))                                          \
  X(Cos,           24, 8,  3, 2, kWorks,    std::cos(a))                                          \
  X(Tan,           24, 10, 4, 4, kWorks,    std::tan(a))                                          \
  X(Asin,          24, 6,  2, 2, kBreaks,   std::asin(a))                                         \
  X(Acos,          24, 6,  2, 2, kBreaks,   std::acos(a))                                         \
  X(Atan,          24, 12, 5, 5, kWorks,    std::atan(a))                                         \
  X(Exp,           32, 8,  3, 2, kWorks,    taylor_exp(a, s))                                     \
  X(Log,           2,  0,  0, 0, kWorks,    std::log(a))                                          \
  X(Log2,          3,  2,  0, 0, kWorks,    std::log2(a))                                         \
  X(Log10,         3,  0,  0, 0, kWorks,    std::log10(a))                                        \
  X(Floor,         2,  2,  0, 0, kWorks,    std::floor(a))                                        \
  X(Ceil,          2,  2,  1, 1, kWorks,    std::ceil(a))                                         \
  X(Round,         2,  1,  0, 0, kAllowed,  std::nearbyint(a))                                    \
  X(Trunc,         2,  2,  1, 1, kAllowed,  std::trunc(a))                                        \
  X(Frac,          3,  4,  0, 0, kOnlyHalf, a - std::trunc(a))                                    \
  X(Sign,          4,  3,  3, 3, kBreaks,   (a > 0) - (a < 0))                                    \
  X(ClampMax,      2,  1,  1, 1, kWorks,    smaller(a, s))                                        \
  X(ClampMin,      2,  1,  1, 1, kWorks,    larger(a, s))                                         \
  X(Axpy,          3,  4,  0, 0, kAllowed,  static_cast<float>(a * s) + b)                        \
  X(Power,         24, 14, 4, 4, kOnlyHalf, std::pow(a, b))                                       \
  X(PowerOfScalar, 24, 14, 5, 5, kOnlyHalf, std::pow(s, a))                                       \
  X(PowerToScalar, 24, 14, 5, 5, kOnlyHalf, std::pow(a, s))                                       \
  X(Fmod,          8,  8,  1, 1, kOnlyHalf, std::fmod(a, b))                                      \
  X(Xor,           4,  1,  1, 1, kBreaks,   static_cast<int>(a) ^ static_cast<int>(b))
// clang-format on

namespace sim::library {

#define SIM_NAME(name, ...) name,
enum class Function { SIM_MATH_FUNCTIONS(SIM_NAME) };
#undef SIM_NAME

enum class Reducer { Sum, Mean, Prod, Max, Min, Any, All };

}  // namespace sim::library
