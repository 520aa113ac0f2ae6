// The untyped half of Matmul. It computes on the core that asks, and charges the cube's pipes.
#pragma once

#include <vector>

#include "ascendc/atomic.h"
#include "ascendc/tensor.h"
#include "kernel_tiling/kernel_tiling.h"

namespace sim {

// A matrix in global memory or, if `global` is null, in the unified buffer.
struct Matrix {
  void* global = nullptr;
  Local local;
  bool transposed = false;

  template <typename T>
  static Matrix of(const AscendC::GlobalTensor<T>& tensor, bool transposed = false) {
    return {tensor.GetPhyAddr(), {}, transposed};
  }
  static Matrix of(const Local& tensor, bool transposed = false) {
    return {nullptr, tensor, transposed};
  }
  bool is_set() const { return global != nullptr || local.position != AscendC::TPosition::MAX; }
};

// What Matmul's template arguments fix.
struct MatmulKind {
  AtomicType input, bias, output;
  bool a_transposable, b_transposable;
  bool long_rows;
};

class Multiplier {
 public:
  explicit Multiplier(const MatmulKind& kind) : kind_(kind) {}

  void init(const TCubeTiling& tiling);
  void set_original_shape(int m, int n, int ka, int kb, int kc);
  void set_shape(int m, int n, int k);
  void set_a(const Matrix& a);
  void set_b(const Matrix& b);
  void set_bias(const Matrix& bias);
  void set_workspace() { has_workspace_ = true; }

  bool iterate(bool sync, bool partial_sum, Site site);
  void get_tile(const Matrix& c, uint8_t atomic, bool sequential, Site site);
  void iterate_all(const Matrix& c, uint8_t atomic, bool sequential, bool sync, Site site);
  void restart() { iterated_ = computed_ = 0; }

 private:
  struct Tile {
    int64_t row, column, rows, columns;
  };

  void check(const Instruction& call) const;
  int64_t tile_count() const;
  void compute_next(Instruction& call, bool partial_sum);
  void write_tile(Instruction& call, const Matrix& c, uint8_t atomic, bool sequential);
  void deliver(const char* name, const Matrix& c, Site site);

  MatmulKind kind_;
  TCubeTiling tiling_;
  int32_t c_row_length_ = 0;  // 0: the same as B's
  Matrix a_, b_, bias_;
  bool initialised_ = false;
  bool has_workspace_ = false;
  bool asynchronous_ = false;
  int64_t iterated_ = 0;  // calls of Iterate since the operands were set
  int64_t computed_ = 0;  // tiles; it lags in asynchronous mode, where GetTensorC computes them

  // L0C: the last tile's sums, as floats or, for int8, as integers; and its taints.
  Tile tile_{};
  std::vector<float> float_sums_;
  std::vector<int32_t> int_sums_;
  std::vector<uint8_t> row_taint_, column_taint_;

  // The part of the system workspace through which a result reaches the unified buffer.
  std::vector<uint8_t> relay_, relay_taint_;
};

void check_matmul_workspace(const void* workspace, Site site);

// sums[m, n] += a[m, k] @ b[k, n], all packed. `m` is a multiple of 4, and `n` of 16.
void multiply_add(float* sums, const float* a, const float* b, int64_t m, int64_t n, int64_t k);

}  // namespace sim
