// Matmul's tiles: their order, their products, and the rules that a card sets.
#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "ascendc/buffers.h"
#include "ascendc/sync.h"
#include "ascendc/system.h"
#include "matmul_parts.h"
#include "model.h"
#include "sim/runtime.h"

namespace sim {
namespace {

constexpr int64_t kL0cBytes = AscendC::TOTAL_L0C_SIZE;
constexpr int64_t kLongestRow = 65535;
// K is summed in runs of one length, so that no result depends on the tiling. A run of int8
// products stays below 2^24, and so is exact in float.
constexpr int64_t kRun = 256;

// HF32 keeps 11 of a float's 23 bits of fraction.
void round_to_hf32(std::vector<float>& values, bool ties_away) {
  constexpr uint32_t kLast = 1 << 12;
  for (float& value : values) {
    if (value != value) continue;
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    bits = (bits + kLast / 2 - (!ties_away && !(bits & kLast))) & ~(kLast - 1);
    std::memcpy(&value, &bits, sizeof bits);
  }
}

// The two vector cores of a block wait for each other, on a flag that CANN keeps for Matmul.
void meet_twin(Site site) {
  set_core_flag(1, PIPE_ALL, 0, site);
  wait_core_flag(0, site);
}

}  // namespace

void check_matmul_workspace(const void* workspace, Site site) {
  const Allocation allocation = allocation_at(workspace);
  const char* end = allocation.tensor + allocation.tensor_size;
  const size_t bytes = allocation.base ? end - static_cast<const char*>(workspace) : 0;
  if (bytes >= AscendC::RESERVED_WORKSPACE) return;
  Instruction("REGIST_MATMUL_OBJ", PIPE_S, site)
      .fault("matmul-workspace",
             "build with HAVE_WORKSPACE, and allocate GetLibApiWorkSpaceSize() bytes more than "
             "the kernel itself needs",
             "needs a system workspace of %u bytes, and has %zu", AscendC::RESERVED_WORKSPACE,
             bytes);
}

void report_disabled(const char* call, const char* setting, Site site) {
  Instruction(call, PIPE_S, site)
      .error("matmul-misuse", "a card would skip the call",
             "is turned off by the MatmulConfig's %s", setting);
}

void Multiplier::init(const TCubeTiling* tiling) {
  if (tiling != nullptr) tiling_ = *tiling;
#define SIM_OVERRIDE(name) tiling_.name = kind_.fixed.name != -1 ? kind_.fixed.name : tiling_.name;
  SIM_CUBE_TILING_FIELDS(SIM_OVERRIDE)
#undef SIM_OVERRIDE
  initialised_ |= tiling != nullptr || kind_.fixed.singleCoreM != -1;
  restart();
}

void Multiplier::set_original_shape(int m, int n, int ka, int kb, int kc) {
  tiling_.M = m;
  tiling_.N = n;
  tiling_.Ka = ka;
  tiling_.Kb = kb;
  c_row_length_ = kc;
}

void Multiplier::set_shape(int m, int n, int k) {
  if (m != -1) tiling_.singleCoreM = m;
  if (n != -1) tiling_.singleCoreN = n;
  if (k != -1) tiling_.singleCoreK = k;
}

void Multiplier::set_a(const Matrix& a) {
  a_ = a;
  restart();
}

void Multiplier::set_b(const Matrix& b) {
  b_ = b;
  restart();
}

void Multiplier::set_bias(const Matrix& bias) {
  bias_ = bias;
  if (bias.is_set()) restart();
}

void Multiplier::set_scales(uint64_t scalar, const Matrix& vector) {
  scale_ = scalar;
  scale_vector_ = vector;
  has_scales_ = true;
}

void Multiplier::check(const Instruction& call) const {
  const TCubeTiling& t = tiling_;
  if (!initialised_ || !a_.is_set() || !b_.is_set()) {
    call.fault("matmul-misuse", "call REGIST_MATMUL_OBJ, SetTensorA and SetTensorB first",
               "has no %s", initialised_ ? (a_.is_set() ? "B" : "A") : "tiling");
  }
  if (std::min({t.singleCoreM, t.singleCoreN, t.singleCoreK, t.baseM, t.baseN, t.baseK}) <= 0 ||
      t.baseM % kFractal != 0 || t.baseN % kFractal != 0 ||
      int64_t{t.baseM} * t.baseN > kL0cBytes / 4) {
    call.fault("matmul-tiling",
               "sizes must be positive, and a tile a multiple of 16 each way that fits L0C; check "
               "what GetTiling returned, and let a core with no share skip the Matmul",
               "is asked for M=%d, N=%d, K=%d in tiles of %d by %d by %d", t.singleCoreM,
               t.singleCoreN, t.singleCoreK, t.baseM, t.baseN, t.baseK);
  }
  if ((a_.transposed && !kind_.a.transposable) || (b_.transposed && !kind_.b.transposable)) {
    call.error("matmul-misuse", "set ISTRANS, MatmulType's fourth argument, to true",
               "transposes a matrix whose MatmulType does not allow it");
  }
  if (bias_.is_set() && !t.isBias) {
    call.error("matmul-misuse", "call EnableBias(true) before GetTiling",
               "has a bias, but its tiling has isBias=0");
  }
  if (quantises() && !has_scales_) {
    call.fault("matmul-misuse", "call SetQuantScalar or SetQuantVector first",
               "has no scale for the type of its result");
  }
  if (config().doBasicBlock &&
      (t.singleCoreM % t.baseM || t.singleCoreN % t.baseN || t.singleCoreK % t.baseK)) {
    call.error("matmul-tiling", "use another config, or pad the matrices",
               "has a partial tile, which the BasicBlock config does not allow");
  }
  const int64_t longest =
      std::max(kind_.a.format == CubeFormat::NZ ? 0 : with_pitch(a_, true).pitch,
               kind_.b.format == CubeFormat::NZ ? 0 : with_pitch(b_, false).pitch);
  if (longest > kLongestRow && !config().intrinsicsCheck) {
    call.error("matmul-long-rows", "turn on intrinsicsCheck: pass Matmul GetNormalConfig(true)",
               "reads rows of %" PRId64 " elements, and the limit is 65,535", longest);
  }
}

// A matrix in L1 holds only this core's share. Any other is a part of the original.
Matrix Multiplier::with_pitch(const Matrix& matrix, bool is_a) const {
  if (matrix.pitch > 0) return matrix;
  const TCubeTiling& t = tiling_;
  int64_t rows = is_a ? t.M : t.Kb, columns = is_a ? t.Ka : t.N;
  if (in_l1(matrix)) {
    rows = is_a ? t.singleCoreM : t.singleCoreK;
    columns = is_a ? t.singleCoreK : t.singleCoreN;
  }
  if (matrix.transposed) std::swap(rows, columns);
  Matrix result = matrix;
  const bool nz = (is_a ? kind_.a : kind_.b).format == CubeFormat::NZ;
  result.pitch = nz ? round_up(rows, kFractal) : columns;
  return result;
}

// A request travels to the cube by MTE3, behind the copies there, and takes UB operands with it.
void Multiplier::post_request(bool with_operands) const {
  if (with_operands && (in_l1(a_) || in_l1(b_))) order(PIPE_MTE1, PIPE_M);
  if (place().cube) return;
  const auto is_local = [](const Matrix& m) { return m.global == nullptr && !in_l1(m); };
  if (with_operands && (is_local(a_) || is_local(b_))) order(PIPE_V, PIPE_MTE3);
  order(PIPE_MTE3, PIPE_M);
}

int64_t Multiplier::tile_count() const {
  const TCubeTiling& t = tiling_;
  return parts(t.singleCoreM, t.baseM) * parts(t.singleCoreN, t.baseN) *
         (config().isPartialOutput ? parts(t.singleCoreK, t.baseK) : 1);
}

Multiplier::Tile Multiplier::tile_at(int64_t index) const {
  const TCubeTiling& t = tiling_;
  const int64_t depth = config().isPartialOutput ? t.baseK : t.singleCoreK;
  const int64_t slices = parts(t.singleCoreK, depth), first_k = index % slices * depth;
  const int64_t down = parts(t.singleCoreM, t.baseM), across = parts(t.singleCoreN, t.baseN);
  index /= slices;
  const int64_t row = (t.iterateOrder == 0 ? index % down : index / across) * t.baseM;
  const int64_t column = (t.iterateOrder == 0 ? index / down : index % across) * t.baseN;
  return {row,
          column,
          std::min<int64_t>(t.baseM, t.singleCoreM - row),
          std::min<int64_t>(t.baseN, t.singleCoreN - column),
          first_k,
          std::min<int64_t>(first_k + depth, t.singleCoreK)};
}

void Multiplier::compute(Instruction& call, bool partial_sum) {
  tile_ = tile_at(computed_++);
  const int64_t m = round_up(tile_.rows, 4), n = round_up(tile_.columns, kFractal);
  const bool integers = kind_.a.type == AtomicType::kInt8;

  if (!partial_sum || static_cast<int64_t>(float_sums_.size()) != m * n) {
    const uint8_t taint = partial_sum ? kNeverWritten : 0;
    float_sums_.assign(m * n, 0);
    int_sums_.assign(integers ? m * n : 0, 0);
    row_taint_.assign(m, taint);
    column_taint_.assign(n, taint);
  }
  if (bias_.is_set() && !partial_sum && tile_.first_k == 0) {
    // An int32 bias passes through unchanged, since four-byte types are only copied.
    pack(float_sums_.data(), call, bias_, kind_.bias, {0, 1, n, nullptr},
         {tile_.column, tile_.columns, 1, column_taint_.data()});
    void* sums = integers ? static_cast<void*>(int_sums_.data()) : float_sums_.data();
    for (int64_t row = integers ? 0 : 1; row < m; ++row) {
      std::memcpy(static_cast<char*>(sums) + row * n * 4, float_sums_.data(), n * 4);
    }
  }

  const Matrix left = with_pitch(a_, true), right = with_pitch(b_, false);
  const int64_t longest_run = std::min(kRun, tile_.end_k - tile_.first_k);
  std::vector<float> a(m * longest_run), b(longest_run * n);
  for (int64_t first = tile_.first_k; first < tile_.end_k; first += kRun) {
    const int64_t k = std::min(kRun, tile_.end_k - first);
    pack(a.data(), call, left, kind_.a, {tile_.row, tile_.rows, k, row_taint_.data()},
         {first, k, 1, nullptr});
    pack(b.data(), call, right, kind_.b, {first, k, n, nullptr},
         {tile_.column, tile_.columns, 1, column_taint_.data()});
    if (hf32_) {
      round_to_hf32(a, hf32_ties_away_);
      round_to_hf32(b, hf32_ties_away_);
    }
    if (integers) std::fill(float_sums_.begin(), float_sums_.end(), 0);
    multiply_add(float_sums_.data(), a.data(), b.data(), m, n, k);
    for (size_t i = 0; i < int_sums_.size(); ++i) {
      int_sums_[i] += static_cast<uint32_t>(static_cast<int32_t>(float_sums_[i]));
    }
  }

  // Loading overlaps multiplying, and the vector cores of a block take turns at its one cube.
  const int64_t depth = (tile_.end_k - tile_.first_k) * kind_.a.bits / 8;
  const int64_t fractals =
      parts(tile_.rows, kFractal) * parts(tile_.columns, kFractal) * parts(depth, 32);
  const double loading = (tile_.rows + tile_.columns) * depth / kCubeBytesPerCycle;
  call.cost(std::max<double>(fractals, loading) * place().ratio, model::kLoadLatencyCycles);
  if (in_l1(a_) || in_l1(b_)) order(PIPE_M, PIPE_MTE1);
}

bool Multiplier::iterate(bool sync, bool partial_sum, Site site) {
  post_request(true);
  Instruction call("Iterate", PIPE_M, site);
  if (iterated_ == 0) check(call);
  if (iterated_ >= tile_count()) return false;
  ++iterated_;
  asynchronous_ = !sync && !place().cube;
  if (!asynchronous_) {
    compute(call, partial_sum);
  } else if (!workspace_.is_set()) {
    call.fault("matmul-misuse", "call SetWorkspace first", "is asynchronous, and has no workspace");
  }
  return true;
}

void Multiplier::get_tile(Output out, Site site) {
  {
    Instruction call("GetTensorC", PIPE_M, site);
    if (iterated_ == 0 || (asynchronous_ && computed_ >= tile_count())) {
      call.fault("matmul-misuse", "take one tile for each Iterate that returned true",
                 "waits for a tile that no Iterate computes");
    }
    if (asynchronous_) compute(call, false);
  }
  post_request(false);
  order(PIPE_M, PIPE_FIX);
  {
    Instruction store("GetTensorC", PIPE_FIX, site);
    out.sequential |= asynchronous_;
    write_tile(store, out);
  }
  deliver("GetTensorC", out.c, site);
}

void Multiplier::write_all(const char* name, const Output& out, Site site) {
  for (restart(); computed_ < tile_count();) {
    const Tile tile = tile_at(computed_);
    const int64_t below = tile.row / tiling_.baseM - tile.column / tiling_.baseN;
    if (kind_.triangle == (below > 0 ? Triangle::kUpper : Triangle::kLower) && below != 0) {
      ++computed_;
      continue;
    }
    {
      Instruction call(name, PIPE_M, site);
      compute(call, false);
    }
    order(PIPE_M, PIPE_FIX);
    Instruction store(name, PIPE_FIX, site);
    write_tile(store, out);
  }
  iterated_ = computed_;
}

// Where A and B are both shared, a block's two vector cores ask together, and get one product.
void Multiplier::iterate_all(const Output& out, bool sync, Site site) {
  const bool twins = kind_.a.shared && kind_.b.shared && !place().cube && place().ratio == 2;
  if (twins) meet_twin(site);
  post_request(true);
  check(Instruction("IterateAll", PIPE_M, site));
  if (!twins || place().sub_block_idx == 0) write_all("IterateAll", out, site);
  if (twins) return meet_twin(site);
  if (sync || out.c.global == nullptr) deliver("IterateAll", out.c, site);
}

}  // namespace sim
