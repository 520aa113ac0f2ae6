#include "ascendc/high_level/norm.h"

#include "call.h"

namespace sim::library {
namespace {

constexpr double kCycles = 10;  // for one repeat

struct Spread {
  Real mean, variance;
};

Spread spread_of(const Reals& x, uint32_t width, float share) {
  const Real mean = sum_of(make(width, [&](size_t i) { return x[i] * share; }), width);
  const auto square = [&](size_t i) { return (x[i] - mean) * (x[i] - mean) * share; };
  return {mean, sum_of(make(width, square), width)};
}

// Scales and shifts rows of `count` elements.
class Weights {
 public:
  Weights(Call& call, const Affine& affine, uint32_t count)
      : gamma_(affine.gamma ? call.load(affine.gamma, 0, count) : Reals(count, 1)),
        beta_(affine.beta ? call.load(affine.beta, 0, count) : Reals(count, -0.0f)) {}

  Reals apply(const Reals& x, Real mean, Real rstd) const {
    return make(gamma_.size(),
                [&](size_t i) { return (x[i] - mean) * rstd * gamma_[i] + beta_[i]; });
  }

 private:
  Reals gamma_, beta_;
};

Reals slice(const Reals& all, size_t row, size_t pitch) {
  return {all.begin() + row * pitch, all.begin() + (row + 1) * pitch};
}

}  // namespace

void rms_norm(const Caller& caller, const Tensor& dst, const Tensor& src, const Affine& affine,
              const RmsNormTiling& t, bool basic) {
  Call call(caller, kAllowed);
  const size_t rows = size_t{t.loopRound} * t.mainBsLength + t.tailBsLength, pitch = t.hLength;
  if (!call.require_tiling(rows > 0 && t.mainBshLength == t.mainBsLength * pitch) ||
      !call.require_rows(src, pitch, t.originalHLength)) {
    return;
  }
  call.require(!basic || (pitch % 64 == 0 && pitch < 2048),
               "rows of a multiple of 64 elements, and under 2048, with isBasicBlock");
  call.require(dst.address != affine.gamma.address, "a result apart from gamma");
  const Weights weights(call, affine, pitch);
  for (size_t row = 0; row < rows; ++row) {
    const Reals x = call.load(src, row * pitch, pitch);
    const Real squares =
        sum_of(make(pitch, [&](size_t i) { return x[i] * x[i]; }), t.originalHLength);
    const Real rstd = rsqrt(squares * t.reciprocalOfHLength + affine.epsilon);
    call.store(dst, row * pitch, weights.apply(x, 0, rstd));
  }
  const uint64_t copies = src.element() == 2 ? 2 : 1;
  call.finish({4 * (copies * t.mainBshLength + t.mainBsLengthAlign)}, 4 * rows * pitch,
              kCycles / 2);
}

void layer_norm(const Caller& caller, const Tensor& dst, const Moments& out, const Tensor& src,
                const Affine& affine, LayerNormTiling& t, bool reuse, const Tensor& sublayer,
                float alpha) {
  Call call(caller, sublayer && !reuse ? kWorks : kAllowed);
  const size_t rows = t.meanVarSize, pitch = t.hLength;
  reuse &= src.element() == 4;
  if (!call.require_tiling(rows > 0 && t.oneTmpSize > 0) ||
      !call.require_rows(src, pitch, t.originalHLength)) {
    return;
  }
  // A card leaves the size of its last round in the tiling, and starts the next call with it.
  call.require(t.bshCurLength == t.inputRoundSize,
               "a fresh copy of its tiling, which the last call changed");
  if (t.inputTailSize > 0) t.bshCurLength = t.inputTailSize;
  const uint32_t width = sublayer ? t.originalHLength : pitch;  // LayerNorm sums the padding too
  const Weights weights(call, affine, pitch);
  const Reals all = call.load(src, 0, rows * pitch);
  if (reuse) call.spoil(src, rows * pitch);
  for (size_t row = 0; row < rows; ++row) {
    Reals x = slice(all, row, pitch);
    if (sublayer) {
      const Reals added = call.load(sublayer, row * pitch, pitch);
      for (size_t i = 0; i < pitch; ++i) x[i] = x[i] * alpha + added[i];
    }
    const auto [mean, variance] = spread_of(x, width, t.lastDimValueBack);
    call.store(dst, row * pitch, weights.apply(x, mean, rsqrt(variance + affine.epsilon)));
    call.store(out.mean, row, {mean});
    call.store(out.spread, row, {variance});
  }
  call.finish({4 * (t.firstTmpStartPos + uint64_t{t.oneTmpSize} * (reuse ? 2 : 3))},
              4 * rows * pitch, kCycles);
}

void layer_norm(const Caller& caller, const Tensor& dst, const Moments& out, const Tensor& src,
                const Affine& affine, AscendC::LayerNormPara shape,
                const LayerNormSeparateTiling& t) {
  Call call(caller, kWorks);
  const auto [rows, width, pitch] = shape;
  if (!call.require_rows(src, pitch, width) ||
      !call.require_tiling(t.oneTmpSize > 0 && t.rLength == width && t.aLength >= rows)) {
    return;
  }
  const Weights weights(call, affine, width);
  for (size_t row = 0; row < rows; ++row) {
    const Reals x = call.load(src, row * pitch, width);
    const auto [mean, variance] = spread_of(x, width, t.rValueBack);
    const Real rstd = rsqrt(variance + affine.epsilon);
    call.store(dst, row * pitch, weights.apply(x, mean, rstd));
    call.store(out.mean, row, {mean});
    call.store(out.spread, row, {rstd});
  }
  const TmpSize rest = normalize_tmp(rows, pitch, affine.gamma ? affine.gamma.element() : 4);
  const uint64_t least = std::max<uint64_t>(rest.least, 8 * t.oneTmpSize);
  call.finish({4 * t.firstTmpStartPos + least, 4 * t.firstTmpStartPos + rest.most},
              uint64_t{4} * rows * pitch, kCycles);
}

void normalize(const Caller& caller, const Tensor& dst, const Tensor& rstd, const Moments& in,
               const Tensor& src, const Affine& affine, AscendC::NormalizePara shape) {
  Call call(caller, kWorks);
  const auto [rows, width, pitch] = shape;
  if (!call.require_rows(src, pitch, width)) return;
  const Weights weights(call, affine, width);
  const Reals means = call.load(in.mean, 0, rows);
  Reals scales = call.load(in.spread, 0, rows);
  for (size_t row = 0; row < rows; ++row) {
    scales[row] = rsqrt(scales[row] + affine.epsilon);
    const Reals x = call.load(src, row * pitch, width);
    call.store(dst, row * pitch, weights.apply(x, means[row], scales[row]));
  }
  call.store(rstd, 0, scales);
  call.finish(normalize_tmp(rows, pitch, affine.gamma ? affine.gamma.element() : 4),
              uint64_t{4} * rows * pitch, kCycles / 2);
}

void layer_norm_grad(const Caller& caller, const Tensor& dx, const Tensor& normalised,
                     const Tensor& dy, const Tensor& src, const Moments& in, const Affine& affine,
                     const LayerNormGradTiling& t, AscendC::DataFormat format, bool reuse) {
  Call call(caller, kAllowed);
  const size_t rows = size_t{t.bLength} * t.sLength, pitch = t.hLength, width = t.originalHLength;
  reuse &= src.element() == 4;
  if (!call.require_tiling(rows > 0 && t.oneCalSize > 0) || !call.require_rows(src, pitch, width) ||
      !call.require(format == AscendC::DataFormat::ND, "ND data")) {
    return;
  }
  const Reals all_x = call.load(src, 0, rows * pitch), all_dy = call.load(dy, 0, rows * pitch);
  const Reals means = call.load(in.mean, 0, rows), variances = call.load(in.spread, 0, rows);
  const Reals gamma = call.load(affine.gamma, 0, pitch);
  if (reuse) call.spoil(src, rows * pitch);
  if (reuse) call.spoil(dy, rows * pitch);
  for (size_t row = 0, at = 0; row < rows; ++row, at += pitch) {
    const Real rstd = rsqrt(variances[row] + affine.epsilon);
    const Reals y = make(pitch, [&](size_t i) { return (all_x[at + i] - means[row]) * rstd; });
    const Reals g = make(pitch, [&](size_t i) { return all_dy[at + i] * gamma[i]; });
    const Real shift = sum_of(g, pitch) / width;
    const Real slope = sum_of(make(pitch, [&](size_t i) { return g[i] * y[i]; }), pitch) / width;
    call.store(dx, at, make(pitch, [&](size_t i) { return (g[i] - shift - y[i] * slope) * rstd; }));
    call.store(normalised, at, y);
  }
  const uint64_t copies = src.element() == 2 ? 9 : reuse ? 4 : 6;
  call.finish({4 * copies * t.oneCalSize}, 4 * rows * pitch, 3 * kCycles);
}

void layer_norm_grad_beta(const Caller& caller, const Tensor& dgamma, const Tensor& dbeta,
                          const Tensor& normalised, const Tensor& dy,
                          const LayerNormGradBetaTiling& t, bool reuse) {
  Call call(caller, kWorks);
  const size_t rows = t.bsLength, pitch = t.hLength;
  if (!call.require_tiling(rows > 0 && t.oneCalSize > 0) ||
      !call.require_rows(dy, pitch, t.originalHLength)) {
    return;
  }
  Reals gammas(pitch), betas(pitch);
  for (size_t row = 0; row < rows; ++row) {
    const Reals y = call.load(normalised, row * pitch, pitch),
                g = call.load(dy, row * pitch, pitch);
    for (size_t i = 0; i < pitch; ++i) {
      gammas[i] = gammas[i] + g[i] * y[i];
      betas[i] = betas[i] + g[i];
    }
  }
  const bool wide = dy.element() == 4;
  if (reuse && wide) call.spoil(normalised, rows * pitch);
  call.store(dgamma, 0, gammas);
  call.store(dbeta, 0, betas);
  call.finish({wide ? uint64_t{4} * t.oneCalSize : 8 * (t.oneCalSize + pitch)}, 4 * rows * pitch,
              4);
}

void welford_update(const Caller& caller, const Moments& out, const Moments& in, const Tensor& src,
                    AscendC::WelfordUpdateParam p, bool keeps_rest, bool reuse) {
  Call call(caller, kAllowed);
  if (!call.require(p.rnLength == 1, "an rnLength of 1") ||
      !call.require_rows(src, p.abLength, p.abComputeLength)) {
    return;
  }
  const size_t kept = keeps_rest ? p.abLength : p.abComputeLength;
  const Reals x = call.load(src, 0, p.abComputeLength);
  Reals means = call.load(in.mean, 0, kept), squares = call.load(in.spread, 0, kept);
  for (size_t i = 0; i < x.size(); ++i) {
    const Real gap = x[i] - means[i];
    means[i] = means[i] + gap * p.nRec;
    squares[i] = squares[i] + gap * (x[i] - means[i]);
  }
  if (reuse && src.element() == 4) call.spoil(src, x.size());
  call.store(out.mean, 0, means);
  call.store(out.spread, 0, squares);
  call.finish(welford_update_tmp(x.size(), src.element(), reuse), 4 * x.size(), 6);
}

void welford_finalize(const Caller& caller, const Moments& out, const Moments& in,
                      const Tensor& counts, const AscendC::WelfordFinalizePara& p) {
  Call call(caller, kWorks);
  const size_t count = p.abLength;
  if (!call.require_rows(in.mean, count, count)) return;
  const Reals means = call.load(in.mean, 0, count), squares = call.load(in.spread, 0, count);
  const bool even = !counts && (p.tailCount == 0 || p.tailCountLength == 0);
  const Reals weights = counts ? call.load(counts, 0, count) : make(count, [&](size_t i) -> Real {
    return even ? p.rnLength : i < p.headCountLength ? p.headCount : p.tailCount;
  });
  const auto share = [&](size_t i) { return means[i] * (even ? p.abRec : weights[i] * p.rRec); };
  Reals mean(8), variance(8);  // the rest of each block is zeroed
  mean[0] = sum_of(make(count, share), count);
  const auto square = [&](size_t i) {
    return (squares[i] + (means[i] - mean[0]) * (means[i] - mean[0]) * weights[i]) * p.rRec;
  };
  variance[0] = sum_of(make(count, square), count);
  call.store(out.mean, 0, mean);
  call.store(out.spread, 0, variance);
  call.finish(welford_finalize_tmp(count), 4 * count, kCycles);
}

}  // namespace sim::library
