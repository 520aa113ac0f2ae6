// Reading Matmul's operands.
#include <algorithm>
#include <cstring>

#include "matmul_parts.h"

namespace sim {
namespace {

// Reads runs of an operand's elements, wherever it lies.
class Reader {
 public:
  Reader(Instruction& call, const Matrix& matrix, const MatrixKind& kind)
      : call_(call), matrix_(matrix), kind_(kind) {}

  // False if some of the values are undefined.
  bool read(float* to, int64_t first, int64_t count) {
    const int64_t bit = (matrix_.first + first) * kind_.bits;
    skipped_ = bit % 8;
    const size_t size = parts(skipped_ + count * kind_.bits, 8);
    if (matrix_.global == nullptr) {
      bytes_ = call_.read(matrix_.local, bit / 8, size);
    } else {
      copy_.resize(2 * size);
      bytes_ = {copy_.data(), copy_.data() + size};
      call_.load(bytes_, static_cast<char*>(matrix_.global) + bit / 8, size);
    }
    convert(to, count);
    return bytes_.taint[0] == 0 && std::memcmp(bytes_.taint, bytes_.taint + 1, size - 1) == 0;
  }

  uint8_t taint_of(int64_t index) const {
    const uint8_t* taint = bytes_.taint + (skipped_ + index * kind_.bits) / 8;
    return *std::max_element(taint, taint + parts(kind_.bits, 8));
  }

 private:
  void convert(float* to, int64_t count) const {
    if (kind_.type == AtomicType::kHalf) return widen(to, bytes_.as<half>(), count);
    if (kind_.type == AtomicType::kBfloat) return widen(to, bytes_.as<bfloat16_t>(), count);
    if (kind_.bits == 32) {
      std::memcpy(to, bytes_.data, count * sizeof(float));
    } else if (kind_.bits == 8) {
      std::copy_n(bytes_.as<int8_t>(), count, to);
    } else {
      for (int64_t i = 0, bit = skipped_; i < count; ++i, bit += 4) {
        to[i] = static_cast<int8_t>(bytes_.data[bit / 8] << (4 - bit % 8)) >> 4;
      }
    }
  }

  Instruction& call_;
  const Matrix& matrix_;
  const MatrixKind& kind_;
  Bytes bytes_{};
  int64_t skipped_ = 0;  // bits of the first byte
  std::vector<uint8_t> copy_;
};

}  // namespace

void pack(float* panel, Instruction& call, const Matrix& matrix, const MatrixKind& kind, Span rows,
          Span columns) {
  if (matrix.transposed) std::swap(rows, columns);
  Reader reader(call, matrix, kind);
  const bool nz = kind.format == CubeFormat::NZ;
  const int64_t strip = strip_width(kind);
  std::vector<float> values(columns.step == 1 ? 0 : columns.count);
  for (int64_t done = 0, count = 0; done < columns.count; done += count) {
    const int64_t column = columns.first + done;
    count = nz ? std::min(columns.count - done, strip - column % strip) : columns.count;
    const int64_t top = nz ? column / strip * strip * matrix.pitch + column % strip : column;
    for (int64_t row = 0; row < rows.count; ++row) {
      float* to = panel + row * rows.step + done * columns.step;
      const bool defined =
          reader.read(values.empty() ? to : values.data(),
                      top + (rows.first + row) * (nz ? strip : matrix.pitch), count);
      for (int64_t i = 0; !values.empty() && i < count; ++i) to[i * columns.step] = values[i];
      for (int64_t i = 0; !defined && i < count; ++i) {
        uint8_t& taint = rows.taint != nullptr ? rows.taint[row] : columns.taint[done + i];
        taint = std::max(taint, reader.taint_of(i));
      }
    }
  }
}

}  // namespace sim
