// What a generated aclrtlaunch_NAME function hands to the simulator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Kernels are compiled with -fwhole-program, which hides all else. Two files may then each have a
// `class KernelAdd`, as they may for a card, and one file may be compiled for both kinds of core.
#define SIM_EXPORT __attribute__((externally_visible, visibility("default")))

namespace sim {

struct PointerParameter {
  const char* name;
  size_t offset;  // within the packed arguments
};

using Entry = void (*)(const void* arguments);

struct KernelInfo {
  const char* name;
  const char* file;
  int line;
  Entry cube;    // null if a block has no cube core
  Entry vector;  // null if it has no vector core
  int vectors_per_block;
  const PointerParameter* pointers;  // ends with a null name
  const char* workspace;             // the parameter that HAVE_WORKSPACE picks, or null
  bool auto_sync = true;             // false under --cce-auto-sync=off
};

// Copies the arguments, queues the kernel, and returns an ACL code.
uint32_t launch_kernel(const KernelInfo& kernel, uint32_t block_dim, void* stream,
                       const void* arguments, size_t bytes);

// The type of a kernel's parameter, so that generated code need not know how to spell it.
template <size_t index, typename Function>
struct Parameter;
template <size_t index, typename First, typename... Rest>
struct Parameter<index, void(First, Rest...)> : Parameter<index - 1, void(Rest...)> {};
template <typename First, typename... Rest>
struct Parameter<0, void(First, Rest...)> {
  using type = std::decay_t<First>;
};

}  // namespace sim
