// Writing Matmul's results: their conversion, their format, and their way to the unified buffer.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "ascendc/system.h"
#include "matmul_parts.h"
#include "model.h"

namespace sim {
namespace {

// A quantisation word holds a float's top 19 bits, a signed offset in bits 37 to 45, and in bit 46
// whether an 8-bit result is signed.
float scaled(float sum, uint64_t word) {
  const uint32_t bits = word & 0xffffe000;
  float scale;
  std::memcpy(&scale, &bits, sizeof scale);
  return sum * scale;
}

uint8_t to_byte(float value, uint64_t word) {
  const int offset = static_cast<int64_t>(word << 18) >> 55, low = (word >> 46 & 1) ? -128 : 0;
  const int whole = std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), -256.0f, 255.0f);
  return std::clamp(whole + offset, low, low + 255);
}

void from_floats(uint8_t* to, const float* from, int64_t count, AtomicType type) {
  if (type == AtomicType::kBfloat) return narrow(reinterpret_cast<bfloat16_t*>(to), from, count);
  if (type == AtomicType::kFloat) {
    std::memcpy(to, from, count * sizeof(float));
  } else if (saturates()) {
    std::transform(from, from + count, reinterpret_cast<half*>(to),
                   [](float sum) { return half(std::clamp(sum, -65504.0f, 65504.0f)); });
  } else {
    narrow(reinterpret_cast<half*>(to), from, count);
  }
}

}  // namespace

bool Multiplier::quantises() const {
  return kind_.c.bits == 8 || (kind_.a.type == AtomicType::kInt8 && kind_.c.bits == 16);
}

void Multiplier::convert_row(uint8_t* to, int64_t row, const uint64_t* scales) const {
  const int64_t count = tile_.columns, first = row * round_up(count, kFractal);
  if (kind_.c.type == AtomicType::kInt32) {
    std::memcpy(to, &int_sums_[first], count * sizeof(int32_t));
    return;
  }
  if (!quantises()) return from_floats(to, &float_sums_[first], count, kind_.c.type);
  for (int64_t i = 0; i < count; ++i) {
    const float value =
        scaled(int_sums_.empty() ? float_sums_[first + i] : int_sums_[first + i], scales[i]);
    if (kind_.c.bits == 8) {
      to[i] = to_byte(value, scales[i]);
    } else {
      from_floats(to + 2 * i, &value, 1, AtomicType::kHalf);
    }
  }
}

void Multiplier::write_tile(Instruction& call, const Output& out) {
  const Matrix& c = out.c;
  const int64_t element = kind_.c.bits / 8;
  const bool nz = kind_.c.format == CubeFormat::NZ, split = config().isEnableChannelSplit;
  // Written in sequence, a tile is packed: a narrow one at N's end is not padded to baseN.
  int64_t pitch = c.pitch > 0 ? c.pitch : c_row_length_ > 0 ? c_row_length_ : tiling_.N;
  if (kind_.c.format == CubeFormat::ND_ALIGN) pitch = round_up(pitch, 32 / element);
  if (out.sequential) pitch = tile_.columns;
  // An ND tile is one strip. NZ pads the last of its strips.
  const int64_t strip = !nz ? tile_.columns : split ? 8 : element == 1 ? 32 : kFractal;
  const int64_t columns = round_up(tile_.columns, strip);
  int64_t height = c.pitch > 0 ? c.pitch : split ? round_up(tiling_.M, kFractal) : tiling_.M;
  if (out.sequential) height = round_up(tile_.rows, kFractal);
  if (nz) pitch = strip;
  const int64_t corner =
      c.first + (out.sequential ? 0 : tile_.row * pitch + tile_.column * (nz ? height : 1));
  const auto offset = [&](int64_t row, int64_t column) {
    return (corner + row * pitch + column * height) * element;
  };

  const size_t run = strip * element;
  if (c.global == nullptr) {
    const size_t end = offset(tile_.rows - 1, columns - strip) + run;
    if (end > c.local.size) {
      call.fault(
          "local-out-of-bounds",
          "for one tile at a time, pass enSequentialWrite=true and a tensor of baseM * baseN",
          "writes up to byte %zu of a tensor of %u bytes", end, c.local.size);
    }
    relay_.resize(std::max<size_t>(relay_.size(), c.local.size), 0xff);
    relay_taint_.resize(relay_.size(), kNeverWritten);
  }

  std::vector<uint64_t> scales(quantises() ? tile_.columns : 0, scale_);
  if (scale_vector_.global != nullptr) {
    call.load({reinterpret_cast<uint8_t*>(scales.data()), nullptr},
              static_cast<uint64_t*>(scale_vector_.global) + tile_.column, scales.size() * 8);
  }
  const Atomic outer =
      std::exchange(atomic_mode(), {static_cast<AtomicOp>(out.atomic), kind_.c.type});
  const bool clean_columns = *std::max_element(column_taint_.begin(), column_taint_.end()) == 0;
  std::vector<uint8_t> data(columns * element), taint(data.size());
  for (int64_t row = 0; row < tile_.rows; ++row) {
    convert_row(data.data(), row, scales.data());
    std::fill(taint.begin(), taint.end(), row_taint_[row]);
    for (int64_t i = 0; !clean_columns && i < tile_.columns * element; ++i) {
      taint[i] = std::max(taint[i], column_taint_[i / element]);
    }
    for (int64_t column = 0; column < columns; column += strip) {
      const Bytes from{&data[column * element], &taint[column * element]};
      if (c.global != nullptr) {
        call.store(static_cast<char*>(c.global) + offset(row, column), from, run);
      } else {
        std::memcpy(&relay_[offset(row, column)], from.data, run);
        std::memcpy(&relay_taint_[offset(row, column)], from.taint, run);
      }
    }
  }
  atomic_mode() = outer;
  call.cost(tile_.rows * data.size() / kCubeBytesPerCycle * place().ratio,
            model::kStoreLatencyCycles);
}

// Waits for the cube. A result for the unified buffer then overwrites the whole of its tensor.
void Multiplier::deliver(const char* name, const Matrix& c, Site site) {
  if (place().cube) return;
  order(PIPE_FIX, PIPE_S);
  if (c.global != nullptr) return;
  const size_t bytes = c.local.size / 32 * 32;
  {
    Instruction copy(name, PIPE_MTE2, site);
    const Bytes to = copy.write(c.local, 0, bytes);
    std::memcpy(to.data, relay_.data(), bytes);
    std::memcpy(to.taint, relay_taint_.data(), bytes);
    copy.cost(bytes / model::kCopyBytesPerCycle, model::kLoadLatencyCycles);
  }
  order(PIPE_MTE2, PIPE_V);
}

}  // namespace sim
