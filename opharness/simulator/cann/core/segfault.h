// Turns a kernel's segfault into a finding at its source line.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/instruction.h"

namespace sim {

struct Segfault {
  uintptr_t address;
  Site site;  // `file` is null if no line is known
};

// From now on, a segfault on this thread calls `leave`, which returns only if no kernel is running.
void catch_segfaults(void (*leave)());

// What made this thread call `leave`, if anything did since the last call. Its line is
// the innermost in the library that holds `kernel_code`.
std::optional<Segfault> take_segfault(const void* kernel_code);

}  // namespace sim
