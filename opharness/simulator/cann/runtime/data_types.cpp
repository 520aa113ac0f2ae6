// ACL's helpers for its data types.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "status.h"

namespace sim {

extern "C" {

float aclFloat16ToFloat(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                     : exponent == 0 ? std::ldexp(fraction, -24)
                                     : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 ? -size : size;
}

// To the nearest, and to even on a tie.
uint16_t aclFloatToFloat16(float value) {
  const int sign = std::signbit(value) << 15;
  if (std::isnan(value)) return sign | 0x7e00;
  const float size = std::min(std::fabs(value), 65536.0f);  // which has infinity's bits
  const int exponent = std::max(std::ilogb(size), -14);
  return sign | (((exponent + 14) << 10) + std::lrint(std::ldexp(size, 10 - exponent)));
}

size_t aclDataTypeSize(int type) {
  constexpr int kBfloat16 = 27;
  constexpr size_t kSizes[] = {4, 2, 1, 4, 1, 0, 2, 2, 4, 8, 8, 8, 1, 0, 0, 0, 8, 16};
  if (type == kBfloat16) return 2;
  if (type >= 0 && type < static_cast<int>(std::size(kSizes)) && kSizes[type]) return kSizes[type];
  return throw_lack("aclDataTypeSize of type " + std::to_string(type), __builtin_return_address(0));
}

}  // extern "C"
}  // namespace sim
