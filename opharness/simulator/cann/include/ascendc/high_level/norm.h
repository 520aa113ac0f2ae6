// RmsNorm, LayerNorm and their kin. All compute in float.
#pragma once

#include "ascendc/high_level/arguments.h"

namespace AscendC {

struct LayerNormConfig {
  bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM;

struct NormalizeConfig {
  ReducePattern reducePattern = ReducePattern::AR;
  int32_t aLength = -1;
  bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
constexpr NormalizeConfig GetNormalizeConfig(bool isNoBeta, bool isNoGamma) {
  return {ReducePattern::AR, -1, isNoBeta, isNoGamma};
}
inline constexpr NormalizeConfig NLCFG_NORM, NLCFG_NOBETA = GetNormalizeConfig(true, false),
                                             NLCFG_NOGAMMA = GetNormalizeConfig(false, true),
                                             NLCFG_NOOPT = GetNormalizeConfig(true, true);

struct LayerNormPara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizePara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct LayerNormGradShapeInfo {
  DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
  constexpr WelfordUpdateConfig(bool inPlace) : isInplace(inPlace) {}
  bool isInplace;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG = {false};

struct WelfordUpdateParam {
  uint32_t rnLength, abLength, abComputeLength;
  float nRec;
};
struct WelfordFinalizePara {
  uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
  float abRec, rRec;
};

}  // namespace AscendC

namespace sim::library {

// `spread` is the variance, or its inverse root where the API says so.
struct Moments {
  Tensor mean, spread;
};
struct Affine {
  Tensor gamma, beta;
  float epsilon;
};

template <typename Config>
Affine affine(const Config& config, const Tensor& gamma, const Tensor& beta, float epsilon) {
  return {config.isNoGamma ? Tensor() : gamma, config.isNoBeta ? Tensor() : beta, epsilon};
}

void rms_norm(const Caller& caller, const Tensor& dst, const Tensor& src, const Affine& affine,
              const RmsNormTiling& tiling, bool basic);
// With a `sublayer` this is DeepNorm, which normalises alpha * src + sublayer.
void layer_norm(const Caller& caller, const Tensor& dst, const Moments& out, const Tensor& src,
                const Affine& affine, LayerNormTiling& tiling, bool reuse,
                const Tensor& sublayer = {}, float alpha = 1);
void layer_norm(const Caller& caller, const Tensor& dst, const Moments& out, const Tensor& src,
                const Affine& affine, AscendC::LayerNormPara shape,
                const LayerNormSeparateTiling& tiling);
void normalize(const Caller& caller, const Tensor& dst, const Tensor& rstd, const Moments& in,
               const Tensor& src, const Affine& affine, AscendC::NormalizePara shape);
void layer_norm_grad(const Caller& caller, const Tensor& dx, const Tensor& normalised,
                     const Tensor& dy, const Tensor& src, const Moments& in, const Affine& affine,
                     const LayerNormGradTiling& tiling, AscendC::DataFormat format, bool reuse);
void layer_norm_grad_beta(const Caller& caller, const Tensor& dgamma, const Tensor& dbeta,
                          const Tensor& normalised, const Tensor& dy,
                          const LayerNormGradBetaTiling& tiling, bool reuse);
void welford_update(const Caller& caller, const Moments& out, const Moments& in, const Tensor& src,
                    AscendC::WelfordUpdateParam p, bool keeps_rest, bool reuse);
void welford_finalize(const Caller& caller, const Moments& out, const Moments& in,
                      const Tensor& counts, const AscendC::WelfordFinalizePara& p);

}  // namespace sim::library

// clang-format off
namespace AscendC {

SIM_API(RmsNorm, (typename T, bool basic = false), (SIM_OF(T) dst, SIM_OF(T) src, SIM_OF(T) gamma),
        (T epsilon, const RmsNormTiling& tiling),
  SIM_TAKES(RmsNorm, T, SIM_FLOATS);
  sim::library::rms_norm(caller, dst, src, {gamma, {}, epsilon}, tiling, basic))

SIM_API(LayerNorm, (typename T, bool reuse = false),
        (SIM_OF(T) dst, SIM_OF(T) mean, SIM_OF(T) variance, SIM_OF(T) src, SIM_OF(T) gamma,
         SIM_OF(T) beta), (T epsilon, LayerNormTiling& tiling),
  SIM_TAKES(LayerNorm, T, SIM_FLOATS);
  sim::library::layer_norm(caller, dst, {mean, variance}, src, {gamma, beta, epsilon}, tiling, reuse))

SIM_API(LayerNorm, (typename U, typename T, bool = false, const LayerNormConfig& config = LNCFG_NORM),
        (SIM_OF(T) dst, SIM_OF(float) mean, SIM_OF(float) rstd, SIM_OF(T) src, SIM_OF(U) gamma,
         SIM_OF(U) beta, float epsilon),
        (const LayerNormPara& shape, const LayerNormSeparateTiling& tiling),
  SIM_TAKES(LayerNorm, T, SIM_FLOATS);
  SIM_TAKES(LayerNorm, U, T, float);
  static_assert(!config.isOnlyOutput && config.isOutputRstd,
                "on Atlas A2, LayerNorm always gives the mean and rstd");
  sim::library::layer_norm(caller, dst, {mean, rstd}, src,
                           sim::library::affine(config, gamma, beta, epsilon), shape, tiling))

SIM_API(DeepNorm, (typename T, bool reuse = false, bool = false),
        (SIM_OF(T) dst, SIM_OF(T) mean, SIM_OF(T) variance, SIM_OF(T) src, SIM_OF(T) sublayer,
         SIM_OF(T) beta, SIM_OF(T) gamma), (T alpha, T epsilon, DeepNormTiling& tiling),
  SIM_TAKES(DeepNorm, T, SIM_FLOATS);
  auto same = sim::bit_cast<LayerNormTiling>(tiling);
  sim::library::layer_norm(caller, dst, {mean, variance}, src, {gamma, beta, epsilon}, same, reuse,
                           sublayer, alpha);
  tiling.bshCurLength = same.bshCurLength)

SIM_API(Normalize, (typename U, typename T, bool = false, const NormalizeConfig& config = NLCFG_NORM),
        (SIM_OF(T) dst, SIM_OF(float) rstd, SIM_OF(float) mean, SIM_OF(float) variance,
         SIM_OF(T) src, SIM_OF(U) gamma, SIM_OF(U) beta), (float epsilon, const NormalizePara& shape),
  SIM_TAKES(Normalize, T, SIM_FLOATS);
  SIM_TAKES(Normalize, U, T, float);
  static_assert(!config.isOnlyOutput && config.reducePattern == ReducePattern::AR,
                "on Atlas A2, Normalize works along rows, and always gives rstd");
  sim::library::normalize(caller, dst, rstd, {mean, variance}, src,
                          sim::library::affine(config, gamma, beta, epsilon), shape))

SIM_API(LayerNormGrad, (typename T, bool reuse = false),
        (SIM_OF(T) dx, SIM_OF(T) normalised, SIM_OF(T) dy, SIM_OF(T) src, SIM_OF(T) variance,
         SIM_OF(T) mean, SIM_OF(T) gamma),
        (T epsilon, LayerNormGradTiling& tiling, const LayerNormGradShapeInfo& info = {}),
  SIM_TAKES(LayerNormGrad, T, SIM_FLOATS);
  sim::library::layer_norm_grad(caller, dx, normalised, dy, src, {mean, variance},
                                {gamma, {}, epsilon}, tiling, info.dataFormat, reuse))

SIM_API(LayerNormGradBeta, (typename T, bool reuse = false),
        (SIM_OF(T) dgamma, SIM_OF(T) dbeta, SIM_OF(T) normalised, SIM_OF(T) dy),
        (const LayerNormGradBetaTiling& tiling),
  SIM_TAKES(LayerNormGradBeta, T, SIM_FLOATS);
  sim::library::layer_norm_grad_beta(caller, dgamma, dbeta, normalised, dy, tiling, reuse))

SIM_API(WelfordUpdate,
        (typename T, typename U, bool reuse = false,
         const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG),
        (SIM_OF(U) mean, SIM_OF(U) squares, SIM_OF(U) inMean, SIM_OF(U) inSquares, SIM_OF(T) src),
        (const WelfordUpdateParam& p),
  SIM_TAKES(WelfordUpdate, T, SIM_FLOATS);
  SIM_TAKES(WelfordUpdate, U, float);
  sim::library::welford_update(caller, {mean, squares}, {inMean, inSquares}, src, p,
                               config.isInplace, reuse))

SIM_API(WelfordFinalize, (bool = false),
        (SIM_OF(float) mean, SIM_OF(float) variance, SIM_OF(float) means, SIM_OF(float) squares),
        (WelfordFinalizePara& p),
  sim::library::welford_finalize(caller, {mean, variance}, {means, squares}, {}, p))

SIM_API(WelfordFinalize, (bool = false),
        (SIM_OF(float) mean, SIM_OF(float) variance, SIM_OF(float) means, SIM_OF(float) squares,
         SIM_OF(int32_t) counts), (WelfordFinalizePara& p),
  sim::library::welford_finalize(caller, {mean, variance}, {means, squares}, counts, p))

}  // namespace AscendC
// clang-format on
