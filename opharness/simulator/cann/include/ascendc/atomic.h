// Modes in which a copy to global memory combines with what is there.
#pragma once

#include "ascendc/half.h"
#include "ascendc/types.h"

namespace sim {

enum class AtomicOp : uint8_t { kNone, kAdd, kMax, kMin };
enum class AtomicType : uint8_t { kFloat, kHalf, kBfloat, kInt32, kInt16, kInt8 };
struct Atomic {
  AtomicOp op = AtomicOp::kNone;
  AtomicType type = AtomicType::kFloat;
};
Atomic& atomic_mode();

template <typename T>
constexpr AtomicType atomic_type() {
  static_assert(
      is_one_of<T, float, half, bfloat16_t, int32_t, int16_t, int8_t>,
      "on Atlas A2, atomic copies take float, half, bfloat16_t, int32_t, int16_t, int8_t");
  if (std::is_same_v<T, float>) return AtomicType::kFloat;
  if (std::is_same_v<T, half>) return AtomicType::kHalf;
  if (std::is_same_v<T, bfloat16_t>) return AtomicType::kBfloat;
  if (std::is_same_v<T, int32_t>) return AtomicType::kInt32;
  return std::is_same_v<T, int16_t> ? AtomicType::kInt16 : AtomicType::kInt8;
}

}  // namespace sim

namespace AscendC {

template <typename T>
void SetAtomicAdd() {
  sim::atomic_mode() = {sim::AtomicOp::kAdd, sim::atomic_type<T>()};
}
template <typename T>
void SetAtomicMax() {
  sim::atomic_mode() = {sim::AtomicOp::kMax, sim::atomic_type<T>()};
}
template <typename T>
void SetAtomicMin() {
  sim::atomic_mode() = {sim::AtomicOp::kMin, sim::atomic_type<T>()};
}
template <typename T>
void SetAtomicType() {
  sim::atomic_mode().type = sim::atomic_type<T>();
}
inline void SetAtomicNone() { sim::atomic_mode().op = sim::AtomicOp::kNone; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
