// The two 16-bit floats. They are classes, since compilers differ on _Float16 and __bf16.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace sim {

template <typename To, typename From>
inline To bit_cast(const From& from) {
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

  static float decode(uint16_t bits) {
    const uint32_t sign = (bits & 0x8000u) << 16, rest = (bits & 0x7fffu) << 13;
    if (rest >= 0x0f800000u) return bit_cast<float>(sign | rest | 0x7f800000u);
    return bit_cast<float>(sign | bit_cast<uint32_t>(bit_cast<float>(rest) * 0x1p112f));
  }
};

struct BfloatFormat {
  static uint16_t encode(float value) {
    const auto bits = bit_cast<uint32_t>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  static float decode(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <typename Format>
struct Float16 {
  uint16_t bits;

  Float16() = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  constexpr Float16(T value) : bits(Format::encode(static_cast<float>(value))) {}
  template <typename Other>
  explicit Float16(Float16<Other> value) : Float16(static_cast<float>(value)) {}
  operator float() const { return Format::decode(bits); }

  constexpr Float16 operator-() const {
    Float16 negated = *this;
    negated.bits ^= 0x8000;
    return negated;
  }
  Float16& operator+=(float other) { return *this = *this + other; }
  Float16& operator-=(float other) { return *this = *this - other; }
  Float16& operator*=(float other) { return *this = *this * other; }
  Float16& operator/=(float other) { return *this = *this / other; }
};

// Two operands of one format give that format. Any other mix goes through float.
template <typename F>
Float16<F> operator+(Float16<F> a, Float16<F> b) {
  return a += b;
}
template <typename F>
Float16<F> operator-(Float16<F> a, Float16<F> b) {
  return a -= b;
}
template <typename F>
Float16<F> operator*(Float16<F> a, Float16<F> b) {
  return a *= b;
}
template <typename F>
Float16<F> operator/(Float16<F> a, Float16<F> b) {
  return a /= b;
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
