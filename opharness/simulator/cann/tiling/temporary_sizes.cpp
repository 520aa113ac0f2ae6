// The Get*TmpSize functions and tilings of the high-level APIs, but for SoftMax and the norms.
#include "sim/temporary_sizes.h"

#include "matrix.h"
#include "sim/runtime.h"

namespace AscendC {
using namespace sim::library;

namespace {

void give_factors(Function function, uint32_t size, SIM_FACTORS) {
  const Copies room = copies_for(function, size, false);
  copies = room.factor;
  extra = room.extra;
}

Copies power_copies(bool two_tensors, bool integers, uint32_t size) {
  if (integers) return {two_tensors ? 6u : 7u};
  return copies_for(two_tensors ? Function::Power : Function::PowerToScalar, size, false);
}

bool is_scalar(SIM_SHAPE shape) { return shape.GetDimNum() <= 1 && count_of(shape) == 1; }

TmpSize antiquant_of(SIM_SHAPE src, SIM_SHAPE scale, bool transposed, TensorDataType to) {
  if (to == ge::DT_FLOAT16) return {};
  return antiquant_tmp(src.GetDim(0), count_of(src), count_of(scale), transposed);
}

TmpSize select_of(SIM_SHAPE src0, SIM_SHAPE src1, SIM_SHAPE mask, uint32_t mask_size, bool reuse) {
  const TensorShape& src = count_of(src0) == 1 ? src1 : src0;
  const bool copies_mask =
      !reuse && Matrix(mask).width > 1 && Matrix(mask).width != Matrix(src).width;
  return select_tmp(count_of(src), copies_mask ? count_of(src) * mask_size : 0);
}

// The values of TransposeType.
constexpr uint32_t kNzToNd = 1, kNzToNz = 2, kMatrix = 7;

bool swaps_heads(uint32_t type) {
  if (type != kNzToNd && type != kNzToNz && type != kMatrix) {
    throw std::runtime_error(sim::report_lack("TransposeType " + std::to_string(type), "", "", 0));
  }
  return type == kNzToNd || type == kNzToNz;
}

}  // namespace

#define SIM_DEFINE(name, function)                                                         \
  void Get##name##MaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, SIM_MAX_MIN) { \
    give(math_tmp(Function::function, count_of(shape), size, reuse), max, min);            \
  }                                                                                        \
  void Get##name##TmpBufferFactorSize(uint32_t size, SIM_FACTORS) {                        \
    give_factors(Function::function, size, copies, extra);                                 \
  }
#define SIM_DEFINE_PLAIN(name) SIM_DEFINE(name, name)
SIM_PLAIN_MATH(SIM_DEFINE_PLAIN)
SIM_DEFINE(Clamp, ClampMax)

bool GetExpMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool reuse, SIM_MAX_MIN) {
  give(math_tmp(Function::Exp, count_of(shape), size, reuse), max, min);
  return true;
}
void GetExpTmpBufferFactorSize(uint32_t size, SIM_FACTORS) {
  give_factors(Function::Exp, size, copies, extra);
}

void GetRoundMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE shape, uint32_t size, bool reuse, SIM_MAX_MIN) {
  give(math_tmp(Function::Round, count_of(shape), size, reuse), max, min);
}
void GetRoundTmpBufferFactorSize(SIM_PLATFORM, uint32_t size, SIM_FACTORS) {
  give_factors(Function::Round, size, copies, extra);
}

void GetPowerMaxMinTmpSize(SIM_SHAPE base, SIM_SHAPE exponent, bool integers, uint32_t size, bool,
                           SIM_MAX_MIN) {
  const Copies room = power_copies(!is_scalar(base) && !is_scalar(exponent), integers, size);
  give(room.of(count_of(is_scalar(base) ? exponent : base) * size), max, min);
}
void GetPowerTmpBufferFactorSize(bool base, bool exponent, bool integers, uint32_t size,
                                 SIM_FACTORS) {
  const Copies room = power_copies(base && exponent, integers, size);
  copies = room.factor;
  extra = room.extra;
}

void GetSwiGLUMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, SIM_MAX_MIN, bool reuse) {
  give(math_tmp(Function::SwiGLU, count_of(shape), size, reuse), max, min);
}
void GetSwiGLUTmpBufferFactorSize(uint32_t size, SIM_FACTORS) {
  give_factors(Function::SwiGLU, size, copies, extra);
}

void GetGeluMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, SIM_MAX_MIN) {
  give(math_tmp(Function::Gelu, count_of(shape), size, false), max, min);
}
uint32_t GetGeluMaxTmpSize(SIM_SHAPE shape, uint32_t size) {
  return math_tmp(Function::Gelu, count_of(shape), size, false).most;
}
uint32_t GetGeluMinTmpSize(SIM_SHAPE shape, uint32_t size) {
  return math_tmp(Function::Gelu, count_of(shape), size, false).least;
}

void GetSiluTmpSize(SIM_SHAPE, uint32_t, bool, SIM_MAX_MIN) { max = min = 0; }
void GetSwishTmpSize(SIM_SHAPE, uint32_t, bool, SIM_MAX_MIN) { max = min = 0; }
void GetArangeMaxMinTmpSize(SIM_MAX_MIN) { max = min = 0; }
void GetArithProgressionMaxMinTmpSize(SIM_MAX_MIN) { max = min = 0; }

void GetAscendQuantMaxMinTmpSize(SIM_SHAPE shape, uint32_t, SIM_MAX_MIN) {
  give(quant_tmp(count_of(shape)), max, min);
}
void GetAscendQuantTmpBufferFactorSize(SIM_FACTORS) {
  copies = 2;
  extra = 0;
}

void GetAscendDequantMaxMinTmpSize(SIM_SHAPE shape, uint32_t, SIM_MAX_MIN) {
  give(dequant_tmp(Matrix(shape).rows, Matrix(shape).width), max, min);
}
void GetAscendDequantTmpBufferFactorSize(SIM_SHAPE shape, SIM_FACTORS) {
  copies = shape.GetDimNum() == 1 ? 2 : 1;
  extra = 72 + shape.GetDim(1);
}

void GetAscendAntiQuantMaxMinTmpSize(SIM_SHAPE src, SIM_SHAPE scale, bool transposed,
                                     TensorDataType, TensorDataType to, SIM_MAX_MIN) {
  give(antiquant_of(src, scale, transposed, to), max, min);
}
uint32_t GetAscendAntiQuantMaxTmpSize(SIM_SHAPE src, SIM_SHAPE scale, bool transposed,
                                      TensorDataType, TensorDataType to) {
  return antiquant_of(src, scale, transposed, to).most;
}
uint32_t GetAscendAntiQuantMinTmpSize(SIM_SHAPE src, SIM_SHAPE scale, bool transposed,
                                      TensorDataType, TensorDataType to) {
  return antiquant_of(src, scale, transposed, to).least;
}
void GetAscendAntiQuantTmpBufferFactorSize(SIM_SHAPE src, SIM_SHAPE scale, bool transposed,
                                           TensorDataType, TensorDataType to, SIM_FACTORS) {
  copies = to != ge::DT_FLOAT16 && count_of(scale) == 1;
  extra = copies ? 0 : antiquant_of(src, scale, transposed, to).least;
}

#define SIM_DEFINE_REDUCER(name)                                                                  \
  void GetReduce##name##MaxMinTmpSize(SIM_SHAPE shape, TensorDataType type, ReducePattern axis,   \
                                      bool, bool reuse, SIM_MAX_MIN) {                            \
    give(reduce_tmp(Reducer::name, shape.GetDim(0), shape.GetDim(1), ge::GetSizeByDataType(type), \
                    axis == ReducePattern::AR, reuse),                                            \
         max, min);                                                                               \
  }
SIM_REDUCERS(SIM_DEFINE_REDUCER)

void GetSumMaxMinTmpSize(uint32_t n, uint32_t size, bool, SIM_MAX_MIN) {
  give(sum_tmp(n, size), max, min);
}
void GetMeanMaxMinTmpSize(uint32_t n, uint32_t size, uint32_t sum_size, bool, SIM_MAX_MIN) {
  give(mean_tmp(n, size, sum_size), max, min);
}
void GetMeanTmpBufferFactorSize(uint32_t, SIM_FACTORS) {
  copies = 1;
  extra = 0;
}
void GetCumSumMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, bool along_rows, bool, SIM_MAX_MIN) {
  give(cumsum_tmp(shape.GetDim(0), shape.GetDim(1), size, along_rows), max, min);
}

uint32_t GetConcatTmpSize(SIM_PLATFORM, uint32_t, uint32_t) { return 0; }
uint32_t GetSortTmpSize(SIM_PLATFORM, uint32_t count, uint32_t) { return 8 * count; }

// This is for a later chip's Sort, but CANN answers on any.
void GetSortMaxMinTmpSize(SIM_SHAPE shape, TensorDataType scores, TensorDataType indices,
                          bool reuse, const SortConfig& config, SIM_MAX_MIN) {
  if (config.type == SortType::MERGE_SORT) return give({8 * count_of(shape)}, max, min);
  const bool makes_indices = config.hasDstIndex && !config.hasSrcIndex;
  const int size = ge::GetSizeByDataType(scores);
  const int copied = reuse ? 0 : size + (config.hasSrcIndex ? ge::GetSizeByDataType(indices) : 0);
  const int each = size == 1 ? 7 - 2 * makes_indices : 7 + copied + 4 * makes_indices;
  give({512 + each * round_up(count_of(shape), 32)}, max, min);
}

bool GetTopKMaxMinTmpSize(SIM_PLATFORM, int32_t inner, int32_t outter, bool, bool indexed,
                          TopKMode mode, bool largest, uint32_t, SIM_MAX_MIN) {
  give(top_k_tmp(outter, inner, mode == TopKMode::TOPK_NSMALL, indexed, largest), max, min);
  return true;
}

bool TopKTilingFunc(SIM_PLATFORM, int32_t inner, int32_t outter, int32_t k, uint32_t size,
                    bool indexed, TopKMode mode, bool largest, TopkTiling& tiling) {
  if (size == 0) return false;
  const bool small = mode == TopKMode::TOPK_NSMALL;
  const uint32_t spare = small && !largest ? (4 - size) * inner * outter : 0;
  tiling.tmpLocalSize = (top_k_tmp(outter, inner, small, indexed, largest).least - spare) / size;
  tiling.allDataSize = inner * outter;
  tiling.innerDataSize = (small ? tiling.allDataSize : inner) * 8 / size;
  tiling.kAlignFourBytes = round_up(k, 8);
  tiling.maskOffset = outter * (small ? k : round_up(k, 32 / size));
  if (small) return true;
  tiling.sortRepeat = inner / 32;
  tiling.kAlignTwoBytes = round_up(k, 16);
  tiling.maskVreducev2FourBytes = 2 * k;
  tiling.maskVreducev2TwoBytes = 4 * k;
  return true;
}

void GetBroadCastMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE src, SIM_SHAPE dst, uint32_t size, bool,
                               SIM_MAX_MIN) {
  const Matrix to(dst);
  give(broadcast_tmp(count_of(src), to.rows, to.width, size, src.GetDim(1) == 1), max, min);
}

void GetPadMaxMinTmpSize(SIM_SHAPE shape, uint32_t, SIM_MAX_MIN) {
  give({1024, 64 * round_up(count_of(shape), 16)}, max, min);
}
void PadTilingFunc(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size,
                   PadTiling& tiling) {
  tiling.srcHeight = padded.GetDim(0);
  tiling.srcWidth = padded.GetDim(1);
  tiling.srcOriWidth = original.GetDim(1);
  tiling.tmpBuffer1BlockNum = bytes / 1024;
  tiling.tmpBuffer2Offset = bytes / 1024 * 512 / size;
}

void GetUnPadMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE, uint32_t, SIM_MAX_MIN) { max = min = 0; }
void UnPadTilingFunc(SIM_SHAPE shape, uint32_t, uint32_t, UnPadTiling& tiling) {
  tiling.srcHeight = shape.GetDim(0);
  tiling.srcWidth = shape.GetDim(1);
}

void GetTransposeMaxMinTmpSize(SIM_SHAPE shape, uint32_t size, uint32_t type, SIM_MAX_MIN) {
  const TmpSize of_heads{256 * size, 16 * size * round_up(shape.GetDim(2), 16)};
  give(swaps_heads(type) ? of_heads : TmpSize{}, max, min);
}
void GetTransposeTilingInfo(SIM_SHAPE shape, uint32_t bytes, uint32_t size, uint32_t type,
                            ConfusionTransposeTiling& tiling) {
  tiling.param0 = 32 / size;
  tiling.param1 = shape.GetDim(0);
  tiling.param2 = shape.GetDim(1);
  if (!swaps_heads(type)) return;
  tiling.param3 = round_up(shape.GetDim(3), 16);
  tiling.param4 = round_up(shape.GetDim(2), 16);
  tiling.param6 = bytes / size / 256 * 256;
}

void GetSelectMaxMinTmpSize(SIM_SHAPE src0, SIM_SHAPE src1, uint32_t, SIM_SHAPE mask,
                            uint32_t mask_size, bool reuse, SIM_MAX_MIN) {
  give(select_of(src0, src1, mask, mask_size, reuse), max, min);
}
uint32_t GetSelectMaxTmpSize(SIM_SHAPE src0, SIM_SHAPE src1, uint32_t, SIM_SHAPE mask,
                             uint32_t mask_size, bool reuse) {
  return select_of(src0, src1, mask, mask_size, reuse).most;
}
uint32_t GetSelectMinTmpSize(SIM_SHAPE src0, SIM_SHAPE src1, uint32_t, SIM_SHAPE mask,
                             uint32_t mask_size, bool reuse) {
  return select_of(src0, src1, mask, mask_size, reuse).least;
}

void GetDropOutMaxMinTmpSize(SIM_SHAPE shape, uint32_t, bool, SIM_MAX_MIN) {
  give(dropout_tmp(count_of(shape)), max, min);
}
uint32_t GetDropOutMaxTmpSize(SIM_SHAPE shape, uint32_t, bool) {
  return dropout_tmp(count_of(shape)).most;
}
uint32_t GetDropOutMinTmpSize(SIM_SHAPE shape, uint32_t, bool) {
  return dropout_tmp(count_of(shape)).least;
}

}  // namespace AscendC
