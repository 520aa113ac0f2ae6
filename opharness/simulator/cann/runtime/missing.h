// Defines the CANN functions that the simulator lacks. The toolkit's build does so for each one
// that torch_npu links against or ACL's headers declare. The runtime's own definitions override
// these.
#pragma once

#include "status.h"

namespace sim {

using Stub = int (*)();

// False while the loader is still binding the program's symbols.
__attribute__((visibility("hidden"))) extern bool has_started;
bool is_asked_by_torch_npu();

}  // namespace sim

// A stub ignores its arguments, which the C calling conventions of x86_64 and aarch64 allow.
// `refuse` is `lack` for a function that returns a status, and `throw_lack` for any other.
#define LINKED(name, refuse)                                \
  extern "C" __attribute__((weak)) int name() {             \
    return sim::refuse(#name, __builtin_return_address(0)); \
  }

// torch_npu looks for many functions with dlsym, and does without those that it does not find. So
// these are indirect functions, which everyone else finds.
#define DECLARED(name, refuse)                                                           \
  static int stub_##name() { return sim::refuse(#name, __builtin_return_address(0)); }   \
  extern "C" __attribute__((visibility("hidden"),                                        \
                            no_sanitize("address", "thread"))) sim::Stub find_##name() { \
    return sim::has_started && sim::is_asked_by_torch_npu() ? nullptr : stub_##name;     \
  }                                                                                      \
  asm(".weak " #name "\n.type " #name ", %gnu_indirect_function\n.set " #name ", find_" #name);
