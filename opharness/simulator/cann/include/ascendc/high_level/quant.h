// AscendQuant, AscendDequant and AscendAntiQuant.
#pragma once

#include "ascendc/high_level/arguments.h"

namespace AscendC {

// Counts that are fixed at compile time, and then replace the call's own.
struct AscendQuantConfig {
  constexpr AscendQuantConfig(uint32_t count, uint32_t offsets, uint32_t scales, uint32_t bytes)
      : calcCount(count), offsetCount(offsets), scaleCount(scales), workLocalSize(bytes) {}

  uint32_t calcCount, offsetCount, scaleCount, workLocalSize;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG = {0, 0, 0, 0};

enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
  uint32_t m, n, calCount;
};

struct AntiQuantShapeInfo {
  uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

}  // namespace AscendC

namespace sim::library {

// A scale or an offset: one for each channel, or one for all.
struct Factor {
  template <typename T>
  Factor(const AscendC::LocalTensor<T>& each, Extent channels = {})
      : tensor(each), count(channels.of(tensor)) {}
  template <typename Format>
  Factor(Float16<Format> value) : scalar(as_float(value)) {}
  Factor(float value) : scalar(value) {}

  Tensor tensor;
  uint32_t count = 1;
  float scalar = 0;
};

void quantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
              const Factor& offset, Extent count, const AscendC::AscendQuantConfig& config);
void dequantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
                AscendC::DequantParams p, AscendC::DeQuantMode mode);
void dequantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
                Extent count);
void antiquantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& offset,
                  const Factor& scale, uint32_t k, AscendC::AntiQuantShapeInfo info,
                  bool transposed);

}  // namespace sim::library

// clang-format off
#define SIM_QUANT(parameters, scale, offset, count)                                                \
  SIM_API(AscendQuant,                                                                             \
          (typename T, bool = false, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG),  \
          (SIM_OF(int8_t) dst, SIM_OF(T) src), parameters,                                         \
    SIM_TAKES(AscendQuant, T, SIM_FLOATS);                                                         \
    sim::library::quantise(caller, dst, src, scale, offset, count, config))

#define SIM_DEQUANT(Scale, parameters, ...)                                                        \
  SIM_API(AscendDequant,                                                                           \
          (typename T, typename S, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW),       \
          (SIM_OF(T) dst, SIM_OF(int32_t) src, Scale scale), parameters,                           \
    static_assert(std::is_same_v<T, half>                                                          \
                      ? std::is_same_v<Scale, SIM_OF(uint64_t)>                                    \
                      : sim::is_one_of<T, float, bfloat16_t> && sim::is_one_of<S, float, bfloat16_t>, \
                  "on Atlas A2, AscendDequant gives half from a tensor of uint64_t scales, and "   \
                  "float or bfloat16_t from scales of either");                                    \
    sim::library::dequantise(caller, dst, src, __VA_ARGS__))

#define SIM_ANTIQUANT(FORMS, factors, offset, scale)                                               \
  FORMS(AscendAntiQuant, (typename U, typename T, bool transposed),                                \
        (SIM_OF(T) dst, SIM_OF(U) src, SIM_LIST factors),                                          \
        (uint32_t k, const AntiQuantShapeInfo& info = {}),                                         \
    SIM_TAKES(AscendAntiQuant, U, int8_t, int4b_t);                                                \
    SIM_TAKES(AscendAntiQuant, T, half, bfloat16_t);                                               \
    sim::library::antiquantise(caller, dst, src, offset, scale, k, info, transposed))

namespace AscendC {

SIM_QUANT((float scale, float offset, sim::library::Extent count = {}), scale, offset, count)
SIM_QUANT((SIM_OF(T) scale, T offset), scale, offset, {})
SIM_QUANT((SIM_OF(T) scale, SIM_OF(T) offset), scale, offset, {})
SIM_QUANT((SIM_OF(T) scale, T offset, uint32_t scales, uint32_t count),
          sim::library::Factor(scale, scales), offset, count)
SIM_QUANT((SIM_OF(T) scale, SIM_OF(T) offset, uint32_t scales, uint32_t offsets, uint32_t count),
          sim::library::Factor(scale, scales), sim::library::Factor(offset, offsets), count)

SIM_DEQUANT(SIM_OF(S), (DequantParams p), scale, p, mode)
SIM_DEQUANT(SIM_OF(S), (sim::library::Extent count = {}), scale, count)
SIM_DEQUANT(S, (DequantParams p), scale, p, mode)

SIM_ANTIQUANT(SIM_API, (SIM_OF(T) offset, SIM_OF(T) scale), offset, scale)
SIM_ANTIQUANT(SIM_API, (T offset, T scale), offset, scale)
SIM_ANTIQUANT(SIM_GIVEN_TMP, (SIM_OF(T) scale), 0.0f, scale)
SIM_ANTIQUANT(SIM_GIVEN_TMP, (T scale), 0.0f, scale)

}  // namespace AscendC
// clang-format on

#undef SIM_QUANT
#undef SIM_DEQUANT
#undef SIM_ANTIQUANT
