// Lets opharness choose a launch's blockDim without a change to the op's schema:
//
//   uint32_t blockDim = opharness::block_dim(8);
//
// Call it on the thread that called the op, not inside a queued task. Outside opharness it returns
// its argument. The file stands alone, so copy it into your project.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace opharness {
namespace detail {

struct BlockDimSlot {
  uint32_t forced;  // 0: keep the op's own choice
  uint32_t reads;   // tells the harness that the op asked
};

// The harness publishes "pid:address". The pid keeps a child process off its parent's address.
inline volatile BlockDimSlot* find_block_dim_slot() {
  const char* text = std::getenv("OPHARNESS_BLOCK_DIM_SLOT");
  long pid = 0;
  void* address = nullptr;
  if (text == nullptr || std::sscanf(text, "%ld:%p", &pid, &address) != 2 || pid != getpid()) {
    return nullptr;
  }
  return static_cast<volatile BlockDimSlot*>(address);
}

}  // namespace detail

inline uint32_t block_dim(uint32_t preferred) {
  static volatile detail::BlockDimSlot* const slot = detail::find_block_dim_slot();
  if (slot == nullptr || slot->forced == 0) return preferred;
  slot->reads = slot->reads + 1;
  return slot->forced;
}

}  // namespace opharness
