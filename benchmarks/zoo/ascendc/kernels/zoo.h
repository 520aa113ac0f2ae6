// The mistakes that the zoo's ops can make. Each op makes one, and its twin makes NO_FAULT.
#pragma once

#include <cstdint>

enum Fault : uint32_t {
  NO_FAULT,
  // In kernels
  DROPPED_TAIL,
  WRONG_SPLIT,
  COUNT_IN_16_BITS,
  PIPE_RACE,
  ROW_PITCH,
  UB_OVERFLOW,
  STALE_TAIL,
  HALF_ACCUMULATOR,
  SHARED_CACHE_LINE,
  PADDING_INDEX,
  // In host code
  BARRIER_ABOVE_CORES,
  OVERTAKES_QUEUE,
  WORKSPACE_FREED,
  CURRENT_DEVICE,
  EMPTY_INPUT,
  TILING_CACHE_KEY,
  STRIDES_IGNORED,
  OFFSET_IGNORED,
  ONE_TILING_BUFFER,
  META_TAKES_SIZES,
};

constexpr uint32_t TILE = 2048;  // elements
