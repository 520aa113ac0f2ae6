// The untyped half of Matmul. It computes on the core that asks, and charges the cube's pipes.
#pragma once

#include <vector>

#include "ascendc/atomic.h"
#include "ascendc/matmul_config.h"
#include "ascendc/tensor.h"

namespace sim {

// A matrix in global memory or, if `global` is null, in a local buffer.
struct Matrix {
  void* global = nullptr;
  Local local;
  bool transposed = false;
  int64_t first = 0;  // elements to skip, in a batch
  int64_t pitch = 0;  // in ND, a row's elements; in NZ, a column's. 0: as the tiling says

  template <typename T>
  static Matrix of(const AscendC::GlobalTensor<T>& tensor, bool transposed = false) {
    return {tensor.GetPhyAddr(), {}, transposed};
  }
  static Matrix of(const Local& tensor, bool transposed = false) {
    return {nullptr, tensor, transposed};
  }
  bool is_set() const { return global != nullptr || local.position != AscendC::TPosition::MAX; }
};

// What a MatmulType fixes. An int4b_t is a kInt8 of 4 bits.
struct MatrixKind {
  AtomicType type;
  int64_t bits;
  CubeFormat format;
  LayoutMode layout;
  bool transposable, shared;
};

// Which tiles of C are computed.
enum class Triangle { kWhole, kUpper, kLower };

struct MatmulKind {
  MatrixKind a, b, c, bias;
  MatmulApiStaticTiling fixed;
  Triangle triangle;
};

// How results leave the cube.
struct Output {
  Matrix c;
  uint8_t atomic;
  bool sequential;
};

// `loops` rounds, each of `a` matrices of A and `b` of B. A stride of 0 is the layout's own.
struct Batches {
  int64_t loops, a, b, a_stride, b_stride;
  bool partial_sum;
};

class Multiplier {
 public:
  explicit Multiplier(const MatmulKind& kind) : kind_(kind) {}

  void init(const TCubeTiling* tiling);
  void set_original_shape(int m, int n, int ka, int kb, int kc);
  void set_shape(int m, int n, int k);
  void set_a(const Matrix& a);
  void set_b(const Matrix& b);
  void set_bias(const Matrix& bias);
  void set_scales(uint64_t scalar, const Matrix& vector);
  void set_hf32(bool enabled, bool ties_away) { hf32_ = enabled, hf32_ties_away_ = ties_away; }
  void set_workspace(const void* workspace) { workspace_ = {const_cast<void*>(workspace), {}}; }
  const Matrix& workspace() const { return workspace_; }

  bool iterate(bool sync, bool partial_sum, Site site);
  void get_tile(Output out, Site site);
  void iterate_all(const Output& out, bool sync, Site site);
  void iterate_batches(const char* name, Output out, const Batches& batches, bool sync, Site site);
  void restart() { iterated_ = computed_ = 0; }

 private:
  struct Tile {
    int64_t row, column, rows, columns;
    int64_t first_k, end_k;
  };

  const MatmulConfig& config() const { return kind_.fixed.cfg; }
  bool quantises() const;
  void check(const Instruction& call) const;
  void check_batches(const Instruction& call, const Output& out, const Batches& batches) const;
  Matrix with_pitch(const Matrix& matrix, bool is_a) const;
  void post_request(bool with_operands) const;
  int64_t tile_count() const;
  Tile tile_at(int64_t index) const;
  void compute(Instruction& call, bool partial_sum);
  void write_tile(Instruction& call, const Output& out);
  void convert_row(uint8_t* to, int64_t row, const uint64_t* scales) const;
  void write_all(const char* name, const Output& out, Site site);
  void deliver(const char* name, const Matrix& c, Site site);

  MatmulKind kind_;
  TCubeTiling tiling_;
  int32_t c_row_length_ = 0;  // 0: the same as B's
  Matrix a_, b_, bias_, workspace_, scale_vector_;
  uint64_t scale_ = 0;
  bool has_scales_ = false;
  bool hf32_ = false, hf32_ties_away_ = false;
  bool initialised_ = false;
  bool asynchronous_ = false;
  int64_t iterated_ = 0;  // calls of Iterate since the operands were set
  int64_t computed_ = 0;  // tiles; it lags in asynchronous mode, where GetTensorC computes them

  // L0C: the last tile's sums, as floats or, for integer operands, as integers; and its taints.
  Tile tile_{};
  std::vector<float> float_sums_;
  std::vector<int32_t> int_sums_;
  std::vector<uint8_t> row_taint_, column_taint_;

  // The part of the system workspace through which a result reaches the unified buffer.
  std::vector<uint8_t> relay_, relay_taint_;
};

void check_matmul_workspace(const void* workspace, Site site);

// For a call that the MatmulConfig has compiled out of the cube's side.
void report_disabled(const char* call, const char* setting, Site site);

}  // namespace sim
