// Matmul's tiles: their order, their loads and stores, and the rules that a card sets.
#include "sim/matmul.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>
#include <utility>

#include "ascendc/system.h"
#include "model.h"
#include "sim/runtime.h"

namespace sim {
namespace {

constexpr int64_t kFractal = 16;  // in a cycle the cube multiplies 16 by 16 by 32 bytes of K
constexpr int64_t kL0cBytes = 128 * 1024;
constexpr double kCubeBytesPerCycle = 128;  // between a cube core and global memory, each way
constexpr int64_t kLongestRow = 65535;
// K is summed in runs of one length, so that no result depends on the tiling. A run of int8
// products stays below 2^24, and so is exact in float.
constexpr int64_t kRun = 256;

int64_t parts(int64_t size, int64_t part) { return (size + part - 1) / part; }
int64_t round_up(int64_t size, int64_t unit) { return parts(size, unit) * unit; }

int64_t bytes_of(AtomicType type) {
  if (type == AtomicType::kInt8) return 1;
  return type == AtomicType::kHalf || type == AtomicType::kBfloat ? 2 : 4;
}

void to_floats(float* to, const uint8_t* from, int64_t count, AtomicType type) {
  if (type == AtomicType::kHalf) return widen(to, reinterpret_cast<const half*>(from), count);
  if (type == AtomicType::kBfloat)
    return widen(to, reinterpret_cast<const bfloat16_t*>(from), count);
  if (type == AtomicType::kInt8) {
    std::copy_n(reinterpret_cast<const int8_t*>(from), count, to);
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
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

// Reads runs of an operand's elements, wherever it lies.
class Reader {
 public:
  Reader(Instruction& call, const Matrix& matrix, AtomicType type)
      : call_(call), matrix_(matrix), element_(bytes_of(type)) {}

  Bytes read(int64_t first, int64_t count) {
    if (matrix_.global == nullptr) {
      return call_.read(matrix_.local, first * element_, count * element_);
    }
    const size_t size = count * element_;
    copy_.resize(2 * size);
    const Bytes bytes{copy_.data(), copy_.data() + size};
    call_.load(bytes, static_cast<char*>(matrix_.global) + first * element_, size);
    return bytes;
  }

  bool all_defined(Bytes bytes, int64_t count) const {
    return bytes.taint[0] == 0 &&
           std::memcmp(bytes.taint, bytes.taint + 1, count * element_ - 1) == 0;
  }

  uint8_t taint_of(Bytes bytes, int64_t index) const {
    const uint8_t* taint = bytes.taint + index * element_;
    return *std::max_element(taint, taint + element_);
  }

 private:
  Instruction& call_;
  const Matrix& matrix_;
  const int64_t element_;
  std::vector<uint8_t> copy_;
};

// Indices along one of a matrix's two axes, with the taints that they gather.
struct Span {
  int64_t first, count;
  int64_t step;    // between neighbours in the panel
  uint8_t* taint;  // null along K
};

// Copies a rectangle of an operand into a panel of floats, whichever way the operand lies.
void pack(float* panel, Instruction& call, const Matrix& matrix, AtomicType type,
          int64_t row_length, Span rows, Span columns) {
  if (matrix.transposed) std::swap(rows, columns);
  Reader reader(call, matrix, type);
  std::vector<float> values(columns.step == 1 ? 0 : columns.count);
  for (int64_t row = 0; row < rows.count; ++row) {
    const Bytes bytes = reader.read((rows.first + row) * row_length + columns.first, columns.count);
    float* to = panel + row * rows.step;
    to_floats(values.empty() ? to : values.data(), bytes.data, columns.count, type);
    for (size_t i = 0; i < values.size(); ++i) to[i * columns.step] = values[i];
    if (reader.all_defined(bytes, columns.count)) continue;
    for (int64_t i = 0; i < columns.count; ++i) {
      uint8_t& taint = rows.taint != nullptr ? rows.taint[row] : columns.taint[i];
      taint = std::max(taint, reader.taint_of(bytes, i));
    }
  }
}

// A request travels to the cube by MTE3, behind the copies there, and takes UB operands with it.
void post_request(bool from_unified_buffer) {
  if (place().cube) return;
  if (from_unified_buffer) order(PIPE_V, PIPE_MTE3);
  order(PIPE_MTE3, PIPE_M);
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

void Multiplier::init(const TCubeTiling& tiling) {
  tiling_ = tiling;
  initialised_ = true;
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
  if ((a_.transposed && !kind_.a_transposable) || (b_.transposed && !kind_.b_transposable)) {
    call.error("matmul-misuse", "set ISTRANS, MatmulType's fourth argument, to true",
               "transposes a matrix whose MatmulType does not allow it");
  }
  if (bias_.is_set() && !t.isBias) {
    call.error("matmul-misuse", "call EnableBias(true) before GetTiling",
               "has a bias, but its tiling has isBias=0");
  }
  const int64_t longest = std::max(a_.transposed ? t.M : t.Ka, b_.transposed ? t.Kb : t.N);
  if (longest > kLongestRow && !kind_.long_rows) {
    call.error("matmul-long-rows", "turn on intrinsicsCheck: pass Matmul GetNormalConfig(true)",
               "reads rows of %" PRId64 " elements, and the limit is 65,535", longest);
  }
}

int64_t Multiplier::tile_count() const {
  return parts(tiling_.singleCoreM, tiling_.baseM) * parts(tiling_.singleCoreN, tiling_.baseN);
}

void Multiplier::compute_next(Instruction& call, bool partial_sum) {
  const TCubeTiling& t = tiling_;
  const int64_t down = parts(t.singleCoreM, t.baseM), across = parts(t.singleCoreN, t.baseN);
  const int64_t index = computed_++;
  tile_.row = (t.iterateOrder == 0 ? index % down : index / across) * t.baseM;
  tile_.column = (t.iterateOrder == 0 ? index / down : index % across) * t.baseN;
  tile_.rows = std::min<int64_t>(t.baseM, t.singleCoreM - tile_.row);
  tile_.columns = std::min<int64_t>(t.baseN, t.singleCoreN - tile_.column);
  const int64_t m = round_up(tile_.rows, 4), n = round_up(tile_.columns, kFractal);
  const bool integers = kind_.input == AtomicType::kInt8;

  if (!partial_sum || static_cast<int64_t>(float_sums_.size()) != m * n) {
    const uint8_t taint = partial_sum ? kNeverWritten : 0;
    float_sums_.assign(m * n, 0);
    int_sums_.assign(integers ? m * n : 0, 0);
    row_taint_.assign(m, taint);
    column_taint_.assign(n, taint);
  }
  if (bias_.is_set() && !partial_sum) {
    // An int32 bias passes through unchanged, since four-byte types are only copied.
    pack(float_sums_.data(), call, bias_, kind_.bias, 0, {0, 1, n, nullptr},
         {tile_.column, tile_.columns, 1, column_taint_.data()});
    void* sums = integers ? static_cast<void*>(int_sums_.data()) : float_sums_.data();
    for (int64_t row = integers ? 0 : 1; row < m; ++row) {
      std::memcpy(static_cast<char*>(sums) + row * n * 4, float_sums_.data(), n * 4);
    }
  }

  const int64_t longest_run = std::min<int64_t>(kRun, t.singleCoreK);
  std::vector<float> a(m * longest_run), b(longest_run * n);
  for (int64_t first = 0; first < t.singleCoreK; first += kRun) {
    const int64_t k = std::min(kRun, t.singleCoreK - first);
    pack(a.data(), call, a_, kind_.input, a_.transposed ? t.M : t.Ka,
         {tile_.row, tile_.rows, k, row_taint_.data()}, {first, k, 1, nullptr});
    pack(b.data(), call, b_, kind_.input, b_.transposed ? t.Kb : t.N, {first, k, n, nullptr},
         {tile_.column, tile_.columns, 1, column_taint_.data()});
    if (integers) std::fill(float_sums_.begin(), float_sums_.end(), 0);
    multiply_add(float_sums_.data(), a.data(), b.data(), m, n, k);
    for (size_t i = 0; i < int_sums_.size(); ++i) {
      int_sums_[i] += static_cast<uint32_t>(static_cast<int32_t>(float_sums_[i]));
    }
  }

  // Loading overlaps multiplying, and the vector cores of a block take turns at its one cube.
  const int64_t depth = t.singleCoreK * bytes_of(kind_.input);
  const int64_t fractals =
      parts(tile_.rows, kFractal) * parts(tile_.columns, kFractal) * parts(depth, 32);
  const double loading = (tile_.rows + tile_.columns) * depth / kCubeBytesPerCycle;
  call.cost(std::max<double>(fractals, loading) * place().ratio, model::kCopyLatencyCycles);
}

void Multiplier::write_tile(Instruction& call, const Matrix& c, uint8_t atomic, bool sequential) {
  const int64_t element = bytes_of(kind_.output), n = round_up(tile_.columns, kFractal);
  // Written in sequence, a tile is packed: a narrow one at N's end is not padded to baseN.
  const int64_t pitch = sequential ? tile_.columns : c_row_length_ > 0 ? c_row_length_ : tiling_.N;
  const int64_t corner = sequential ? 0 : tile_.row * pitch + tile_.column;
  const size_t bytes = tile_.columns * element;
  if (c.global == nullptr) {
    const size_t end = (corner + (tile_.rows - 1) * pitch) * element + bytes;
    if (end > c.local.size) {
      call.fault(
          "local-out-of-bounds",
          "for one tile at a time, pass enSequentialWrite=true and a tensor of baseM * baseN",
          "writes up to byte %zu of a tensor of %u bytes", end, c.local.size);
    }
    relay_.resize(std::max<size_t>(relay_.size(), c.local.size), 0xff);
    relay_taint_.resize(relay_.size(), kNeverWritten);
  }

  const Atomic outer = std::exchange(atomic_mode(), {static_cast<AtomicOp>(atomic), kind_.output});
  const bool clean_columns = *std::max_element(column_taint_.begin(), column_taint_.end()) == 0;
  std::vector<uint8_t> data(bytes), taint(bytes);
  for (int64_t row = 0; row < tile_.rows; ++row) {
    if (kind_.output == AtomicType::kInt32) {
      std::memcpy(data.data(), &int_sums_[row * n], bytes);
    } else {
      from_floats(data.data(), &float_sums_[row * n], tile_.columns, kind_.output);
    }
    std::fill(taint.begin(), taint.end(), row_taint_[row]);
    for (size_t i = 0; !clean_columns && i < bytes; ++i) {
      taint[i] = std::max(taint[i], column_taint_[i / element]);
    }
    const int64_t offset = (corner + row * pitch) * element;
    if (c.global != nullptr) {
      call.store(static_cast<char*>(c.global) + offset, {data.data(), taint.data()}, bytes);
    } else {
      std::memcpy(&relay_[offset], data.data(), bytes);
      std::memcpy(&relay_taint_[offset], taint.data(), bytes);
    }
  }
  atomic_mode() = outer;
  call.cost(tile_.rows * bytes / kCubeBytesPerCycle * place().ratio, model::kCopyLatencyCycles);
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
    copy.cost(bytes / model::kCopyBytesPerCycle, model::kCopyLatencyCycles);
  }
  order(PIPE_MTE2, PIPE_V);
}

bool Multiplier::iterate(bool sync, bool partial_sum, Site site) {
  post_request(a_.global == nullptr || b_.global == nullptr);
  Instruction call("Iterate", PIPE_M, site);
  if (iterated_ == 0) check(call);
  if (iterated_ >= tile_count()) return false;
  ++iterated_;
  asynchronous_ = !sync && !place().cube;
  if (!asynchronous_) {
    compute_next(call, partial_sum);
  } else if (!has_workspace_) {
    call.fault("matmul-misuse", "call SetWorkspace first", "is asynchronous, and has no workspace");
  }
  return true;
}

void Multiplier::get_tile(const Matrix& c, uint8_t atomic, bool sequential, Site site) {
  {
    Instruction call("GetTensorC", PIPE_M, site);
    if (iterated_ == 0 || (asynchronous_ && computed_ >= tile_count())) {
      call.fault("matmul-misuse", "take one tile for each Iterate that returned true",
                 "waits for a tile that no Iterate computes");
    }
    if (asynchronous_) compute_next(call, false);
  }
  post_request(false);
  order(PIPE_M, PIPE_FIX);
  {
    Instruction store("GetTensorC", PIPE_FIX, site);
    write_tile(store, c, atomic, sequential || asynchronous_);
  }
  deliver("GetTensorC", c, site);
}

void Multiplier::iterate_all(const Matrix& c, uint8_t atomic, bool sequential, bool sync,
                             Site site) {
  post_request(a_.global == nullptr || b_.global == nullptr);
  check(Instruction("IterateAll", PIPE_M, site));
  for (restart(); computed_ < tile_count();) {
    {
      Instruction call("IterateAll", PIPE_M, site);
      compute_next(call, false);
    }
    order(PIPE_M, PIPE_FIX);
    Instruction store("IterateAll", PIPE_FIX, site);
    write_tile(store, c, atomic, sequential);
  }
  iterated_ = computed_;
  if (sync || c.global == nullptr) deliver("IterateAll", c, site);
}

}  // namespace sim
