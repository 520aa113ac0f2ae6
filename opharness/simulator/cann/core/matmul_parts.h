// What the files of Matmul share.
#pragma once

#include "ascendc/buffers.h"
#include "sim/matmul.h"

namespace sim {

constexpr int64_t kFractal = 16;  // in a cycle the cube multiplies 16 by 16 by 32 bytes of K
constexpr double kCubeBytesPerCycle = 128;  // between a cube core and global memory, each way

constexpr int64_t parts(int64_t size, int64_t part) { return (size + part - 1) / part; }
constexpr int64_t round_up(int64_t size, int64_t unit) { return parts(size, unit) * unit; }

// NZ cuts a matrix into strips of this many columns, and stores one strip after another.
inline int64_t strip_width(const MatrixKind& kind) { return 256 / kind.bits; }

inline bool in_l1(const Matrix& matrix) {
  return matrix.global == nullptr && GetPhyType(matrix.local.position) == AscendC::Hardware::L1;
}

// Indices along one of a matrix's two axes, with the taints that they gather.
struct Span {
  int64_t first, count;
  int64_t step;    // between neighbours in the panel
  uint8_t* taint;  // null along K
};

// Copies a rectangle of an operand into a panel of floats, whichever way the operand lies.
void pack(float* panel, Instruction& call, const Matrix& matrix, const MatrixKind& kind, Span rows,
          Span columns);

// sums[m, n] += a[m, k] @ b[k, n], all packed. `m` is a multiple of 4, and `n` of 16.
void multiply_add(float* sums, const float* a, const float* b, int64_t m, int64_t n, int64_t k);

}  // namespace sim
