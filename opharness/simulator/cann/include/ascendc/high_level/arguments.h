// What the headers of the high-level APIs share. Each API is a thin template over core/high_level/.
#pragma once

#include "kernel_tiling/high_level_tiling.h"
#include "sim/vector.h"

namespace sim::library {

// A LocalTensor of any type, or none.
struct Tensor : Local, Shaped {
  Tensor() = default;
  template <typename T>
  Tensor(const AscendC::LocalTensor<T>& local) : Local(local), Shaped(local), type(type_of<T>()) {}

  explicit operator bool() const { return type.bits != 0; }
  uint32_t element() const { return type.bits / 8; }
  uint32_t count() const { return uint64_t{size} * 8 / type.bits; }

  Type type{Kind::kFloat, 0};
};

// Where a call is, and its temporary buffer. With none, it takes what InitBuffer has left.
struct Caller {
  const char* name;
  Site site;
  const Local* tmp = nullptr;
};

// The count of a call that may leave it out, and so mean the whole source.
struct Extent {
  Extent() = default;
  template <typename N, typename = std::enable_if_t<std::is_convertible_v<N, uint32_t>>>
  Extent(N elements) : count(elements), given(true) {}

  uint32_t of(const Tensor& src) const { return given ? count : src.count(); }

  uint32_t count = 0;
  bool given = false;
};

}  // namespace sim::library

#define SIM_LIST(...) __VA_ARGS__
#define SIM_OF(T) const LocalTensor<T>&

// An API whose template parameters are `head`, with a temporary buffer between the parameters
// `before` and `after`. The body passes `caller` on.
#define SIM_GIVEN_TMP(name, head, before, after, ...)                         \
  template <SIM_LIST head>                                                    \
  void name(SIM_LIST before, SIM_OF(uint8_t) tmp, SIM_LIST after, SIM_SITE) { \
    const sim::library::Caller caller{#name, site, &tmp};                     \
    __VA_ARGS__;                                                              \
  }
#define SIM_NO_TMP(name, head, before, after, ...)       \
  template <SIM_LIST head>                               \
  void name(SIM_LIST before, SIM_LIST after, SIM_SITE) { \
    const sim::library::Caller caller{#name, site};      \
    __VA_ARGS__;                                         \
  }
// Both forms.
#define SIM_API(...) SIM_GIVEN_TMP(__VA_ARGS__) SIM_NO_TMP(__VA_ARGS__)
