#include "ascendc/high_level/layout.h"

#include <cstring>

#include "call.h"

namespace sim::library {
namespace {

using AscendC::TransposeType;

constexpr size_t kNowhere = ~size_t{0};

// Gives element i of the result the source's element origin(i), or leaves it if that is kNowhere.
template <typename Origin>
void move(Call& call, const Tensor& dst, size_t count, const Tensor& src, size_t src_count,
          Origin origin) {
  const size_t size = src.element();
  const Bytes from = call.read(src, 0, src_count), to = call.write(dst, 0, count);
  const std::vector<uint8_t> data(from.data, from.data + src_count * size);
  const std::vector<uint8_t> taint(from.taint, from.taint + src_count * size);
  for (size_t i = 0; i < count; ++i) {
    const size_t at = origin(i);
    for (size_t byte = 0; byte < size && at != kNowhere; ++byte) {
      to.data[i * size + byte] = data[at * size + byte];
      to.taint[i * size + byte] = taint[at * size + byte];
    }
  }
}

void transpose_matrices(Call& call, const Tensor& dst, const Tensor& src, size_t matrices,
                        size_t rows, size_t width) {
  const size_t each = rows * width;
  move(call, dst, matrices * each, src, matrices * each,
       [=](size_t i) { return i / each * each + i % rows * width + i % each / rows; });
}

}  // namespace

void broadcast(const Caller& caller, const Tensor& dst, const Tensor& src, const uint32_t* to,
               const uint32_t* from, int dims, int axis) {
  const size_t rows = dims == 2 ? to[0] : 1, width = to[dims - 1];
  const size_t count = dims == 2 ? size_t{from[0]} * from[1] : from[0];
  Call call(caller, count == rows * width ? kWorks : kBreaks);
  if (rows * width == 0) return;
  const bool plain = count == 1 || count == rows * width;
  if (!plain &&
      (!call.require(dims == 2 && from[axis] == 1 && from[1 - axis] == to[1 - axis],
                     "a source that is 1 along `axis`, and like the result along the other") ||
       (axis == 0 && !call.require_rows(src, width, width)))) {
    return;
  }
  move(call, dst, rows * width, src, count,
       [&](size_t i) { return plain || axis == 0 ? i % count : i / width; });
  call.finish(broadcast_tmp(count, rows, width, src.element(), axis == 1),
              rows * width * src.element(), 1);
}

void pad(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::PadParams p,
         const PadTiling& t) {
  const size_t rows = t.srcHeight, width = t.srcWidth, size = src.element();
  const bool aligned = width * size % 32 == 0;  // then the padding replaces the ends of the rows
  Call call(caller, aligned ? kAllowed : kBreaks);
  const size_t pitch = round_up(width, 32 / size), left = p.leftPad;
  const size_t kept = aligned ? t.srcOriWidth : width;
  if (!call.require_tiling(rows * width > 0 && (aligned || t.tmpBuffer1BlockNum > 0)) ||
      !call.require(left + kept + p.rightPad <= pitch && (!aligned || left == 0),
                    "padding that ends within the row's last block, and on the right if the rows "
                    "are aligned")) {
    return;
  }
  move(call, dst, rows * pitch, src, rows * width, [=](size_t i) {
    const size_t column = i % pitch - left;
    return column < width ? i / pitch * width + column : kNowhere;
  });
  const uint32_t bits = !dst.type.real() ? p.padValue
                        : size == 2      ? half(p.padValue).bits
                                         : bit_cast<uint32_t>(static_cast<float>(p.padValue));
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < left + p.rightPad; ++i) {
      const Bytes element = call.write(dst, row * pitch + (i < left ? i : kept + i), 1);
      std::memcpy(element.data, &bits, size);
      std::memset(element.taint, 0, size);
    }
  }
  call.finish({aligned ? 0 : uint64_t{1024} * t.tmpBuffer1BlockNum}, rows * pitch * size,
              aligned ? 1 : 32);
}

void unpad(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::UnPadParams p,
           const UnPadTiling& t) {
  Call call(caller, kAllowed);
  const size_t rows = t.srcHeight, pitch = t.srcWidth, width = pitch - p.rightPad;
  if (!call.require_tiling(rows > 0) || !call.require_rows(src, pitch, width)) return;
  move(call, dst, rows * width, src, rows * pitch,
       [=](size_t i) { return i / width * pitch + i % width; });
  call.finish({}, rows * pitch * src.element(), 1);
}

void transpose(const Caller& caller, const Tensor& dst, const Tensor& src,
               const AscendC::TransposeParamsExt& p) {
  const bool square = p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16;
  const bool to_last = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  Call call(caller, square ? kAllowed : kBreaks);
  const size_t size = src.element(), pixels = size_t{p.hSize} * p.wSize, channels = p.cSize;
  if (square) {
    if (call.require(size == 2, "16-bit elements")) transpose_matrices(call, dst, src, 1, 16, 16);
    return call.finish_instruction(2);
  }
  if (!call.require(to_last || p.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW,
                    "a transposeType of ND2ND_B16, NCHW2NHWC or NHWC2NCHW") ||
      !call.require_rows(src, pixels, pixels)) {
    return;
  }
  transpose_matrices(call, dst, src, p.nSize, to_last ? channels : pixels,
                     to_last ? pixels : channels);
  const uint64_t tiles = channels == 1 ? 0 : to_last ? channels + 2 : 2 * channels + 1;
  call.finish({tiles * (size == 1 ? 1024 : 512)}, p.nSize * channels * pixels * size, 4);
}

void transpose(const Caller& caller, const Tensor& dst, const Tensor& src, TransposeType type,
               const ConfusionTransposeTiling& t) {
  Call call(caller, kBreaks);
  const size_t size = src.element();
  if (!call.require_tiling(t.param1 > 0 && t.param2 > 0)) return;
  if (type == TransposeType::TRANSPOSE_ND2ND_ONLY) {
    if (!call.require(t.param1 % 16 == 0 && t.param2 % 16 == 0, "sides that are multiples of 16"))
      return;
    transpose_matrices(call, dst, src, 1, t.param1, t.param2);
    return call.finish({}, size * t.param1 * t.param2, 2);
  }
  // From [batch, head, depth / 16, token, 16] to [batch, token, head, depth], which in NZ is
  // [batch, token, depth / 16, head, 16].
  const bool to_nz = type == TransposeType::TRANSPOSE_NZ2NZ_0213;
  const size_t heads = t.param2, depth = t.param3, tokens = t.param4;
  const size_t count = t.param1 * heads * depth * tokens;
  if (!call.require(to_nz || type == TransposeType::TRANSPOSE_NZ2ND_0213,
                    "a type that has a tiling") ||
      !call.require_tiling(count > 0 && t.param6 > 0)) {
    return;
  }
  move(call, dst, count, src, count, [=](size_t i) {
    const size_t token = i / (heads * depth), run = i % (heads * depth) / 16, runs = depth / 16;
    const size_t head = to_nz ? run % heads : run / runs, part = to_nz ? run / heads : run % runs;
    return (((token / tokens * heads + head) * runs + part) * tokens + token % tokens) * 16 +
           i % 16;
  });
  call.finish({size * std::min<size_t>(t.param6, 16 * tokens)}, count * size, 4);
}

Blocks::Blocks(const uint64_t* addresses) {
  std::transform(addresses, addresses + 16, at, local_at);
}

Blocks::Blocks(const Local& addresses, Site site) {
  const Bytes list = Instruction("TransDataTo5HD", PIPE_S, site).read(addresses, 0, 16 * 8);
  *this = Blocks(list.as<uint64_t>());
}

void transpose_blocks(const Blocks& dst, const Blocks& src, uint32_t size,
                      const AscendC::TransDataTo5HDParams& p, Site site) {
  Instruction op("TransDataTo5HD", PIPE_V, site);
  // Of bytes, it takes half of each block.
  const size_t bytes = size == 1 ? 16 : 32, columns = bytes / size;
  const size_t src_half = size == 1 && p.srcHighHalf ? 16 : 0;
  const size_t dst_half = size == 1 && p.dstHighHalf ? 16 : 0;
  for (size_t repeat = 0; repeat < p.repeatTimes; ++repeat) {
    const size_t steps = p.repeatTimes == 1 ? 1 : repeat;  // a lone repeat takes its strides first
    uint8_t data[512], taint[512];
    for (size_t row = 0; row < 16; ++row) {
      const Bytes from = op.read(src.at[row], 32 * steps * p.srcRepStride + src_half, bytes);
      for (size_t column = 0; column < columns; ++column) {
        std::memcpy(data + (column * 16 + row) * size, from.data + column * size, size);
        std::memcpy(taint + (column * 16 + row) * size, from.taint + column * size, size);
      }
    }
    for (size_t block = 0; block < 16; ++block) {
      const Bytes to = op.write(dst.at[block], 32 * steps * p.dstRepStride + dst_half, bytes);
      std::memcpy(to.data, data + block * bytes, bytes);
      std::memcpy(to.taint, taint + block * bytes, bytes);
    }
  }
  op.cost(4 * p.repeatTimes);
}

}  // namespace sim::library
