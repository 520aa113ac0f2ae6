// The enums, constants and type traits that the API's families share.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ascendc/keywords.h"

namespace sim {
constexpr uint8_t event_code(pipe_t from, pipe_t to) { return from * 8 + to; }

template <typename T, typename... Allowed>
constexpr bool is_one_of = (std::is_same_v<T, Allowed> || ...);
}  // namespace sim

namespace AscendC {

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM,
  MAX,
};
using QuePosition = TPosition;

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

#define SIM_EVENT_PAIR(a, b) \
  a##_##b = sim::event_code(PIPE_##a, PIPE_##b), b##_##a = sim::event_code(PIPE_##b, PIPE_##a)
enum class HardEvent : uint8_t {
  SIM_EVENT_PAIR(MTE2, V),
  SIM_EVENT_PAIR(MTE3, V),
  SIM_EVENT_PAIR(MTE2, MTE3),
  SIM_EVENT_PAIR(S, V),
  SIM_EVENT_PAIR(S, MTE2),
  SIM_EVENT_PAIR(S, MTE3),
  SIM_EVENT_PAIR(MTE1, MTE2),
  SIM_EVENT_PAIR(MTE1, MTE3),
  SIM_EVENT_PAIR(MTE1, M),
  SIM_EVENT_PAIR(MTE1, V),
  SIM_EVENT_PAIR(MTE2, M),
  SIM_EVENT_PAIR(M, V),
  SIM_EVENT_PAIR(M, S),
  SIM_EVENT_PAIR(FIX, M),
  SIM_EVENT_PAIR(FIX, S),
  SIM_EVENT_PAIR(FIX, MTE1),
  SIM_EVENT_PAIR(FIX, MTE2),
  SIM_EVENT_PAIR(FIX, MTE3),
  V_V = sim::event_code(PIPE_V, PIPE_V),
};
#undef SIM_EVENT_PAIR

using TEventID = int8_t;
using TTagType = int32_t;

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
};

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t DEFAULT_BLOCK_SIZE = 256;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = 184 * 1024;
constexpr uint32_t RESERVED_WORKSPACE = 16 * 1024 * 1024;

template <typename A, typename B>
struct IsSameType : std::is_same<A, B> {};

template <bool condition, typename A, typename B>
struct Conditional : std::conditional<condition, A, B> {};

template <typename T, typename... Allowed>
constexpr bool SupportType() {
  return sim::is_one_of<T, Allowed...>;
}

template <typename T>
using PrimT = T;

}  // namespace AscendC
