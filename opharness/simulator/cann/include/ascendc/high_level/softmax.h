// The SoftMax family. A row's maximum or sum fills a 32-byte block, unless the config says not.
#pragma once

#include "ascendc/high_level/arguments.h"
#include "sim/softmax_tiling.h"

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
  constexpr SoftmaxConfig(bool check, uint32_t rows = 0, uint32_t width = 0,
                          SoftmaxMode outputs = SoftmaxMode::SOFTMAX_NORMAL)
      : isCheckTiling(check), oriSrcM(rows), oriSrcK(width), mode(outputs) {}

  bool isCheckTiling;
  uint32_t oriSrcM, oriSrcK;
  SoftmaxMode mode;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG = {true};

struct SoftMaxShapeInfo {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

struct SoftMaxParams {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
  uint32_t loopCnt = 1, splitMeanCnt = 8;
  float alpha = 0.9375;
};

}  // namespace AscendC

namespace sim::library {

struct SoftmaxShape {
  const SoftMaxTiling& tiling;
  AscendC::SoftMaxShapeInfo info;
  bool basic = false;
  AscendC::SoftmaxConfig config = AscendC::SOFTMAX_DEFAULT_CFG;
};

// What the flash forms carry from one tile of a row to the next.
struct Running {
  Tensor sum, max, mean = {};
};

void softmax(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
             const SoftmaxShape& shape, bool log = false);
void simple_softmax(const Caller& caller, const Tensor& dst, const Running& in, const Tensor& src,
                    const SoftmaxShape& shape);
// `in` is null for a row's first tile.
void flash(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
           const Tensor& factor, const Running* in, const SoftmaxShape& shape);
void flash_v2(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
              const Tensor& factor, const Running* in, const SoftmaxShape& shape,
              const Tensor& tile_max = {});
void flash_v3(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
              const Tensor& factor, const Running* in, const SoftMaxTiling& tiling,
              const AscendC::SoftMaxParams& params);
void softmax_grad(const Caller& caller, const Tensor& dst, const Tensor& grad, const Tensor& src,
                  const SoftmaxShape& shape, bool front);
bool adjust_softmax(const Caller& caller, const Tensor& rows, const Tensor& max, uint32_t from,
                    float to, AscendC::SoftMaxShapeInfo info, bool one_lane);

}  // namespace sim::library

// clang-format off
#define SIM_CONFIG const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG
#define SIM_TILING const SoftMaxTiling& tiling
#define SIM_INFO const SoftMaxShapeInfo& info = {}
#define SIM_ND(name)                                     \
  static_assert(!nz, "isDataFormatNZ is not simulated"); \
  SIM_TAKES(name, T, SIM_FLOATS)

// X is the type of the rows, and S that of their sums and maxima.
#define SIM_SOFTMAXES(X, S)                                                                        \
  SIM_API(SoftMax, (typename T, bool = false, bool basic = false, bool nz = false, SIM_CONFIG),    \
          (SIM_OF(X) dst, SIM_OF(S) sum, SIM_OF(S) max, SIM_OF(X) src), (SIM_TILING, SIM_INFO),    \
    SIM_ND(SoftMax);                                                                               \
    sim::library::softmax(caller, dst, {sum, max}, src, {tiling, info, basic, config}))            \
  SIM_API(SimpleSoftMax,                                                                           \
          (typename T, bool = false, bool basic = false, bool nz = false, SIM_CONFIG),             \
          (SIM_OF(X) dst, SIM_OF(S) sum, SIM_OF(S) max, SIM_OF(X) src), (SIM_TILING, SIM_INFO),    \
    SIM_ND(SimpleSoftMax);                                                                         \
    sim::library::simple_softmax(caller, dst, {sum, max}, src, {tiling, info, basic, config}))     \
  SIM_API(SoftmaxFlash, (typename T, bool = false, bool basic = false),                            \
          (SIM_OF(X) dst, SIM_OF(S) sum, SIM_OF(S) max, SIM_OF(X) src, SIM_OF(X) expMax,           \
           SIM_OF(S) inSum, SIM_OF(S) inMax), (SIM_TILING, bool update = false, SIM_INFO),         \
    SIM_TAKES(SoftmaxFlash, T, SIM_FLOATS);                                                        \
    const sim::library::Running in{inSum, inMax};                                                  \
    sim::library::flash(caller, dst, {sum, max}, src, expMax, update ? &in : nullptr,              \
                        {tiling, info, basic}))                                                    \
  SIM_API(SoftmaxFlashV2, SIM_V2_HEAD,                                                             \
          (SIM_OF(X) dst, SIM_OF(S) sum, SIM_OF(S) max, SIM_OF(X) src, SIM_OF(X) expMax,           \
           SIM_OF(S) inSum, SIM_OF(S) inMax), (SIM_TILING, SIM_INFO),                              \
    SIM_ND(SoftmaxFlashV2);                                                                        \
    const sim::library::Running in{inSum, inMax};                                                  \
    sim::library::flash_v2(caller, dst, {sum, max}, src, expMax, update ? &in : nullptr,           \
                           {tiling, info, basic, config}))
#define SIM_V2_HEAD \
  (typename T, bool update = false, bool = false, bool basic = false, bool nz = false, SIM_CONFIG)

namespace AscendC {

SIM_SOFTMAXES(T, T)
SIM_SOFTMAXES(half, float)

SIM_API(SoftMax, (typename T, bool = false, bool = false, SIM_CONFIG),
        (SIM_OF(T) dst, SIM_OF(T) src), (SIM_TILING, SIM_INFO),
  SIM_TAKES(SoftMax, T, SIM_FLOATS);
  sim::library::softmax(caller, dst, {}, src, {tiling, info, false, config}))

// A card tiles this one afresh on every call.
SIM_GIVEN_TMP(LogSoftMax, (typename T, bool = false, bool nz = false),
              (SIM_OF(T) dst, SIM_OF(T) sum, SIM_OF(T) max, SIM_OF(T) src),
              (const LogSoftMaxTiling&, SIM_INFO),
  SIM_ND(LogSoftMax);
  sim::library::softmax(caller, dst, {sum, max}, src, {{}, info}, true))

SIM_API(SoftmaxFlashV2, SIM_V2_HEAD,
        (SIM_OF(T) dst, SIM_OF(T) tileMax, SIM_OF(T) sum, SIM_OF(T) max, SIM_OF(T) src,
         SIM_OF(T) expMax, SIM_OF(T) inSum, SIM_OF(T) inMax), (SIM_TILING, SIM_INFO),
  SIM_ND(SoftmaxFlashV2);
  const sim::library::Running in{inSum, inMax};
  sim::library::flash_v2(caller, dst, {sum, max}, src, expMax, update ? &in : nullptr,
                         {tiling, info, basic, config}, tileMax))

SIM_API(SoftmaxFlashV3,
        (typename T, typename U, bool update = false, bool = false, bool = false, bool = false,
         const SoftmaxConfig& = SOFTMAX_DEFAULT_CFG),
        (SIM_OF(T) dst, SIM_OF(U) mean, SIM_OF(U) sum, SIM_OF(U) max, SIM_OF(T) src,
         SIM_OF(T) expMax, SIM_OF(U) inMean, SIM_OF(U) inSum, SIM_OF(U) inMax),
        (SIM_TILING, const SoftMaxParams& params),
  SIM_TAKES(SoftmaxFlashV3, T, half);
  SIM_TAKES(SoftmaxFlashV3, U, float);
  const sim::library::Running in{inSum, inMax, inMean};
  sim::library::flash_v3(caller, dst, {sum, max, mean}, src, expMax, update ? &in : nullptr, tiling,
                         params))

SIM_API(SoftmaxGrad, (typename T, bool = false, bool nz = false),
        (SIM_OF(T) dst, SIM_OF(T) grad, SIM_OF(T) src), (SIM_TILING, bool front = false, SIM_INFO),
  SIM_ND(SoftmaxGrad);
  sim::library::softmax_grad(caller, dst, grad, src, {tiling, info}, front))

SIM_API(SoftmaxGradFront, (typename T, bool basic = false, bool nz = false),
        (SIM_OF(T) dst, SIM_OF(T) grad, SIM_OF(T) src), (SIM_TILING, SIM_INFO),
  SIM_ND(SoftmaxGradFront);
  sim::library::softmax_grad(caller, dst, grad, src, {tiling, info, basic}, true))
// clang-format on

template <typename T, typename U, bool nz = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(SIM_OF(T) rows, SIM_OF(U) max, uint32_t from, T to,
                      const SoftMaxShapeInfo& info, SIM_SITE) {
  SIM_ND(AdjustSoftMaxRes);
  SIM_TAKES(AdjustSoftMaxRes, U, SIM_FLOATS);
  return sim::library::adjust_softmax({"AdjustSoftMaxRes", site}, rows, max, from, to, info,
                                      stepSizeMode != 0);
}

// The tiling of NZ data is of no use here, as no API takes such data.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& info, uint32_t size,
                                                 uint32_t sumSize, uint32_t bytes, bool = false,
                                                 bool basic = false, bool = false,
                                                 bool withoutBrc = false) {
  return sim::library::flash_v2_tiling(info.srcM, info.srcK, size, sumSize, bytes, basic,
                                       withoutBrc);
}

}  // namespace AscendC

#undef SIM_CONFIG
#undef SIM_TILING
#undef SIM_INFO
#undef SIM_ND
#undef SIM_SOFTMAXES
#undef SIM_V2_HEAD
