// What an atomic copy does to the bytes that it lands on.
#include <cstring>

#include "core.h"

namespace sim {
namespace {

// Integers add as unsigned, so that they wrap.
template <typename T, typename Sum = T>
void combine_as(AtomicOp op, uint8_t* target, const uint8_t* source, size_t bytes) {
  for (size_t at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
    T old, given;
    std::memcpy(&old, target + at, sizeof(T));
    std::memcpy(&given, source + at, sizeof(T));
    const bool replaces = given != given || (op == AtomicOp::kMax ? given > old : given < old);
    const T result = op == AtomicOp::kAdd ? T(Sum(old) + Sum(given)) : replaces ? given : old;
    std::memcpy(target + at, &result, sizeof(T));
  }
}

}  // namespace

Atomic& atomic_mode() { return running_core().atomic; }

void combine(Atomic mode, uint8_t* target, const uint8_t* source, size_t bytes) {
  constexpr void (*kByType[])(AtomicOp, uint8_t*, const uint8_t*, size_t) = {
      combine_as<float>,
      combine_as<half>,
      combine_as<bfloat16_t>,
      combine_as<int32_t, uint32_t>,
      combine_as<int16_t, uint16_t>,
      combine_as<int8_t, uint8_t>};
  kByType[static_cast<int>(mode.type)](mode.op, target, source, bytes);
}

}  // namespace sim
