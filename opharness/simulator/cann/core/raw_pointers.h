// Loads and stores through raw __gm__ and __ubuf__ pointers. Kernels are compiled with
// -fsanitize=thread, only for the call that it puts before each access; the hooks are ours.
#pragma once

#include <utility>
#include <vector>

#include "sim/instruction.h"

namespace sim {

// A real sanitizer, from OPHARNESS_SIM_CXXFLAGS, takes the place of the hooks.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSeesRawPointers = false;
#else
constexpr bool kSeesRawPointers = true;
#endif

// A hook runs before its store, so what needs the value waits for the core's next step.
struct PendingStore {
  uint8_t* address = nullptr;
  size_t bytes = 0;
  Site site{};
  bool is_local = false;
  bool is_fresh = false;  // a struct's copy calls both its hooks before it stores
};

struct RawPointers {
  std::vector<Local> exposed;  // the buffers whose addresses the kernel has taken
  bool paused = false;         // while code from the kernel's file runs on our behalf
  std::vector<std::pair<const void*, Local>> arrays;  // the C API's, by their declarations
  PendingStore pending;
  std::vector<uint8_t> overwritten;  // what lay under a pending store to global memory
};

// Host memory that a kernel may use: its arguments, its constants and its variables.
using HostRanges = std::vector<std::pair<uintptr_t, size_t>>;

void finish_raw_store(Core& core);

}  // namespace sim
