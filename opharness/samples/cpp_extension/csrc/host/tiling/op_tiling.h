// How each op's work is shared among the chip's cores. Nothing here knows of torch.
#pragma once

#include <cstdint>
#include <vector>

namespace op_extension {

struct MatmulShape {
  int32_t m, n, k;
};

uint32_t AddBlockDim(uint64_t bytes);

// A block of a mixed kernel is one cube core with its vector cores.
uint32_t MatmulBlockDim(MatmulShape shape);
uint32_t MaxMatmulBlockDim();
int64_t MatmulWorkspaceBytes();

// The bytes of a TCubeTiling. Throws if CANN finds none.
std::vector<uint8_t> MatmulTiling(MatmulShape shape, uint32_t blockDim);

}  // namespace op_extension
