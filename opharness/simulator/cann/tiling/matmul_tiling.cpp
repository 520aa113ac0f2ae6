#include <algorithm>
#include <cstdio>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "tiling/tiling_api.h"

namespace matmul_tiling {
namespace {

using platform_ascendc::CoreMemType;

constexpr int64_t kFractal = 16;  // the side of the cube's tile
constexpr int64_t kSumBytes = 4;  // L0C holds float or int32

struct NoTiling : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool holds, const char* otherwise) {
  if (!holds) throw NoTiling(otherwise);
}

int64_t parts(int64_t size, int64_t part) { return (size + part - 1) / part; }
int64_t round_up(int64_t size, int64_t unit) { return parts(size, unit) * unit; }
int64_t given_or(int64_t given, int64_t otherwise) { return given > 0 ? given : otherwise; }

int64_t capacity(CoreMemType memory, int32_t allowed = -1) {
  uint64_t bytes = 0;
  platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreMemSize(memory, bytes);
  return allowed < 0 ? bytes : std::min<int64_t>(allowed, bytes);
}

int64_t bits_of(DataType type) {
  if (type == DataType::DT_INT4) return 4;
  if (type == DataType::DT_INT8) return 8;
  return type == DataType::DT_FLOAT || type == DataType::DT_INT32 ? 32 : 16;
}

int32_t set_axes(std::initializer_list<int32_t*> fields, std::initializer_list<int32_t> sizes) {
  if (std::min(sizes) <= 0) return -1;
  for (size_t i = 0; i < sizes.size(); ++i) *fields.begin()[i] = sizes.begin()[i];
  return 0;
}

}  // namespace

int32_t MatmulApiTilingBase::SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  ::TCubeTiling& t = layouts_;
  return set_axes(
      {&t.ALayoutInfoB, &t.ALayoutInfoS, &t.ALayoutInfoN, &t.ALayoutInfoG, &t.ALayoutInfoD},
      {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  ::TCubeTiling& t = layouts_;
  return set_axes(
      {&t.BLayoutInfoB, &t.BLayoutInfoS, &t.BLayoutInfoN, &t.BLayoutInfoG, &t.BLayoutInfoD},
      {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
  ::TCubeTiling& t = layouts_;
  return set_axes(
      {&t.CLayoutInfoB, &t.CLayoutInfoS1, &t.CLayoutInfoN, &t.CLayoutInfoG, &t.CLayoutInfoS2},
      {b, s, n, g, d});
}

int32_t MatmulApiTilingBase::SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m,
                                                   int32_t n, int32_t k) {
  return SetALayout(batchA, m, 1, 1, k) | SetBLayout(batchB, n, 1, 1, k) |
         SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
}

// The original shape gives the rows' lengths, and the shape what is multiplied. Each stands in
// for the other where it was left out.
void MatmulApiTilingBase::TakeShape() {
  if (shape_.m == -1) shape_.m = original_.m;
  if (shape_.n == -1) shape_.n = original_.n;
  if (shape_.k == -1) shape_.k = original_.k;
  require(shape_.m > 0 && shape_.n > 0 && shape_.k > 0, "M, N and K must be at least 1");
  result_.M = given_or(original_.m, shape_.m);
  result_.N = given_or(original_.n, shape_.n);
  result_.Ka = given_or(original_.k, shape_.k);
  result_.Kb = given_or(original_kb_, shape_.k);
}

// Picks the grid whose busiest core has least to do. A row that a tile loads costs as much as about
// 64 elements that it computes. Some of CANN's samples count on its tiler's habits, which this
// keeps: equal shares; on a tie, the grid whose cores load fewest distinct rows at once; and no
// split of an A that is in L1 and one tile high.
void MatmulApiTilingBase::ShareAmongCores() {
  require(cores_ > 0, "SetDim must be given at least 1");
  const auto share = [](int64_t size, int64_t cores, int32_t fixed, int32_t base, int32_t align) {
    const int64_t unit = std::lcm(given_or(base, kFractal), given_or(align, 1));
    return std::min(size, given_or(fixed, round_up(parts(size, cores), unit)));
  };
  // A core's share starts on a byte and, in NZ, on a strip of 32 bytes.
  const auto aligned = [](int32_t asked, const Operand& operand) {
    const bool whole = operand.format == CubeFormat::NZ || operand.type == DataType::DT_INT4;
    return std::lcm(given_or(asked, 1), whole ? 256 / bits_of(operand.type) : 1);
  };
  const int64_t alignM = aligned(alignment_.m, a_), alignN = aligned(aligned(alignment_.n, b_), c_);
  const int64_t baseM = given_or(fixed_base_.m, 128), baseN = given_or(fixed_base_.n, 256);
  std::pair<int64_t, int64_t> least{std::numeric_limits<int64_t>::max(), 0};
  const bool keeps_a_whole = a_.position == TPosition::TSCM && shape_.m <= baseM;
  for (int64_t alongM = keeps_a_whole ? 1 : cores_; alongM > 0; --alongM) {
    const int64_t m = share(shape_.m, alongM, fixed_single_.m, fixed_base_.m, alignM);
    const int64_t alongN = std::max<int64_t>(1, cores_ / parts(shape_.m, m));
    const int64_t n = share(shape_.n, alongN, fixed_single_.n, fixed_base_.n, alignN);
    int64_t work = round_up(m, kFractal) * round_up(n, kFractal) +
                   64 * (m * parts(n, baseN) + n * parts(m, baseM));
    if (shape_.m % m != 0 || shape_.n % n != 0) work += work / 8;
    const std::pair cost{work, parts(shape_.m, m) * baseM + parts(shape_.n, n) * baseN};
    if (cost >= least) continue;
    least = cost;
    result_.singleCoreM = m;
    result_.singleCoreN = n;
    result_.usedCoreNum = std::min<int64_t>(cores_, parts(shape_.m, m) * parts(shape_.n, n));
  }
  result_.singleCoreK = std::min<int64_t>(shape_.k, given_or(fixed_single_.k, shape_.k));
  if (!split_k_) return;

  // The cores that M and N leave idle share K, in pieces that suit NZ of any type.
  const int64_t alongK = cores_ / result_.usedCoreNum;
  result_.singleCoreK = share(shape_.k, alongK, fixed_single_.k, 64, alignment_.k);
  result_.usedCoreNum *= std::min(alongK, parts(shape_.k, result_.singleCoreK));
}

void MatmulApiTilingBase::ChooseBaseTile() {
  const int64_t mostM = round_up(result_.singleCoreM, kFractal);
  const int64_t mostN = round_up(result_.singleCoreN, kFractal);
  int64_t m = given_or(fixed_base_.m, std::min<int64_t>(128, mostM));
  int64_t n = given_or(fixed_base_.n, std::min<int64_t>(256, mostN));
  require(m % kFractal == 0 && n % kFractal == 0, "baseM and baseN must be multiples of 16");
  require(m <= mostM && n <= mostN,
          "baseM and baseN may not exceed one core's M and N, rounded up to 16");

  const int64_t l0c = capacity(CoreMemType::L0_C, space_.l0c);
  int64_t room = l0c / kSumBytes;
  if (c_.position != TPosition::GM) {
    room = std::min(room, capacity(CoreMemType::UB, space_.ub) * 8 / bits_of(c_.type));
  }
  while (m * n > room) {
    const bool canShrinkM = fixed_base_.m <= 0 && m > kFractal;
    const bool canShrinkN = fixed_base_.n <= 0 && n > kFractal;
    require(canShrinkM || canShrinkN,
            "a baseM by baseN tile does not fit L0C, or UB if C is there");
    int64_t& side = canShrinkN && (n >= m || !canShrinkM) ? n : m;
    side = round_up(side / 2, kFractal);
  }

  // As deep a tile as leaves room for two in L0A, L0B and L1.
  const int64_t bits = bits_of(a_.type);
  const int64_t unit = std::max(kFractal, 256 / bits);
  const int64_t l1 = capacity(CoreMemType::L1, space_.l1) - (has_bias_ ? n * kSumBytes : 0) -
                     (dequant_ == DequantType::TENSOR ? n * 8 : 0);
  const int64_t deepest =
      std::min(capacity(CoreMemType::L0_A) / std::max(m, n), l1 / (m + n)) * 8 / bits;
  const int64_t k = given_or(fixed_base_.k, std::clamp(deepest / 2 / unit * unit, unit,
                                                       round_up(result_.singleCoreK, unit)));
  require(k <= deepest, "the tiles of A and B do not fit L0A, L0B or L1");

  result_.baseM = m;
  result_.baseN = n;
  result_.baseK = k;
  result_.depthA1 = result_.depthB1 = result_.dbL0A = result_.dbL0B = 2 * k <= deepest ? 2 : 1;
  result_.dbL0C = 2 * m * n * kSumBytes <= l0c ? 2 : 1;
  result_.shareL1Size = (m + n) * k * bits / 8 * result_.depthA1;
  result_.shareL0CSize = m * n * kSumBytes;
}

int64_t MatmulApiTilingBase::GetTiling(::TCubeTiling& tiling) {
  result_ = layouts_;
  try {
    TakeShape();
    ShareAmongCores();
    ChooseBaseTile();
  } catch (const NoTiling& reason) {
    std::fprintf(stderr, "GetTiling failed for M=%d, N=%d, K=%d: %s\n", shape_.m, shape_.n,
                 shape_.k, reason.what());
    result_ = {};
    return -1;
  }
  result_.isBias = has_bias_;
  result_.iterateOrder = traverse_ == MatrixTraverse::FIRSTN;
  result_.stepM = result_.stepN = result_.stepKa = result_.stepKb = 1;
  result_.batchM = result_.batchN = result_.singleBatchM = result_.singleBatchN = 1;
  tiling = result_;
  return 0;
}

int64_t MatmulApiTilingBase::GetTiling(optiling::TCubeTiling& tiling) {
  ::TCubeTiling fields;
  if (GetTiling(fields) == -1) return -1;
  tiling = optiling::TCubeTiling(fields);
  return 0;
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
  if (result_.usedCoreNum == 0) return -1;
  m = result_.singleCoreM;
  n = result_.singleCoreN;
  k = result_.singleCoreK;
  return 0;
}

int32_t MultiCoreMatmulTiling::GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
  if (result_.usedCoreNum == 0) return -1;
  cores = result_.usedCoreNum;
  alongM = parts(shape_.m, result_.singleCoreM);
  alongN = parts(shape_.n, result_.singleCoreN);
  return 0;
}

}  // namespace matmul_tiling
