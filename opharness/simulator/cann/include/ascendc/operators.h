// Whole-tensor operators, as in `z = x + y`, which computes z.GetSize() elements.
#pragma once

#include "ascendc/tensor.h"
#include "ascendc/vector/vector.h"

namespace sim {

// An operator has no default arguments, so the conversion to this type notes the caller's line.
template <typename T>
struct RightOperand {
  using Type = RightOperand;
  RightOperand(const AscendC::LocalTensor<T>& tensor, Site site = Site::here())
      : tensor(tensor), site(site) {}

  AscendC::LocalTensor<T> tensor;
  Site site;
};

}  // namespace sim

namespace AscendC {

#define SIM_OPERATOR(symbol, ...)                                                        \
  template <typename T>                                                                  \
  auto operator symbol(const LocalTensor<T>& a, typename sim::RightOperand<T>::Type b) { \
    return sim::Expression{[a, b](const auto& dst) { __VA_ARGS__; }};                    \
  }
SIM_OPERATOR(+, Add(dst, a, b.tensor, dst.GetSize(), b.site))
SIM_OPERATOR(-, Sub(dst, a, b.tensor, dst.GetSize(), b.site))
SIM_OPERATOR(*, Mul(dst, a, b.tensor, dst.GetSize(), b.site))
SIM_OPERATOR(/, Div(dst, a, b.tensor, dst.GetSize(), b.site))
SIM_OPERATOR(&, And(dst, a, b.tensor, dst.GetSize(), b.site))
SIM_OPERATOR(|, Or(dst, a, b.tensor, dst.GetSize(), b.site))
#undef SIM_OPERATOR

}  // namespace AscendC
