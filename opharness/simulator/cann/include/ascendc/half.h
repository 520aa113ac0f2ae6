// The two 16-bit floats. They are classes, since compilers differ on _Float16 and __bf16.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// For what must see its caller's constants, or run inside a formula's loop.
#define SIM_INLINE __attribute__((always_inline, artificial)) inline

namespace sim {

// A card's compiler refuses these, unless it can fold them away. So do the calls below: each is an
// error only if it is still there after optimisation. Host code is free.
#if defined(SIM_KERNEL_CODE) && defined(__OPTIMIZE__)
[[gnu::error(
    "a card's compiler cannot convert a scalar bfloat16_t, nor compute with one: use "
    "AscendC::ToFloat and AscendC::ToBfloat16, and compute in float")]] void
scalar_bfloat16_cast();
[[gnu::error(
    "a card's compiler cannot compute with or compare two scalar halves: cast both to float")]] void
scalar_half_arithmetic();
#define SIM_REFUSE_UNLESS_CONSTANT(value, refusal) \
  if (!__builtin_constant_p(value)) refusal()
#else
#define SIM_REFUSE_UNLESS_CONSTANT(value, refusal)
#endif

template <typename To, typename From>
SIM_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

// Both formats round to nearest, ties to even, and overflow to infinity.
struct HalfFormat {
  static constexpr uint16_t encode(float value) {
    if (value != value) return 0x7fff;
    const uint16_t sign = __builtin_copysignf(1, value) < 0 ? 0x8000 : 0;
    float scaled = __builtin_fabsf(value);
    if (scaled >= 65520.0f) return sign | 0x7c00;
    // Arithmetic, not bit tricks, so that `constexpr half` works in C++17.
    scaled *= 0x1p24f;
    int exponent = 0;
    for (int step = 16; step > 0; step /= 2) {
      if (scaled >= 1024.0f * static_cast<float>(1 << step)) {
        scaled /= static_cast<float>(1 << step);
        exponent += step;
      }
    }
    const float rounded = (scaled + 0x1p23f) - 0x1p23f;
    return sign | ((exponent << 10) + static_cast<int>(rounded));
  }

  SIM_INLINE static float decode(uint16_t bits) {
    const uint32_t sign = (bits & 0x8000u) << 16, rest = (bits & 0x7fffu) << 13;
    if (rest >= 0x0f800000u) return bit_cast<float>(sign | rest | 0x7f800000u);
    return bit_cast<float>(sign | bit_cast<uint32_t>(bit_cast<float>(rest) * 0x1p112f));
  }
};

struct BfloatFormat {
  SIM_INLINE static uint16_t encode(float value) {
    const auto bits = bit_cast<uint32_t>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  SIM_INLINE static float decode(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <typename Format>
struct Float16 {
  static constexpr bool kIsBfloat = std::is_same_v<Format, BfloatFormat>;

  uint16_t bits;

  Float16() = default;
  Float16(const Float16&) = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  SIM_INLINE constexpr Float16(T value) : bits(Format::encode(static_cast<float>(value))) {
    if constexpr (kIsBfloat) {
      SIM_REFUSE_UNLESS_CONSTANT(value, scalar_bfloat16_cast);
    }
  }
  template <typename Other>
  SIM_INLINE explicit Float16(Float16<Other> value) : Float16(static_cast<float>(value)) {}
  SIM_INLINE operator float() const {
    if constexpr (kIsBfloat) {
      SIM_REFUSE_UNLESS_CONSTANT(bits, scalar_bfloat16_cast);
    }
    return Format::decode(bits);
  }

  // The template takes `pointer[i] = f()`, for which g++ would call no hook. The type stays
  // trivial.
  Float16& operator=(const Float16&) = default;
  template <typename = void>
  SIM_INLINE constexpr Float16& operator=(Float16&& other) {
    bits = other.bits;
    return *this;
  }

  constexpr Float16 operator-() const {
    Float16 negated = *this;
    negated.bits ^= 0x8000;
    return negated;
  }
  SIM_INLINE Float16& operator+=(float other) { return *this = *this + other; }
  SIM_INLINE Float16& operator-=(float other) { return *this = *this - other; }
  SIM_INLINE Float16& operator*=(float other) { return *this = *this * other; }
  SIM_INLINE Float16& operator/=(float other) { return *this = *this / other; }
};

template <typename Format>
SIM_INLINE float operand(Float16<Format> value) {
  if constexpr (!Float16<Format>::kIsBfloat) {
    SIM_REFUSE_UNLESS_CONSTANT(value.bits, scalar_half_arithmetic);
  }
  return value;
}

// Two operands of one format give that format. Any other mix goes through float.
#define SIM_OPERATOR(Result, symbol)                              \
  template <typename F>                                           \
  SIM_INLINE Result operator symbol(Float16<F> a, Float16<F> b) { \
    return operand(a) symbol operand(b);                          \
  }
#define SIM_ARITHMETIC(symbol)                                             \
  SIM_OPERATOR(Float16<F>, symbol)                                         \
  template <typename F>                                                    \
  SIM_INLINE Float16<F>& operator symbol##=(Float16<F>& a, Float16<F> b) { \
    return a = a symbol b;                                                 \
  }
SIM_ARITHMETIC(+)
SIM_ARITHMETIC(-)
SIM_ARITHMETIC(*)
SIM_ARITHMETIC(/)
SIM_OPERATOR(bool, ==)
SIM_OPERATOR(bool, !=)
SIM_OPERATOR(bool, <)
SIM_OPERATOR(bool, <=)
SIM_OPERATOR(bool, >)
SIM_OPERATOR(bool, >=)
#undef SIM_ARITHMETIC
#undef SIM_OPERATOR
#undef SIM_REFUSE_UNLESS_CONSTANT

// For the simulator's own headers, which may convert what a kernel may not.
template <typename Format>
float as_float(Float16<Format> value) {
  return Format::decode(value.bits);
}

}  // namespace sim

using half = sim::Float16<sim::HalfFormat>;
using bfloat16_t = sim::Float16<sim::BfloatFormat>;
using float32_t = float;

namespace sim {

// Whole arrays, with the processor's own instructions where it has them.
void widen(float* to, const half* from, size_t count);
void widen(float* to, const bfloat16_t* from, size_t count);
void narrow(half* to, const float* from, size_t count);
void narrow(bfloat16_t* to, const float* from, size_t count);

}  // namespace sim
