// The bytes of temporary buffer that CANN asks for on Atlas A2. The host's Get*TmpSize functions
// return them, and the core holds a kernel to them. `size` is always that of one element.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/math_functions.h"

namespace sim::library {

// With `most`, an API takes all its data in one pass.
struct TmpSize {
  uint64_t least = 0;
  uint64_t most = least;
};

constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// Room for some copies of the source, which is never taken for smaller than `floor` bytes.
struct Copies {
  uint32_t factor, floor = 256, extra = 0;

  constexpr TmpSize of(uint64_t bytes) const {
    return {factor * floor + extra, factor * std::max<uint64_t>(bytes, floor) + extra};
  }
};

constexpr Copies copies_for(Function function, uint32_t size, bool reuse) {
#define SIM_FACTORS(name, cycles, of_half, of_float, reusing, ...) {of_half, of_float, reusing},
  constexpr uint32_t kFactors[][3] = {SIM_MATH_FUNCTIONS(SIM_FACTORS)};
#undef SIM_FACTORS
  const uint32_t factor = kFactors[static_cast<int>(function)][size != 4 ? 0 : 1 + reuse];
  switch (function) {
    case Function::Gelu:
    case Function::FasterGelu:
    case Function::FasterGeluV2:
    case Function::Exp:
    case Function::Log2:
      return {factor, 64 * size};
    case Function::Power:
    case Function::PowerOfScalar:
    case Function::PowerToScalar:
      return {factor, 64 * size, 256};
    case Function::ReGlu:
      return {factor, 256, size == 4 ? 256u : 0};
    default:
      return {factor};
  }
}

constexpr TmpSize math_tmp(Function function, uint64_t count, uint32_t size, bool reuse) {
  if (function == Function::ClampMax || function == Function::ClampMin) {
    return Copies{1, 256 / size}.of(count);
  }
  return copies_for(function, size, reuse).of(count * size);
}

constexpr TmpSize quant_tmp(uint64_t count) {
  return {512, round_up(std::max<uint64_t>(2 * count, 512), 32)};
}

constexpr TmpSize dequant_tmp(uint64_t rows, uint64_t width) {
  return {4 * (72 + 2 * width), 4 * (72 + (rows + 1) * width)};
}

// Only results of bfloat16 need any.
constexpr TmpSize antiquant_tmp(uint64_t rows, uint64_t count, uint64_t scales, bool transposed) {
  if (scales == 1) return {1024, 4 * count};
  return {transposed ? 320 * scales : 8 * scales + 256 * rows};
}

constexpr TmpSize sum_tmp(uint64_t width, uint32_t size) {
  return {round_up(round_up(width * size, 256) / 256 * size, 32)};
}

constexpr TmpSize mean_tmp(uint64_t width, uint32_t size, uint32_t sum_size) {
  const uint64_t widened = sum_size > size ? round_up(width, 16) * 4 : 0;
  return {round_up(round_up(width * sum_size, 256) / 256, 32) + widened};
}

constexpr TmpSize cumsum_tmp(uint64_t rows, uint64_t width, uint32_t size, bool along_rows) {
  if (!along_rows) return {size == 2 ? 4 * rows * width : 0};
  const uint64_t row = width * (size == 2 ? 6 : 8);
  return {16 * row, round_up(rows, 16) * row};
}

constexpr TmpSize reduce_tmp(Reducer how, uint64_t rows, uint64_t width, uint32_t size,
                             bool along_rows, bool reuse) {
  const auto fold = [rows](uint64_t count) {  // the power of two that the rest is folded onto
    const uint64_t power = uint64_t{1} << (63 - __builtin_clzll(count | 1));
    return power == count && rows > 1 ? power / 2 : power;
  };
  if (!along_rows) return {reuse ? 0 : fold(rows) * round_up(width * size, 32)};
  if (size == 1) return {2 * round_up(width, 32) + 32 * rows};
  if (how == Reducer::Prod) {
    return {reuse ? 256 : 4 * std::max<uint64_t>(fold(width), 8) + 32 * rows + 256};
  }
  if (reuse) return {};
  if (how == Reducer::Sum || how == Reducer::Mean) return {width > 64 ? 4 * rows * fold(width) : 0};
  return {width * size <= 32 ? 0 : rows * (width * size < 256 ? 32 : 256)};
}

constexpr TmpSize top_k_tmp(uint64_t rows, uint64_t width, bool small, bool indexed, bool largest) {
  if (!small) return {width * (indexed ? 16 : 20)};
  return {rows * width * (8 + 4 * !largest + 4 * !indexed) + 64};
}

constexpr TmpSize normalize_tmp(uint64_t rows, uint64_t pitch, uint32_t weight_size) {
  return {std::max(round_up(4 * rows, 32), pitch * (weight_size == 4 ? 8 : 16)),
          8 * pitch * (1 + round_up(rows, 8))};
}

constexpr TmpSize welford_update_tmp(uint64_t count, uint32_t size, bool reuse) {
  return Copies{size == 2 ? 3u : reuse ? 1u : 2u}.of(round_up(4 * count, 256));
}

constexpr TmpSize welford_finalize_tmp(uint64_t count) { return Copies{2, 256, 512}.of(4 * count); }

constexpr TmpSize broadcast_tmp(uint64_t count, uint64_t rows, uint64_t width, uint32_t size,
                                bool along_rows) {
  const uint64_t as_half = size == 1 ? 2 * (round_up(count, 16) + round_up(rows * width, 16)) : 0;
  if (count == 1 || count == rows * width) return {size == 1 ? as_half + 32 : 0};
  if (!along_rows) return {as_half + 32};
  const uint64_t wide = std::max(size, 2u);
  const uint64_t row = width * wide % 32 == 0 ? 0 : round_up(width * wide, 32);
  return {as_half + 32 / wide * (32 + row), as_half + 32 * round_up(rows, 8) + rows * row};
}

constexpr TmpSize select_tmp(uint64_t count, uint64_t mask_copy) {
  const auto bytes = [mask_copy](uint64_t at_once) {
    return std::max<uint64_t>(1024, 2 * round_up(at_once, 32) + 512) + round_up(mask_copy, 32);
  };
  return {bytes(std::min<uint64_t>(count, 4096)), bytes(count)};
}

constexpr TmpSize dropout_tmp(uint64_t count) { return Copies{2}.of(4 * count); }

}  // namespace sim::library
