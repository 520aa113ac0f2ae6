// Element-wise arithmetic and logic. Each row of the table makes a count and a mask/repeat form.
#pragma once

#include "ascendc/vector/mask.h"
#include "sim/rounding.h"

// The cycles of a repeat, where the unit takes 32 elements a cycle whatever their type.
#define SIM_SLOW(T) (8.0 / sizeof(T))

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

#define SIM_WITH_SCALAR(name, trait, expression, ...)                                              \
  template <typename T, bool isSetMask = true>                                                     \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, sim::Mask mask, \
            uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {                               \
    SIM_TAKES(name, T, __VA_ARGS__);                                                               \
    sim::map(SIM_FORMULA(T, name, 1, trait, expression), {dst, p.dstBlkStride, p.dstRepStride},    \
             {src, p.srcBlkStride, p.srcRepStride}, static_cast<double>(scalar),                   \
             {mask, repeats, isSetMask}, site);                                                    \
  }                                                                                                \
  template <typename T, bool isSetMask = true>                                                     \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, int32_t count,  \
            SIM_SITE) {                                                                            \
    SIM_TAKES(name, T, __VA_ARGS__);                                                               \
    sim::map(SIM_FORMULA(T, name, 1, trait, expression), dst, src, static_cast<double>(scalar),    \
             sim::Lanes::first(count, isSetMask), site);                                           \
  }                                                                                                \
  template <typename T, typename U, bool isSetMask = true,                                         \
            std::enable_if_t<std::is_same_v<T, U>, bool> = true>                                   \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const U& scalar, sim::Mask mask, \
            uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {                               \
    name<T, isSetMask>(dst, src, scalar, mask, repeats, p, site);                                  \
  }                                                                                                \
  template <typename T, typename U, bool isSetMask = true,                                         \
            std::enable_if_t<std::is_same_v<T, U>, bool> = true>                                   \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const U& scalar, int32_t count,  \
            SIM_SITE) {                                                                            \
    name<T, isSetMask>(dst, src, scalar, count, site);                                             \
  }                                                                                                \
  SIM_REFUSES_OTHER_SCALARS(name, const sim::Local&, const LocalTensor<T>&)

#define SIM_BINARY_BY_MASK(name, cycles, trait, expression, ...)                               \
  template <typename T, bool isSetMask = true>                                                 \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {          \
    SIM_TAKES(name, T, __VA_ARGS__);                                                           \
    sim::map(SIM_FORMULA(T, name, cycles, trait, expression),                                  \
             {dst, p.dstBlkStride, p.dstRepStride}, {src0, p.src0BlkStride, p.src0RepStride},  \
             sim::Operand(src1, p.src1BlkStride, p.src1RepStride), {mask, repeats, isSetMask}, \
             site);                                                                            \
  }

// As on a card, the count form takes any type, and `count` still counts 16-bit halves.
#define SIM_BITWISE(name, trait, expression)                                                   \
  SIM_BINARY_BY_MASK(name, 1, trait, expression, int16_t, uint16_t)                            \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            int32_t count, SIM_SITE) {                                                         \
    using Halves = LocalTensor<uint16_t>;                                                      \
    sim::map(SIM_FORMULA(uint16_t, name, 1, trait, expression), Halves(dst), Halves(src0),     \
             sim::Operand(Halves(src1)), sim::Lanes::first(count), site);                      \
  }

#define SIM_BINARY(name, cycles, trait, expression, ...)                                       \
  SIM_BINARY_BY_MASK(name, cycles, trait, expression, __VA_ARGS__)                             \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            int32_t count, SIM_SITE) {                                                         \
    SIM_TAKES(name, T, __VA_ARGS__);                                                           \
    sim::map(SIM_FORMULA(T, name, cycles, trait, expression), dst, src0, sim::Operand(src1),   \
             sim::Lanes::first(count), site);                                                  \
  }

namespace sim {
template <typename V>
SIM_INLINE V relu(V value) {
  return larger(value, V{0});
}
}  // namespace sim

namespace AscendC {

// clang-format off
SIM_BINARY(Add,             1, kPlain,       a + b,                SIM_NUMBERS)
SIM_BINARY(Sub,             1, kPlain,       a - b,                SIM_NUMBERS)
SIM_BINARY(Mul,             1, kZeroAbsorbs, a * b,                SIM_NUMBERS)
SIM_BINARY(Div,  SIM_SLOW(T), kPlain,       a / b,                SIM_FLOATS)
SIM_BINARY(Max,             1, kPlain,       sim::larger(a, b),    SIM_NUMBERS)
SIM_BINARY(Min,             1, kPlain,       sim::smaller(a, b),   SIM_NUMBERS)
SIM_BINARY(AddRelu,         1, kPlain,       sim::relu(a + b),     half, float, int16_t)
SIM_BINARY(SubRelu,         1, kPlain,       sim::relu(a - b),     half, float, int16_t)
SIM_BINARY(FusedMulAdd,     1, kReadsDst,    sim::product<T>(a, d) + b,            SIM_FLOATS)
SIM_BINARY(MulAddRelu,      1, kReadsDst,    sim::relu(sim::product<T>(a, d) + b), SIM_FLOATS)
SIM_BINARY(FusedMulAddRelu, 1, kReadsDst,    sim::relu(sim::product<T>(a, d) + b), SIM_FLOATS)

SIM_BITWISE(And, kZeroAbsorbs, a & b)
SIM_BITWISE(Or,  kPlain,       a | b)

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
SIM_UNARY(Exp,  SIM_SLOW(T), __builtin_expf(a),      SIM_FLOATS)
SIM_UNARY(Ln,   SIM_SLOW(T), __builtin_logf(a),      SIM_FLOATS)
SIM_UNARY(Sqrt, SIM_SLOW(T), __builtin_sqrtf(a),     SIM_FLOATS)
SIM_UNARY(Rsqrt,      1, sim::rough_rsqrt(a),    SIM_FLOATS)
SIM_UNARY(Reciprocal, 1, sim::rough_inverse(a),  SIM_FLOATS)
// clang-format on

// The two that may accumulate halves into floats.
#define SIM_ACCUMULATES(name, cycles)                                                       \
  static_assert(sim::is_one_of<U, half, T> && sim::is_one_of<T, half, float>,               \
                "on Atlas A2, " #name " takes half or float, or half sources for a float"); \
  const sim::Formula formula = SIM_FORMULA(T, name, cycles, kReadsDst, sim::product<T>(a, b) + d)

template <typename T, typename U, bool isSetMask = true>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
               sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& p, SIM_SITE) {
  SIM_ACCUMULATES(MulAddDst, 2);
  sim::map(formula, {dst, p.dstBlkStride, p.dstRepStride}, {src0, p.src0BlkStride, p.src0RepStride},
           sim::Operand(src1, p.src1BlkStride, p.src1RepStride), {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
               int32_t count, SIM_SITE) {
  SIM_ACCUMULATES(MulAddDst, 2);
  sim::map(formula, dst, src0, sim::Operand(src1), sim::Lanes::first(count), site);
}

template <typename T, typename U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar, sim::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& p, SIM_SITE) {
  SIM_ACCUMULATES(Axpy, 1);
  sim::map(formula, {dst, p.dstBlkStride, p.dstRepStride}, {src, p.srcBlkStride, p.srcRepStride},
           static_cast<double>(scalar), {mask, repeats, isSetMask}, site);
}

template <typename T, typename U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar, int32_t count,
          SIM_SITE) {
  SIM_ACCUMULATES(Axpy, 1);
  sim::map(formula, dst, src, static_cast<double>(scalar), sim::Lanes::first(count), site);
}

SIM_REFUSES_OTHER_SCALARS(Axpy, const sim::Local&, const LocalTensor<T>&)

}  // namespace AscendC

#undef SIM_SLOW
#undef SIM_UNARY
#undef SIM_WITH_SCALAR
#undef SIM_BINARY
#undef SIM_BINARY_BY_MASK
#undef SIM_BITWISE
#undef SIM_ACCUMULATES
