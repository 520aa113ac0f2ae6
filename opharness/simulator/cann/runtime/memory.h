// Device memory and pinned host memory. Both are ordinary memory of this process.
#pragma once

#include <cstddef>

namespace sim {

bool is_pinned(const void* address);

// Whether the bytes lie within one allocation, of either kind.
bool is_allocated(const void* address, size_t bytes);

}  // namespace sim
