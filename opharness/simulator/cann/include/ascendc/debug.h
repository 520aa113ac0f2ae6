// Printing from a kernel, and stopping it.
#pragma once

#include <cstdio>

#include "ascendc/sync.h"

namespace sim {

[[noreturn]] void trap(const char* reason, Site site);

template <typename T>
auto printable(T value) {
  if constexpr (is_one_of<T, half, bfloat16_t>) {
    return static_cast<double>(as_float(value));
  } else {
    return value;
  }
}

}  // namespace sim

namespace AscendC {

template <typename... Args>
void printf(const char* format, Args... args) {
  ::printf(format, sim::printable(args)..., 0);
  ::fflush(stdout);
}

template <typename... Args>
void PRINTF(const char* format, Args... args) {
  AscendC::printf(format, args...);
}

template <typename Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count,
                sim::Site site = sim::Site::here()) {
  sim::pipe_barrier(PIPE_ALL);
  ::printf("DumpTensor: desc=%u\n[", label);
  for (uint32_t i = 0; i < count; ++i) {
    ::printf("%s%g", i == 0 ? "" : ", ",
             static_cast<double>(sim::printable(tensor.GetValue(i, site))));
  }
  AscendC::printf("]\n");
}

[[noreturn]] inline void Trap(sim::Site site = sim::Site::here()) { sim::trap("Trap()", site); }

}  // namespace AscendC

#define ascendc_assert(condition, ...) \
  ((condition) ? void() : ::sim::trap("the assertion `" #condition "`", ::sim::Site::here()))
#ifndef assert
#define assert(...) ascendc_assert(__VA_ARGS__, )
#endif

// A card's build leaves these out.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
