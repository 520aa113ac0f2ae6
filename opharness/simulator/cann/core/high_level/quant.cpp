// These round at each step, as a card does: it decides which integer a value falls to.
#include "ascendc/high_level/quant.h"

#include "call.h"

namespace sim::library {
namespace {

constexpr Type kHalf = type_of<half>();
constexpr double kCycles = 4;  // for one repeat

Reals values_of(Call& call, const Factor& factor, size_t count) {
  if (!factor.tensor) return Reals(count, factor.scalar);
  if (factor.tensor.element() != 8) return call.load(factor.tensor, 0, count);
  Tensor words = factor.tensor;  // a scale of uint64_t has a float in its low half
  words.type = type_of<float>();
  const Reals both = call.load(words, 0, 2 * count);
  return make(count, [&](size_t i) { return both[2 * i]; });
}

Reals as_halves(Call& call, const Factor& factor, size_t count) {
  Reals values = values_of(call, factor, count);
  for (Real& value : values) value = rounded(kHalf, value);
  if (factor.tensor.element() == 4) {
    call.spoil(factor.tensor, count / 2,
               "a scale or offset of float, by casting it to half in place");
  }
  return values;
}

void dequantise_rows(Call& call, const Tensor& dst, const Tensor& src, const Factor& scale,
                     AscendC::DequantParams p, size_t total) {
  if (!call.require_rows(src, p.n, p.calCount)) return;
  const Reals scales = values_of(call, scale, p.calCount);
  const size_t pitch = round_up(p.n, 32 / dst.element());
  for (size_t row = 0; row * p.n < total; ++row) {
    Reals x = call.load(src, row * p.n, std::min<size_t>(p.calCount, total - row * p.n));
    for (size_t i = 0; i < x.size(); ++i) x[i] = x[i] * scales[i];
    if (p.calCount < p.n) x.resize(p.n, {NAN, kNeverWritten});  // a card leaves garbage there
    call.store(dst, row * pitch, x);
  }
  call.finish(dequant_tmp(p.m, p.n), 4 * total, kCycles);
}

}  // namespace

void quantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
              const Factor& offset, Extent extent, const AscendC::AscendQuantConfig& config) {
  Call call(caller, kAllowed);
  const bool fixed =
      config.calcCount != 0 && (scale.tensor ? config.scaleCount : config.workLocalSize);
  const size_t count = fixed ? config.calcCount : extent.of(src);
  const size_t channels = fixed && scale.tensor ? config.scaleCount : scale.count;
  if (scale.tensor &&
      !call.require(channels > 0 && channels % 32 == 0 && count % channels == 0 &&
                        (fixed || !offset.tensor || offset.count == channels),
                    "a multiple of 32 scales, as many offsets, and whole rows of that length")) {
    return;
  }
  Reals x = call.load(src, 0, count);
  const Reals scales = as_halves(call, scale, channels),
              offsets = as_halves(call, offset, channels);
  for (size_t i = 0; i < count; ++i) {
    const Real scaled = rounded(kHalf, rounded(kHalf, x[i]) * scales[i % channels]);
    x[i] = rounded(kHalf, scaled + offsets[i % channels]);
    x[i].value = std::isnan(x[i].value) ? 0 : std::clamp(std::nearbyint(x[i].value), -128.f, 127.f);
  }
  call.store(dst, 0, x);
  const uint64_t at_once = 2 * round_up(scale.tensor ? channels : count, 32);
  const uint64_t least = std::min(at_once, quant_tmp(count).least);
  call.finish({std::max<uint64_t>(least, config.workLocalSize), at_once}, 2 * count, kCycles);
}

void dequantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
                AscendC::DequantParams p, AscendC::DeQuantMode mode) {
  Call call(caller, kWorks);
  if (mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && p.m == 1 && p.calCount > 0 &&
      p.calCount * dst.element() % 32 == 0 && p.n % p.calCount == 0) {
    p = {p.n / p.calCount, p.calCount, p.calCount};
  }
  dequantise_rows(call, dst, src, scale, p, size_t{p.m} * p.n);
}

void dequantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& scale,
                Extent extent) {
  Call call(caller, kWorks);
  const uint32_t count = extent.of(src);
  if (call.require(
          scale.count > 0 && src.count() % scale.count == 0 && count <= src.count(),
          "a source whose GetSize() is a multiple of the scales', and at least the count")) {
    dequantise_rows(call, dst, src, scale, {src.count() / scale.count, scale.count, scale.count},
                    count);
  }
}

void antiquantise(const Caller& caller, const Tensor& dst, const Tensor& src, const Factor& offset,
                  const Factor& scale, uint32_t k, AscendC::AntiQuantShapeInfo info,
                  bool transposed) {
  Call call(caller, kBreaks);
  const size_t count = src.count();
  const uint32_t given = transposed ? info.scaleWidth : info.scaleHeight;
  const size_t groups = std::max(given ? given : scale.tensor.GetShapeInfo().shape[transposed], 1u);
  if (!call.require(
          k > 0 && count % k == 0 && k % groups == 0,
          "a source whose GetSize() is a multiple of k, and k a multiple of the groups")) {
    return;
  }
  const size_t n = count / k, width = transposed ? k : n, group = k / groups;
  if (scale.tensor && !call.require_rows(src, width, width)) return;
  // Its page allows groups in every form, but CANN's fast paths for A2 take no account of them.
  const bool is_half = dst.type.kind == Kind::kFloat;
  const bool grouped = !transposed ? !offset.tensor
                       : is_half   ? k >= 4096 || call.room() < n * (offset.tensor ? 64 : 32)
                                   : k > 2040 || k % 64 != 0;
  call.require(groups == 1 || grouped, "one group of scales in this form: call it for each group");
  const size_t factors = scale.tensor ? n * groups : 1;
  const Reals scales = values_of(call, scale, factors), offsets = values_of(call, offset, factors);
  Reals x = call.load(src, 0, count);
  for (size_t i = 0; i < count; ++i) {
    const size_t at = factors == 1 ? 0 : transposed ? i / group : i / n / group * n + i % n;
    x[i] = rounded(dst.type, x[i] + offsets[at]) * scales[at];
  }
  call.store(dst, 0, x);
  // With half, a card needs no buffer, but spreads the factors of transposed rows in one if it can.
  const TmpSize of_half{0, transposed && scale.tensor ? 64 * n : 0};
  call.finish(is_half ? of_half : antiquant_tmp(count / width, count, factors, transposed),
              2 * count, kCycles);
}

}  // namespace sim::library
