// Sums and other reductions along one axis of a matrix.
#pragma once

#include "ascendc/high_level/arguments.h"
#include "sim/math_functions.h"

namespace AscendC {

// R is the axis that is reduced, and A the one that is kept.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

// `outter` rows of `n` elements, each `inner` after the last.
struct SumParams {
  uint32_t outter = 1, inner, n;
};
struct MeanParams {
  uint32_t outter = 1, inner, n;
};

// Atlas A2 adds line by line whichever is chosen.
enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
  bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

struct CumSumInfo {
  uint32_t outter = 0, inner = 0;
};

}  // namespace AscendC

namespace sim::library {

void reduce(const Caller& caller, Reducer how, const Tensor& dst, const Tensor& src,
            const uint32_t* shape, bool padded, bool along_rows, bool reuse);
void sum_rows(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::SumParams p,
              Type sums, bool mean);
void cumulate(const Caller& caller, const Tensor& dst, const Tensor& last_row, const Tensor& src,
              AscendC::CumSumInfo shape, AscendC::CumSumConfig config);

}  // namespace sim::library

// clang-format off
#define SIM_REDUCE(how, ...)                                                                     \
  SIM_API(Reduce##how, (typename T, typename Axis, bool reuse = false),                          \
          (SIM_OF(T) dst, SIM_OF(T) src), (const uint32_t* shape, bool padded),                  \
    SIM_TAKES(Reduce##how, T, __VA_ARGS__);                                                      \
    SIM_TAKES(Reduce##how, Axis, Pattern::Reduce::AR, Pattern::Reduce::RA);                      \
    sim::library::reduce(caller, sim::library::Reducer::how, dst, src, shape, padded,            \
                         std::is_same_v<Axis, Pattern::Reduce::AR>, reuse))

namespace AscendC {

SIM_REDUCE(Sum,  float)
SIM_REDUCE(Mean, float)
SIM_REDUCE(Prod, float)
SIM_REDUCE(Max,  SIM_FLOATS)
SIM_REDUCE(Min,  SIM_FLOATS)
SIM_REDUCE(Any,  uint8_t, float)
SIM_REDUCE(All,  uint8_t, float)

SIM_API(Sum, (typename T, int32_t = -1, bool = false, bool = false),
        (SIM_OF(T) dst, SIM_OF(T) src), (const SumParams& p),
  SIM_TAKES(Sum, T, SIM_FLOATS);
  sim::library::sum_rows(caller, dst, src, p, sim::type_of<T>(), false))

SIM_API(Mean, (typename T, typename Sums = T, bool = false, bool = false, int32_t = -1),
        (SIM_OF(T) dst, SIM_OF(T) src), (const MeanParams& p),
  SIM_TAKES(Mean, T, SIM_FLOATS);
  SIM_TAKES(Mean, Sums, T, float);
  sim::library::sum_rows(caller, dst, src, {p.outter, p.inner, p.n}, sim::type_of<Sums>(), true))

SIM_API(CumSum, (typename T, const CumSumConfig& config = defaultCumSumConfig),
        (LocalTensor<T>& dst, LocalTensor<T>& lastRow, SIM_OF(T) src), (const CumSumInfo& shape),
  SIM_TAKES(CumSum, T, SIM_FLOATS);
  sim::library::cumulate(caller, dst, lastRow, src, shape, config))

}  // namespace AscendC
// clang-format on

#undef SIM_REDUCE
