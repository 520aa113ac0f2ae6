// Select by a mask of whole elements, and DropOut.
#pragma once

#include "ascendc/high_level/arguments.h"

namespace AscendC {

struct SelectWithBytesMaskShapeInfo {
  uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
struct DropOutShapeInfo {
  uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

}  // namespace AscendC

namespace sim::library {

// The scalar goes where the mask is set or, if it comes first, where it is not.
void masked_fill(const Caller& caller, const Tensor& dst, const Tensor& src, float scalar,
                 bool scalar_first, const Tensor& mask, AscendC::SelectWithBytesMaskShapeInfo shape,
                 bool reuse_mask);
void drop_out(const Caller& caller, const Tensor& dst, const Tensor& src, const Tensor& mask,
              float kept, AscendC::DropOutShapeInfo shape, uint32_t mode);

}  // namespace sim::library

// clang-format off
#define SIM_SELECT(name, first, second, scalar_first)                                            \
  SIM_GIVEN_TMP(name, (typename T, typename U, bool reuse = true),                               \
                (SIM_OF(T) dst, first, second, SIM_OF(U) mask),                                  \
                (const SelectWithBytesMaskShapeInfo& shape),                                     \
    SIM_TAKES(name, T, SIM_FLOATS);                                                              \
    SIM_TAKES(name, U, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t);             \
    sim::library::masked_fill(caller, dst, src, scalar, scalar_first, mask, shape, reuse))

namespace AscendC {

SIM_SELECT(Select,              SIM_OF(T) src, T scalar, false)
SIM_SELECT(Select,              T scalar, SIM_OF(T) src, true)
SIM_SELECT(SelectWithBytesMask, SIM_OF(T) src, T scalar, false)
SIM_SELECT(SelectWithBytesMask, T scalar, SIM_OF(T) src, true)

SIM_API(DropOut, (typename T, bool = false, uint32_t mode = 0),
        (SIM_OF(T) dst, SIM_OF(T) src, SIM_OF(uint8_t) mask),
        (float keepProb, const DropOutShapeInfo& shape),
  SIM_TAKES(DropOut, T, SIM_FLOATS);
  sim::library::drop_out(caller, dst, src, mask, keepProb, shape, mode))

}  // namespace AscendC
// clang-format on

#undef SIM_SELECT
