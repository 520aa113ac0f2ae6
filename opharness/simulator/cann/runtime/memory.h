// Device memory and pinned host memory. Both are ordinary memory of this process.
#pragma once

namespace sim {

bool is_pinned(const void* address);

}  // namespace sim
