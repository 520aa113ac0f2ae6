#include "ascendc/high_level/filter.h"

#include "call.h"

namespace sim::library {
namespace {

constexpr double kCycles = 4;  // for one repeat
constexpr const char* kPacked = "its mask, by closing the gaps between its rows";

// The element that is not chosen does not taint the result.
Real choose(Real flag, Real if_set, Real if_clear) {
  const Real chosen = flag.value != 0 ? if_set : if_clear;
  return from(flag, chosen, chosen.value);
}

}  // namespace

void masked_fill(const Caller& caller, const Tensor& dst, const Tensor& src, float scalar,
                 bool scalar_first, const Tensor& mask, AscendC::SelectWithBytesMaskShapeInfo shape,
                 bool reuse_mask) {
  Call call(caller, kAllowed);
  const size_t rows = shape.firstAxis, width = shape.srcLastAxis, pitch = shape.maskLastAxis;
  if (!call.require_rows(src, width, width) || !call.require_rows(mask, pitch, width)) return;
  Reals x = call.load(src, 0, rows * width);
  const Reals flags = call.load(mask, 0, rows * pitch);
  for (size_t i = 0; i < x.size(); ++i) {
    const Real flag = flags[i / width * pitch + i % width];
    x[i] = scalar_first ? choose(flag, x[i], scalar) : choose(flag, scalar, x[i]);
  }
  if (pitch != width && reuse_mask) call.spoil(mask, x.size(), kPacked);
  call.store(dst, 0, x);
  const uint64_t copied = pitch != width && !reuse_mask ? x.size() * mask.element() : 0;
  call.finish(select_tmp(x.size(), copied), x.size() * src.element(), kCycles);
}

void drop_out(const Caller& caller, const Tensor& dst, const Tensor& src, const Tensor& mask,
              float kept, AscendC::DropOutShapeInfo shape, uint32_t mode) {
  Call call(caller, kAllowed);
  const size_t rows = shape.firstAxis, width = shape.srcLastAxis;
  // Modes 1 and 2 have a byte for each element, and 3 and 4 a bit. In 1 and 4, rows are padded.
  const bool bits = mode == 0 ? shape.maskLastAxis < width : mode >= 3;
  const size_t per_byte = bits ? 8 : 1;
  const size_t pitch = mode == 2 || mode == 3 ? width : shape.maskLastAxis * per_byte;
  if (!call.require(mode <= 4 && width <= pitch, "a mask that covers each row") ||
      (pitch != width && !call.require_rows(src, width, width))) {
    return;
  }
  Reals x = call.load(src, 0, rows * width);
  const Reals flags = call.load(mask, 0, (rows * pitch + per_byte - 1) / per_byte);
  const Real gain = rounded(src.type, 1 / kept);
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t at = i / width * pitch + i % width;
    Real flag = flags[at / per_byte];
    if (bits) flag.value = static_cast<int>(flag.value) >> at % 8 & 1;
    x[i] = (bits ? choose(flag, x[i], 0) : flag * x[i]) * gain;
  }
  if (pitch != width) call.spoil(mask, x.size() / per_byte, kPacked);
  call.store(dst, 0, x);
  call.finish(dropout_tmp(x.size()), x.size() * src.element(), kCycles);
}

}  // namespace sim::library
