// The local buffers other than the unified one: L1, L0A, L0B, L0C and the bias table.
#pragma once

#include "ascendc/buffers.h"
#include "local_memory.h"

namespace sim {

class CubeBuffers {
 public:
  // Checks the access, and records it.
  Bytes access(const Instruction& op, Access access, const Local& tensor, size_t offset,
               size_t bytes);

 private:
  struct Use {
    pipe_t pipe = PIPE_S;
    int32_t tick = 0;
  };
  // Empty until a block first uses it.
  struct Buffer {
    std::vector<uint8_t> data, taint;
    std::vector<std::array<Use, 2>> uses;  // by 32-byte block and Access: the latest
  };

  std::array<Buffer, kBufferCount> buffers_;
};

}  // namespace sim
