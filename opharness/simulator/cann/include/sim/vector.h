// What the vector API's headers ask of the core: which elements, laid out how, and what formula.
#pragma once

#include "ascendc/tensor.h"

namespace sim {

enum class Kind : uint8_t { kSigned, kUnsigned, kFloat, kBfloat };

struct Type {
  Kind kind;
  uint32_t bits;

  constexpr bool real() const { return kind == Kind::kFloat || kind == Kind::kBfloat; }
  // For moving elements untouched, NaN payloads included.
  constexpr Type raw() const { return {Kind::kUnsigned, bits}; }
};

template <typename T>
constexpr Type type_of() {
  const Kind kind = is_one_of<T, half, float>  ? Kind::kFloat
                    : is_one_of<T, bfloat16_t> ? Kind::kBfloat
                    : std::is_unsigned_v<T>    ? Kind::kUnsigned
                                               : Kind::kSigned;
  return {kind, bits_of<T>()};
}

// A tensor as one instruction walks it. Strides count 32-byte blocks.
struct Operand {
  static constexpr uint32_t kPacked = ~0u;  // each repeat starts where the last one ended

  template <typename T>
  Operand(const AscendC::LocalTensor<T>& local, uint32_t blocks = 1, uint32_t repeats = kPacked)
      : tensor(local), type(type_of<T>()), block_stride(blocks), repeat_stride(repeats) {}

  Operand raw() const {
    Operand same = *this;
    same.type = type.raw();
    return same;
  }

  Local tensor;
  Type type;
  uint32_t block_stride, repeat_stride;
};

// Either form of a mask argument: a number of leading elements, or two words with a bit for each.
struct Mask {
  template <typename N, typename = std::enable_if_t<std::is_convertible_v<N, uint64_t>>>
  Mask(N length) : low(length) {}
  Mask(const uint64_t* words) : bits(words) {}

  uint64_t low = 0;
  const uint64_t* bits = nullptr;
};

// The elements that take part. `set` is the API's isSetMask: if false, the mask register decides.
struct Lanes {
  static Lanes first(uint32_t count, bool set = true) { return {count, 1, set, true}; }
  // For an instruction that neither reads nor sets the mask register.
  static Lanes unmasked(uint32_t count) { return {count, 1, true, true, true}; }

  Mask mask;
  uint32_t repeats;
  bool set = true;
  bool counted = false;
  bool aside = false;
};

// Elements unpacked for arithmetic: every float format as float, and every integer as int64_t.
struct Values {
  static constexpr size_t kMost = 512;
  static constexpr size_t kGroup = 16;  // formulas run in whole groups, which compilers vectorise

  template <typename T>
  SIM_INLINE auto* as() {
    if constexpr (type_of<T>().real()) {
      return real;
    } else {
      return whole;
    }
  }

  alignas(64) float real[kMost];
  alignas(64) int64_t whole[kMost];
  alignas(64) uint8_t taint[kMost];
};

// A second source that is the same in every lane. A double holds any 32-bit integer.
struct Second {
  Second(const Operand& source, double value = 0) : tensor(&source), scalar(value) {}
  Second(double value = 0) : scalar(value) {}

  const Operand* tensor = nullptr;
  double scalar = 0;
};

struct Formula {
  enum Trait {
    kPlain,
    kReadsDst,
    kScalarAsD,    // `d` is the scalar, beside two tensors
    kZeroAbsorbs,  // an integer 0 makes the result defined, whatever the other source holds
  };

  const char* name;
  double cycles;  // for one repeat
  Trait trait;
  void (*apply)(Values& dst, Values& a, Values& b, size_t count);
};

template <typename V, typename F>
SIM_INLINE void apply(V* __restrict dst, const V* __restrict a, const V* __restrict b, size_t count,
                      F f) {
  for (size_t group = 0; group < count; group += Values::kGroup) {
    for (size_t i = 0; i < Values::kGroup; ++i) {
      dst[group + i] = f(dst[group + i], a[group + i], b[group + i]);
    }
  }
}

void map(const Formula& formula, const Operand& dst, const Operand& a, Second b, Lanes lanes,
         Site site);

// Stands for any argument of a call that is only there to be refused.
struct Anything {
  template <typename... Parts>
  Anything(const Parts&...) {}
};

template <typename S, typename T>
constexpr bool is_other_scalar =
    !std::is_same_v<S, T> &&
    (std::is_arithmetic_v<S> || std::is_enum_v<S> || is_one_of<S, half, bfloat16_t>);

// A scalar as an element of its raw() type.
template <typename T>
double raw_bits(T value) {
  return bit_cast<std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>(value);
}

// Both give NaN if either is NaN.
template <typename V>
SIM_INLINE V larger(V a, V b) {
  return a > b || a != a ? a : b;
}
template <typename V>
SIM_INLINE V smaller(V a, V b) {
  return a < b || a != a ? a : b;
}

}  // namespace sim

// The formula is an expression in the sources `a` and `b`, and in `d`, what dst held. Its loop is
// free of the hooks for raw pointers; a function that it calls should be SIM_INLINE.
#define SIM_FORMULA(T, name, cycles, trait, expression)                               \
  sim::Formula {                                                                      \
    #name, cycles, sim::Formula::trait,                                               \
        [](sim::Values& out, sim::Values& first, sim::Values& second, size_t size)    \
            __attribute__((no_sanitize("thread"))) {                                  \
              sim::apply(out.as<T>(), first.as<T>(), second.as<T>(), size,            \
                         []([[maybe_unused]] auto d, auto a, [[maybe_unused]] auto b) \
                             __attribute__((always_inline)) { return expression; });  \
            }                                                                         \
  }

// CANN deduces T from the scalar too, so one of another type matches nothing. This overload says
// why. It follows the given parameters, and drops out when the call names T, as `Muls<half>` does.
#define SIM_REFUSES_OTHER_SCALARS(name, ...)                                                   \
  template <int&..., typename T, typename S,                                                   \
            std::enable_if_t<sim::is_other_scalar<S, T>, int> = 0>                             \
  void name(__VA_ARGS__, const S&, sim::Anything, sim::Anything = {}, sim::Anything = {},      \
            sim::Anything = {}, sim::Anything = {}) {                                          \
    static_assert(                                                                             \
        !sim::is_other_scalar<S, T>,                                                           \
        "the scalar of " #name                                                                 \
        " must have its tensor's type T: write static_cast<T>(value), or 2.0f for a float 2"); \
  }

#define SIM_TAKES(name, T, ...) SIM_TAKES_EXPANDED(name, T, __VA_ARGS__)
#define SIM_TAKES_EXPANDED(name, T, ...) \
  static_assert(sim::is_one_of<T, __VA_ARGS__>, "on Atlas A2, " #name " takes only " #__VA_ARGS__)
#define SIM_FLOATS half, float
#define SIM_NUMBERS half, float, int16_t, int32_t
#define SIM_WORDS half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t
#define SIM_SITE sim::Site site = sim::Site::here()
