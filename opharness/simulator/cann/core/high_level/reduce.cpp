#include "ascendc/high_level/reduce.h"

#include "call.h"

namespace sim::library {
namespace {

constexpr double kCycles = 3;  // for one repeat

Real reduced(Reducer how, const Reals& x) {
  switch (how) {
    case Reducer::Sum:
      return sum_of(x, x.size());
    case Reducer::Mean:
      return sum_of(x, x.size()) * (1.0f / x.size());
    case Reducer::Prod:
      return fold(x, x.size(), std::multiplies<>());
    case Reducer::Max:
    case Reducer::Any:
      return max_of(x, x.size());
    default:
      return fold(x, x.size(), [](Real a, Real b) { return min(a, b); });
  }
}

}  // namespace

void reduce(const Caller& caller, Reducer how, const Tensor& dst, const Tensor& src,
            const uint32_t* shape, bool padded, bool along_rows, bool reuse) {
  Call call(caller, kWorks);
  const size_t rows = shape[0], width = shape[1];
  const size_t pitch = padded ? round_up(width, 32 / src.element()) : width;
  if (rows == 0 || !call.require_rows(src, pitch, width)) return;
  const size_t count = (rows - 1) * pitch + width;
  const Reals x = call.load(src, 0, count);
  const auto tmp = [&](bool reusing) {
    return reduce_tmp(how, rows, width, src.element(), along_rows, reusing);
  };
  if (tmp(reuse).most < tmp(false).most) call.spoil(src, count);
  const size_t step = along_rows ? 1 : pitch, next = along_rows ? pitch : 1;
  call.store(dst, 0, make(along_rows ? rows : width, [&](size_t line) {
               return reduced(how, make(along_rows ? width : rows,
                                        [&](size_t i) { return x[line * next + i * step]; }));
             }));
  call.finish(tmp(reuse), count * src.element(), along_rows ? kCycles : 1);
}

void sum_rows(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::SumParams p,
              Type sums, bool mean) {
  Call call(caller, kWorks);
  if (!call.require_rows(src, p.inner, p.n)) return;
  const Real share = mean ? rounded(sums, 1.0f / p.n) : 1;
  Reals results;
  for (size_t row = 0; row < p.outter; ++row) {
    results.push_back(share * fold(call.load(src, row * p.inner, p.n), p.n,
                                   [sums](Real a, Real b) { return rounded(sums, a + b); }));
  }
  call.store(dst, 0, results);
  const uint32_t size = src.element();
  const bool direct = p.n * size <= 256 && sums.bits == src.type.bits;  // a row is one repeat
  call.finish(direct ? TmpSize{}
              : mean ? mean_tmp(p.n, size, sums.bits / 8)
                     : sum_tmp(p.n, size),
              p.outter * round_up(p.n * size, 256), kCycles);
}

void cumulate(const Caller& caller, const Tensor& dst, const Tensor& last_row, const Tensor& src,
              AscendC::CumSumInfo shape, AscendC::CumSumConfig config) {
  Call call(caller, kAllowed);
  const size_t rows = shape.outter, width = shape.inner;
  if (!call.require(rows > 0, "at least one row") || !call.require_rows(src, width, width)) return;
  Reals x = call.load(src, 0, rows * width);
  const size_t back = config.isLastAxis ? 1 : width;
  for (size_t i = back; i < x.size(); ++i) {
    if (!config.isLastAxis || i % width != 0) x[i] = x[i - back] + x[i];
  }
  call.store(dst, 0, x);
  if (config.outputLastRow) call.store(last_row, 0, Reals(x.end() - width, x.end()));
  call.finish(cumsum_tmp(rows, width, src.element(), config.isLastAxis), 4 * x.size(),
              config.isLastAxis ? 12 : 2);
}

}  // namespace sim::library
