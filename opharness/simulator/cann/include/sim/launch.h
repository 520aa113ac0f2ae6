// A kernel, as the simulator runs it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sim/print_value.h"

namespace sim {

struct Parameter {
  const char* name;
  size_t offset;  // within the packed arguments
  size_t bytes;
  bool is_pointer;
  Print print;
};

using Entry = void (*)(const void* arguments);

struct KernelInfo {
  const char* name;
  const char* file;
  int line;
  Entry cube;    // null if a block has no cube core
  Entry vector;  // null if it has no vector core
  int vectors_per_block;
  const Parameter* parameters;  // ends with a null name
  const char* workspace;        // the parameter that HAVE_WORKSPACE picks, or null
  bool auto_sync = true;        // false under --cce-auto-sync=off
};

// Says where the host has a struct that this thread's next launch takes by value.
void note_struct_argument(size_t index, const void* address);

// Copies the arguments, queues the kernel, and returns an ACL code.
uint32_t launch_kernel(const KernelInfo& kernel, uint32_t block_dim, void* stream,
                       const void* arguments, size_t bytes);

}  // namespace sim
