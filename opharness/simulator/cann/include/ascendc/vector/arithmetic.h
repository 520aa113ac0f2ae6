// Element-wise arithmetic and logic. Each row of the table makes a count and a mask/repeat form.
#pragma once

#include "ascendc/vector/mask.h"

#define SIM_UNARY(name, cycles, expression, ...)                                                   \
  template <typename T, bool isSetMask = true>                                                     \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, uint8_t repeats, \
            const UnaryRepeatParams& p, SIM_SITE) {                                                \
    SIM_TAKES(name, T, __VA_ARGS__);                                                               \
    sim::map(SIM_FORMULA(T, name, cycles, kPlain, expression),                                     \
             {dst, p.dstBlkStride, p.dstRepStride}, {src, p.srcBlkStride, p.srcRepStride}, {},     \
             {mask, repeats, isSetMask}, site);                                                    \
  }                                                                                                \
  template <typename T>                                                                            \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, SIM_SITE) {       \
    SIM_TAKES(name, T, __VA_ARGS__);                                                               \
    sim::map(SIM_FORMULA(T, name, cycles, kPlain, expression), dst, src, {},                       \
             sim::Lanes::first(count), site);                                                      \
  }

#define SIM_WITH_SCALAR(name, trait, expression, ...)                                           \
  template <typename T, bool isSetMask = true>                                                  \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Scalar<T> scalar,        \
            sim::Mask mask, uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {            \
    SIM_TAKES(name, T, __VA_ARGS__);                                                            \
    sim::map(SIM_FORMULA(T, name, 1, trait, expression), {dst, p.dstBlkStride, p.dstRepStride}, \
             {src, p.srcBlkStride, p.srcRepStride}, static_cast<double>(scalar),                \
             {mask, repeats, isSetMask}, site);                                                 \
  }                                                                                             \
  template <typename T, bool isSetMask = true>                                                  \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Scalar<T> scalar,        \
            int32_t count, SIM_SITE) {                                                          \
    SIM_TAKES(name, T, __VA_ARGS__);                                                            \
    sim::map(SIM_FORMULA(T, name, 1, trait, expression), dst, src, static_cast<double>(scalar), \
             sim::Lanes::first(count, isSetMask), site);                                        \
  }

#define SIM_BINARY(name, cycles, trait, expression, ...)                                       \
  template <typename T, bool isSetMask = true>                                                 \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {          \
    SIM_TAKES(name, T, __VA_ARGS__);                                                           \
    sim::map(SIM_FORMULA(T, name, cycles, trait, expression),                                  \
             {dst, p.dstBlkStride, p.dstRepStride}, {src0, p.src0BlkStride, p.src0RepStride},  \
             sim::Operand(src1, p.src1BlkStride, p.src1RepStride), {mask, repeats, isSetMask}, \
             site);                                                                            \
  }                                                                                            \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            int32_t count, SIM_SITE) {                                                         \
    SIM_TAKES(name, T, __VA_ARGS__);                                                           \
    sim::map(SIM_FORMULA(T, name, cycles, trait, expression), dst, src0, sim::Operand(src1),   \
             sim::Lanes::first(count), site);                                                  \
  }

namespace sim {
template <typename V>
V relu(V value) {
  return larger(value, V{0});
}
}  // namespace sim

namespace AscendC {

// clang-format off
SIM_BINARY(Add,             1, kPlain,       a + b,                SIM_NUMBERS)
SIM_BINARY(Sub,             1, kPlain,       a - b,                SIM_NUMBERS)
SIM_BINARY(Mul,             1, kZeroAbsorbs, a * b,                SIM_NUMBERS)
SIM_BINARY(Div,             4, kPlain,       a / b,                SIM_FLOATS)
SIM_BINARY(Max,             1, kPlain,       sim::larger(a, b),    SIM_NUMBERS)
SIM_BINARY(Min,             1, kPlain,       sim::smaller(a, b),   SIM_NUMBERS)
SIM_BINARY(And,             1, kZeroAbsorbs, a & b,                int16_t, uint16_t)
SIM_BINARY(Or,              1, kPlain,       a | b,                int16_t, uint16_t)
SIM_BINARY(AddRelu,         1, kPlain,       sim::relu(a + b),     half, float, int16_t)
SIM_BINARY(SubRelu,         1, kPlain,       sim::relu(a - b),     half, float, int16_t)
SIM_BINARY(FusedMulAdd,     2, kReadsDst,    a * d + b,            SIM_FLOATS)
SIM_BINARY(MulAddRelu,      2, kReadsDst,    sim::relu(a * d + b), SIM_FLOATS)
SIM_BINARY(FusedMulAddRelu, 2, kReadsDst,    sim::relu(a * d + b), SIM_FLOATS)

SIM_WITH_SCALAR(Adds,       kPlain,       a + b,              SIM_NUMBERS)
SIM_WITH_SCALAR(Muls,       kZeroAbsorbs, a * b,              SIM_NUMBERS)
SIM_WITH_SCALAR(Maxs,       kPlain,       sim::larger(a, b),  SIM_NUMBERS)
SIM_WITH_SCALAR(Mins,       kPlain,       sim::smaller(a, b), SIM_NUMBERS)
SIM_WITH_SCALAR(LeakyRelu,  kPlain,       a < 0 ? a * b : a,  SIM_FLOATS)
SIM_WITH_SCALAR(ShiftLeft,  kPlain,       a * (int64_t{1} << (b & 63)), int16_t, uint16_t, int32_t, uint32_t)
SIM_WITH_SCALAR(ShiftRight, kPlain,       a >> (b & 63),                int16_t, uint16_t, int32_t, uint32_t)

SIM_UNARY(Abs,        1, __builtin_fabsf(a),     SIM_FLOATS)
SIM_UNARY(Relu,       1, sim::relu(a),           half, float, int32_t)
SIM_UNARY(Not,        1, ~a,                     int16_t, uint16_t)
SIM_UNARY(Exp,        2, __builtin_expf(a),      SIM_FLOATS)
SIM_UNARY(Ln,         2, __builtin_logf(a),      SIM_FLOATS)
SIM_UNARY(Sqrt,       2, __builtin_sqrtf(a),     SIM_FLOATS)
SIM_UNARY(Rsqrt,      1, 1 / __builtin_sqrt(a),  SIM_FLOATS)
SIM_UNARY(Reciprocal, 1, 1 / a,                  SIM_FLOATS)
// clang-format on

// As on a card, these compile for 32-bit integers, but `count` still counts 16-bit halves.
#define SIM_AS_HALVES(name, T)                                            \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, \
                   const LocalTensor<T>& src1, int32_t count, SIM_SITE) { \
    using Halves = LocalTensor<uint16_t>;                                 \
    name(Halves(dst), Halves(src0), Halves(src1), count, site);           \
  }
SIM_AS_HALVES(And, int32_t)
SIM_AS_HALVES(And, uint32_t)
SIM_AS_HALVES(Or, int32_t)
SIM_AS_HALVES(Or, uint32_t)

// The two that may accumulate halves into floats.
#define SIM_ACCUMULATES(name)                                                               \
  static_assert(sim::is_one_of<U, half, T> && sim::is_one_of<T, half, float>,               \
                "on Atlas A2, " #name " takes half or float, or half sources for a float"); \
  const sim::Formula formula = SIM_FORMULA(T, name, 2, kReadsDst, a * b + d)

template <typename T, typename U, bool isSetMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
               sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {
  SIM_ACCUMULATES(MulAddDst);
  sim::map(formula, {dst, p.dstBlkStride, p.dstRepStride}, {src0, p.src0BlkStride, p.src0RepStride},
           sim::Operand(src1, p.src1BlkStride, p.src1RepStride), {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
               int32_t count, SIM_SITE) {
  SIM_ACCUMULATES(MulAddDst);
  sim::map(formula, dst, src0, sim::Operand(src1), sim::Lanes::first(count), site);
}

template <typename T, typename U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Scalar<U> scalar,
          sim::Mask mask, uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {
  SIM_ACCUMULATES(Axpy);
  sim::map(formula, {dst, p.dstBlkStride, p.dstRepStride}, {src, p.srcBlkStride, p.srcRepStride},
           static_cast<double>(scalar), {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Scalar<U> scalar,
          int32_t count, SIM_SITE) {
  SIM_ACCUMULATES(Axpy);
  sim::map(formula, dst, src, static_cast<double>(scalar), sim::Lanes::first(count), site);
}

}  // namespace AscendC

#undef SIM_UNARY
#undef SIM_WITH_SCALAR
#undef SIM_BINARY
#undef SIM_AS_HALVES
#undef SIM_ACCUMULATES
