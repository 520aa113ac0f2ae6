// The norms take as many whole rows in each round as their temporary buffer has room for.
#include "matrix.h"

namespace AscendC {
using namespace sim::library;

namespace {

// A shape of B, S and H, which may be followed by H without its padding.
struct Tokens {
  explicit Tokens(SIM_SHAPE shape) : Tokens(shape, shape.GetDim(3)) {}
  Tokens(SIM_SHAPE shape, int64_t unpadded)
      : b(shape.GetDim(0)), s(shape.GetDim(1)), pitch(shape.GetDim(2)), width(unpadded) {}

  uint32_t rows() const { return b * s; }
  bool in_basic_blocks() const { return pitch > 0 && pitch % 64 == 0 && rows() % 8 == 0; }
  bool pads(SIM_SHAPE original, uint32_t size) const {
    return original.GetDimNum() == 3 && original.GetDim(0) == b && original.GetDim(1) == s &&
           width > 0 && width <= pitch && pitch * size % 32 == 0 && rows() > 0;
  }

  template <typename Tiling>
  void describe(Tiling& tiling) const {
    tiling.bLength = b;
    tiling.sLength = s;
    tiling.hLength = pitch;
    tiling.originalHLength = width;
  }

  uint32_t b, s, pitch, width;
};

// The rows that fit when each takes `copies` copies, after `reserved` floats.
uint32_t rows_in(uint32_t bytes, uint32_t reserved, uint32_t copies, uint32_t pitch) {
  return pitch == 0 || bytes / 4 < reserved ? 0 : (bytes / 4 - reserved) / copies / pitch;
}

uint32_t layer_norm_copies(uint32_t size, bool reuse) { return reuse && size == 4 ? 2 : 3; }
uint32_t grad_copies(uint32_t size, bool reuse) { return size == 2 ? 9 : reuse ? 4 : 6; }

template <typename Tiling>
void plan_rounds(Tiling& tiling, uint32_t rows, uint32_t pitch, uint32_t pass, uint32_t bytes,
                 uint32_t reserved, uint32_t copies) {
  tiling.inputXSize = rows * pitch;
  tiling.meanVarSize = rows;
  tiling.numberOfTmpBuf = copies;
  tiling.varianceTmpTensorSize = round_up(rows, 8);
  tiling.tmpBufSize = bytes / 4;
  tiling.oneTmpSize = tiling.inputRoundSize = pass * pitch;
  tiling.firstTmpStartPos = reserved;
  tiling.secondTmpStartPos = reserved + pass * pitch;
  tiling.loopRound = rows / pass;
  tiling.meanVarRoundSize = pass;
  tiling.meanVarTailSize = rows % pass;
  tiling.meanVarTailPos = rows - rows % pass;
  tiling.inputTailSize = tiling.meanVarTailSize * pitch;
  tiling.inputTailPos = tiling.meanVarTailPos * pitch;
}

template <typename Tiling>
bool plan_layer_norm(Tiling& tiling, Tokens x, uint32_t bytes, uint32_t size, bool reuse,
                     bool basic) {
  const uint32_t moments = round_up(x.rows(), 8), reserved = size == 4 ? 0 : 2 * moments;
  const uint32_t copies = layer_norm_copies(size, reuse);
  uint32_t pass = std::min(x.rows(), rows_in(bytes, reserved, copies, x.pitch));
  if (basic && pass > 8) pass -= pass % 8;
  if (pass == 0) return false;
  x.describe(tiling);
  plan_rounds(tiling, x.rows(), x.pitch, pass, bytes, reserved, copies);
  tiling.meanTmpTensorSize = tiling.varianceTmpTensorPos = moments;
  tiling.thirdTmpStartPos = tiling.secondTmpStartPos + tiling.oneTmpSize;
  tiling.bshCurLength = tiling.oneTmpSize;
  tiling.bsCurLength = pass;
  tiling.lastDimValueBack = 1.0f / x.width;
  return true;
}

}  // namespace

bool GetRmsNormMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, SIM_MAX_MIN, bool basic) {
  const Tokens x(shape);
  if (basic && (!x.in_basic_blocks() || x.pitch >= 2048)) return false;
  const uint32_t row = x.pitch * (size == 2 ? 8 : 4);
  give({row + 32, x.rows() * row + 4 * round_up(x.rows(), 32 / size)}, max, min);
  return true;
}

bool GetRmsNormTilingInfo(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size,
                          RmsNormTiling& tiling, bool basic) {
  const Tokens x(padded, original.GetDim(2));
  uint32_t max, min;
  if (padded.GetDimNum() != 3 || !x.pads(original, size) ||
      !GetRmsNormMaxMinTmpSize(padded, size, max, min, basic) || bytes < min) {
    return false;
  }
  const uint32_t copies = size == 2 ? 2 : 1;
  uint32_t pass = std::min(x.rows(), rows_in(bytes, 0, copies, x.pitch));
  while (pass * copies * x.pitch + round_up(pass, 8) > bytes / 4) --pass;
  pass = !basic ? std::min(pass, 255u) : pass < 8 ? pass : pass - pass % 8;
  x.describe(tiling);
  tiling.reciprocalOfHLength = 1.0f / x.width;
  tiling.mainBsLength = pass;
  tiling.mainBshLength = pass * x.pitch;
  tiling.mainBsLengthAlign = round_up(pass, 8);
  tiling.loopRound = x.rows() / pass;
  tiling.tailBsLength = x.rows() % pass;
  tiling.tailBshLength = tiling.tailBsLength * x.pitch;
  tiling.inputTailPos = tiling.loopRound * tiling.mainBshLength;
  return true;
}

void GetLayerNormMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, SIM_MAX_MIN) {
  const Tokens x(shape);
  const uint64_t moments = 8 * round_up(x.rows(), 8), each = 4 * layer_norm_copies(size, reuse);
  give({moments + each * round_up(x.pitch, 8), moments + each * round_up(x.rows() * x.pitch, 8)},
       max, min);
}

void GetLayerNormNDTilingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, bool reuse,
                              LayerNormTiling& tiling) {
  plan_layer_norm(tiling, Tokens(shape), bytes, size, reuse, false);
}

void GetLayerNormNDTillingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, bool reuse,
                               LayerNormTiling& tiling) {
  GetLayerNormNDTilingInfo(shape, bytes, size, reuse, tiling);
}

void GetNormalizeMaxMinTmpSize(SIM_SHAPE shape, uint32_t weight_size, uint32_t size, bool, bool,
                               bool, SIM_MAX_MIN) {
  give(normalize_tmp(shape.GetDim(0), round_up(shape.GetDim(1), 32 / size), weight_size), max, min);
}

void GetLayerNormMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, bool rstd,
                               bool only_output, SIM_MAX_MIN) {
  GetNormalizeMaxMinTmpSize(shape, size, size, reuse, rstd, only_output, max, min);
  const uint64_t variances = 4 * round_up(shape.GetDim(0), 8);
  give({min + variances, max + variances}, max, min);
}

void GetLayerNormNDTilingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, bool, bool,
                              LayerNormSeparateTiling& tiling) {
  const uint32_t rows = shape.GetDim(0), width = shape.GetDim(1);
  const uint32_t pitch = round_up(width, 32 / size), reserved = round_up(rows, 8);
  const uint32_t pass = std::min(rows, rows_in(bytes, reserved, 2, pitch));
  if (pass == 0) return;
  plan_rounds(tiling, rows, pitch, pass, bytes, reserved, 2);
  tiling.aLength = rows;
  tiling.rLength = width;
  tiling.arCurLength = tiling.oneTmpSize;
  tiling.aCurLength = pass;
  tiling.rValueBack = 1.0f / width;
}

bool GetDeepNormMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, bool basic, SIM_MAX_MIN) {
  if (basic && !Tokens(shape).in_basic_blocks()) return false;
  GetLayerNormMaxMinTmpSize(shape, size, reuse, max, min);
  return true;
}

bool GetDeepNormTilingInfo(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size,
                           bool reuse, bool basic, DeepNormTiling& tiling) {
  const Tokens x(padded, original.GetDim(2));
  uint32_t max, min;
  return GetDeepNormMaxMinTmpSize(padded, size, reuse, basic, max, min) && bytes >= min &&
         x.pads(original, size) && x.pitch <= 2040 && (!basic || x.width == x.pitch) &&
         plan_layer_norm(tiling, x, bytes, size, reuse, basic);
}

void GetLayerNormGradMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, SIM_MAX_MIN) {
  const Tokens x(shape);
  const uint64_t row = x.pitch * size * grad_copies(size, reuse);
  give({row * std::min(x.rows(), x.pitch), row * std::max(x.rows(), x.pitch)}, max, min);
}

// CANN rounds the rows of a pass up, so this tiling may need more than `bytes`.
void GetLayerNormGradNDTilingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, bool reuse,
                                  LayerNormGradTiling& tiling) {
  const Tokens x(shape);
  const uint32_t pass = round_up(rows_in(bytes, 0, grad_copies(size, reuse), x.pitch), 32 / size);
  if (pass == 0) return;
  x.describe(tiling);
  tiling.stackBufferSize = bytes;
  tiling.nohCalSize = pass;
  tiling.oneCalSize = pass * x.pitch;
  tiling.loopNum = x.rows() / pass;
  tiling.nohTailSize = x.rows() % pass;
  tiling.tailSize = tiling.nohTailSize * x.pitch;
}

void GetLayerNormGradBetaMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool, SIM_MAX_MIN) {
  const Tokens x(shape);
  const uint64_t row = x.pitch * (size == 2 ? 16 : 8);
  give({row, row * x.rows()}, max, min);
}

void GetLayerNormGradBetaNDTilingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, bool,
                                      LayerNormGradBetaTiling& tiling) {
  const Tokens x(shape);
  const uint32_t copies = size == 2 ? 2 : 1, reserved = size == 2 ? 2 * x.pitch : 0;
  const uint32_t pass = std::min(x.rows(), rows_in(bytes, reserved, copies, x.pitch));
  if (pass == 0) return;
  x.describe(tiling);
  tiling.stackBufferSize = bytes / 4;
  tiling.bsLength = x.rows();
  tiling.bshLength = x.rows() * x.pitch;
  tiling.numberOfTmpBuf = copies;
  tiling.bsCurLength = pass;
  tiling.oneCalSize = tiling.bshCurLength = pass * x.pitch;
  tiling.loopRound = x.rows() / pass;
  tiling.bsTailSize = x.rows() % pass;
  tiling.inputTailSize = tiling.bsTailSize * x.pitch;
  tiling.inputTailPos = tiling.bshLength - tiling.inputTailSize;
}

void GetWelfordUpdateMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, uint32_t, bool reuse, bool,
                                   SIM_MAX_MIN) {
  give(welford_update_tmp(count_of(shape), size, reuse), max, min);
}

void GetWelfordFinalizeMaxMinTmpSize(SIM_SHAPE shape, uint32_t, bool, SIM_MAX_MIN) {
  give(welford_finalize_tmp(shape.GetDim(0)), max, min);
}

}  // namespace AscendC
