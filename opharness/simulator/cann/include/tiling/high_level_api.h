// The host's side of the high-level APIs: their tilings, and the sizes of their temporary buffers.
// In every Get*MaxMinTmpSize, the largest useful size comes before the smallest that works.
#pragma once

#include "graph/tensor.h"
#include "kernel_tiling/high_level_tiling.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

// Each converts to the kernel's form, so one tiling function fills either.
// clang-format off
#define SIM_ACCESSORS(Type, name)                       \
  void set_##name(Type value) { fields_.name = value; } \
  Type get_##name() const { return fields_.name; }
#define SIM_COUNT(name) SIM_ACCESSORS(uint32_t, name)
#define SIM_CLASS(Name, accessors)          \
  class Name : public TilingBytes<Name> {   \
    ::Name fields_;                         \
   public:                                  \
    operator ::Name&() { return fields_; }  \
    accessors                               \
  };
namespace optiling {
SIM_HIGH_LEVEL_TILINGS(SIM_CLASS, SIM_COUNT, SIM_ACCESSORS)
}  // namespace optiling
#undef SIM_CLASS
#undef SIM_COUNT
#undef SIM_ACCESSORS

#define SIM_PLAIN_MATH(X)                                                                         \
  X(Sigmoid) X(GeGLU) X(ReGlu) X(Tanh) X(Sinh) X(Cosh) X(Asinh) X(Acosh) X(Atanh) X(Erf) X(Erfc)  \
  X(Sin) X(Cos) X(Tan) X(Asin) X(Acos) X(Atan) X(Log) X(Log2) X(Log10) X(Floor) X(Ceil) X(Trunc)  \
  X(Frac) X(Sign) X(Axpy) X(Fmod) X(Xor)
#define SIM_REDUCERS(X) X(Sum) X(Mean) X(Prod) X(Max) X(Min) X(Any) X(All)
// clang-format on

#define SIM_SHAPE const TensorShape&
#define SIM_PLATFORM const platform_ascendc::PlatformAscendC&
#define SIM_MAX_MIN uint32_t &max, uint32_t &min
#define SIM_FACTORS uint32_t &copies, uint32_t &extra

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

// `size` is that of one element, and `bytes` that of the temporary buffer.
#define SIM_DECLARE(name)                                                           \
  void Get##name##MaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN); \
  void Get##name##TmpBufferFactorSize(uint32_t size, SIM_FACTORS);
SIM_PLAIN_MATH(SIM_DECLARE)
SIM_DECLARE(Clamp)
#undef SIM_DECLARE
bool GetExpMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetExpTmpBufferFactorSize(uint32_t size, SIM_FACTORS);
void GetRoundMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetRoundTmpBufferFactorSize(SIM_PLATFORM, uint32_t size, SIM_FACTORS);
void GetPowerMaxMinTmpSize(SIM_SHAPE base, SIM_SHAPE exponent, bool integers, uint32_t size,
                           bool reuse, SIM_MAX_MIN);
void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool integers,
                                 uint32_t size, SIM_FACTORS);
void GetSwiGLUMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN, bool reuse);
void GetSwiGLUTmpBufferFactorSize(uint32_t size, SIM_FACTORS);
void GetGeluMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN);
uint32_t GetGeluMaxTmpSize(SIM_SHAPE, uint32_t size);
uint32_t GetGeluMinTmpSize(SIM_SHAPE, uint32_t size);
void GetSiluTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetSwishTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetArangeMaxMinTmpSize(SIM_MAX_MIN);
void GetArithProgressionMaxMinTmpSize(SIM_MAX_MIN);

uint32_t GetSoftMaxMaxTmpSize(SIM_SHAPE, uint32_t size, bool reuse);
uint32_t GetSoftMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse);
void SoftMaxTilingFunc(SIM_SHAPE, uint32_t size, uint32_t bytes, SoftMaxTiling&);
bool IsBasicBlockInSoftMax(SoftMaxTiling&, uint32_t size = 2);
uint32_t GetLogSoftMaxMaxTmpSize(SIM_SHAPE, uint32_t size, bool reuse);
uint32_t GetLogSoftMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse);
void LogSoftMaxTilingFunc(SIM_SHAPE, uint32_t size, uint32_t bytes, LogSoftMaxTiling&);
uint32_t GetSoftMaxFlashMaxTmpSize(SIM_SHAPE, uint32_t size, bool update, bool reuse);
uint32_t GetSoftMaxFlashMinTmpSize(SIM_SHAPE, uint32_t size, bool update, bool reuse);
void SoftMaxFlashTilingFunc(SIM_SHAPE, uint32_t size, uint32_t bytes, SoftMaxTiling&,
                            bool update = false);
uint32_t GetSoftMaxFlashV2MaxTmpSize(SIM_SHAPE, uint32_t size, uint32_t sumSize, bool update,
                                     bool basic = false, bool withoutBrc = false);
uint32_t GetSoftMaxFlashV2MinTmpSize(SIM_SHAPE, uint32_t size, uint32_t sumSize, bool update,
                                     bool basic = false, bool withoutBrc = false);
void SoftMaxFlashV2TilingFunc(SIM_SHAPE, uint32_t size, uint32_t sumSize, uint32_t bytes,
                              SoftMaxTiling&, bool update, bool basic = false,
                              bool withoutBrc = false);
void GetSoftMaxFlashV3MaxMinTmpSize(SIM_SHAPE, uint32_t size, uint32_t sumSize, SIM_MAX_MIN,
                                    bool update, bool basic = false);
void SoftMaxFlashV3TilingFunc(SIM_SHAPE, uint32_t size, uint32_t sumSize, uint32_t bytes,
                              SoftMaxTiling&, bool update, bool basic = false);
uint32_t GetSoftMaxGradMaxTmpSize(SIM_SHAPE, uint32_t size, bool front, bool reuse);
uint32_t GetSoftMaxGradMinTmpSize(SIM_SHAPE, uint32_t size, bool front, bool reuse);
void SoftMaxGradTilingFunc(SIM_SHAPE, uint32_t size, uint32_t bytes, SoftMaxTiling&,
                           bool front = false);

bool GetRmsNormMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN, bool basic = false);
bool GetRmsNormTilingInfo(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size,
                          RmsNormTiling&, bool basic = false);
void GetLayerNormMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetLayerNormNDTilingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, bool reuse,
                              LayerNormTiling&);
void GetLayerNormNDTillingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, bool reuse,
                               LayerNormTiling&);
void GetLayerNormMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, bool rstd, bool onlyOutput,
                               SIM_MAX_MIN);
void GetLayerNormNDTilingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, bool reuse, bool rstd,
                              LayerNormSeparateTiling&);
bool GetDeepNormMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, bool basic, SIM_MAX_MIN);
bool GetDeepNormTilingInfo(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size,
                           bool reuse, bool basic, DeepNormTiling&);
void GetNormalizeMaxMinTmpSize(SIM_SHAPE, uint32_t weightSize, uint32_t size, bool reuse, bool rstd,
                               bool onlyOutput, SIM_MAX_MIN);
void GetLayerNormGradMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetLayerNormGradNDTilingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, bool reuse,
                                  LayerNormGradTiling&);
void GetLayerNormGradBetaMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetLayerNormGradBetaNDTilingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, bool reuse,
                                      LayerNormGradBetaTiling&);
void GetWelfordUpdateMaxMinTmpSize(SIM_SHAPE, uint32_t size, uint32_t meanSize, bool reuse,
                                   bool inPlace, SIM_MAX_MIN);
void GetWelfordFinalizeMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);

void GetAscendQuantMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN);
void GetAscendQuantTmpBufferFactorSize(SIM_FACTORS);
void GetAscendDequantMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN);
void GetAscendDequantTmpBufferFactorSize(SIM_SHAPE, SIM_FACTORS);
#define SIM_ANTIQUANT \
  SIM_SHAPE src, SIM_SHAPE scale, bool transposed, TensorDataType from, TensorDataType to
void GetAscendAntiQuantMaxMinTmpSize(SIM_ANTIQUANT, SIM_MAX_MIN);
uint32_t GetAscendAntiQuantMaxTmpSize(SIM_ANTIQUANT);
uint32_t GetAscendAntiQuantMinTmpSize(SIM_ANTIQUANT);
void GetAscendAntiQuantTmpBufferFactorSize(SIM_ANTIQUANT, SIM_FACTORS);

#define SIM_DECLARE(name)                                                                    \
  void GetReduce##name##MaxMinTmpSize(SIM_SHAPE, TensorDataType, ReducePattern, bool padded, \
                                      bool reuse, SIM_MAX_MIN);
SIM_REDUCERS(SIM_DECLARE)
#undef SIM_DECLARE
void GetSumMaxMinTmpSize(uint32_t n, uint32_t size, bool reuse, SIM_MAX_MIN);
void GetMeanMaxMinTmpSize(uint32_t n, uint32_t size, uint32_t sumSize, bool reuse, SIM_MAX_MIN);
void GetMeanTmpBufferFactorSize(uint32_t size, SIM_FACTORS);
void GetCumSumMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool lastAxis, bool reuse, SIM_MAX_MIN);

uint32_t GetConcatTmpSize(SIM_PLATFORM, uint32_t count, uint32_t size);
uint32_t GetSortTmpSize(SIM_PLATFORM, uint32_t count, uint32_t size);
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};
void GetSortMaxMinTmpSize(SIM_SHAPE, TensorDataType scores, TensorDataType indices, bool reuse,
                          const SortConfig&, SIM_MAX_MIN);
bool GetTopKMaxMinTmpSize(SIM_PLATFORM, int32_t inner, int32_t outter, bool reuse, bool indexed,
                          TopKMode, bool largest, uint32_t size, SIM_MAX_MIN);
bool TopKTilingFunc(SIM_PLATFORM, int32_t inner, int32_t outter, int32_t k, uint32_t size,
                    bool indexed, TopKMode, bool largest, TopkTiling&);

void GetBroadCastMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE src, SIM_SHAPE dst, uint32_t size,
                               bool reuse, SIM_MAX_MIN);
void GetPadMaxMinTmpSize(SIM_SHAPE, uint32_t size, SIM_MAX_MIN);
void PadTilingFunc(SIM_SHAPE padded, SIM_SHAPE original, uint32_t bytes, uint32_t size, PadTiling&);
void GetUnPadMaxMinTmpSize(SIM_PLATFORM, SIM_SHAPE, uint32_t size, SIM_MAX_MIN);
void UnPadTilingFunc(SIM_SHAPE, uint32_t bytes, uint32_t size, UnPadTiling&);
void GetTransposeMaxMinTmpSize(SIM_SHAPE, uint32_t size, uint32_t type, SIM_MAX_MIN);
void GetTransposeTilingInfo(SIM_SHAPE, uint32_t bytes, uint32_t size, uint32_t type,
                            ConfusionTransposeTiling&);

#define SIM_SELECT \
  SIM_SHAPE src0, SIM_SHAPE src1, uint32_t size, SIM_SHAPE mask, uint32_t maskSize, bool reuse
void GetSelectMaxMinTmpSize(SIM_SELECT, SIM_MAX_MIN);
uint32_t GetSelectMaxTmpSize(SIM_SELECT);
uint32_t GetSelectMinTmpSize(SIM_SELECT);
void GetDropOutMaxMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse, SIM_MAX_MIN);
uint32_t GetDropOutMaxTmpSize(SIM_SHAPE, uint32_t size, bool reuse);
uint32_t GetDropOutMinTmpSize(SIM_SHAPE, uint32_t size, bool reuse);

// Their older names.
inline constexpr auto& GetConfusionTransposeMaxMinTmpSize = GetTransposeMaxMinTmpSize;
inline constexpr auto& GetConfusionTransposeTilingInfo = GetTransposeTilingInfo;
inline constexpr auto& GetSelectWithBytesMaskMaxMinTmpSize = GetSelectMaxMinTmpSize;
inline constexpr auto& GetSelectWithBytesMaskMaxTmpSize = GetSelectMaxTmpSize;
inline constexpr auto& GetSelectWithBytesMaskMinTmpSize = GetSelectMinTmpSize;

}  // namespace AscendC
