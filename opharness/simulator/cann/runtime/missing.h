// Defines a CANN function that the simulator lacks. The toolkit's build does so for each one that
// the installed torch_npu links against, and the runtime's own definitions override these.
#pragma once

#include "status.h"

// It ignores its arguments, which the C calling conventions of x86_64 and aarch64 allow.
#define UNSUPPORTED(name)                                            \
  extern "C" __attribute__((weak)) int name() {                      \
    return sim::fail(sim::kNotSimulated, #name " is not simulated"); \
  }
