// A core's local buffers, and which of them each TPosition lies in.
#pragma once

#include "ascendc/types.h"

namespace AscendC {

constexpr uint32_t TOTAL_L1_SIZE = 512 * 1024;
constexpr uint32_t TOTAL_L0A_SIZE = 64 * 1024;
constexpr uint32_t TOTAL_L0B_SIZE = 64 * 1024;
constexpr uint32_t TOTAL_L0C_SIZE = 128 * 1024;

constexpr Hardware GetPhyType(TPosition position) {
  switch (position) {
    case TPosition::GM:
    case TPosition::CO2:
      return Hardware::GM;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::SPM:
    case TPosition::TSCM:
      return Hardware::L1;
    case TPosition::A2:
      return Hardware::L0A;
    case TPosition::B2:
      return Hardware::L0B;
    case TPosition::C2:
      return Hardware::BIAS;
    case TPosition::CO1:
      return Hardware::L0C;
    default:
      return Hardware::UB;
  }
}

}  // namespace AscendC

namespace sim {

struct BufferKind {
  const char* name;
  uint32_t bytes;
  AscendC::TPosition position;  // one that lies in it
};

// By Hardware.
constexpr BufferKind kBufferKinds[] = {
    {"global memory", 0, AscendC::TPosition::GM},
    {"the unified buffer", AscendC::TOTAL_UB_SIZE, AscendC::TPosition::VECCALC},
    {"L1", AscendC::TOTAL_L1_SIZE, AscendC::TPosition::A1},
    {"L0A", AscendC::TOTAL_L0A_SIZE, AscendC::TPosition::A2},
    {"L0B", AscendC::TOTAL_L0B_SIZE, AscendC::TPosition::B2},
    {"L0C", AscendC::TOTAL_L0C_SIZE, AscendC::TPosition::CO1},
    {"the bias table", 1024, AscendC::TPosition::C2},
};
constexpr int kBufferCount = sizeof kBufferKinds / sizeof *kBufferKinds;

constexpr int buffer_index(AscendC::TPosition position) {
  return static_cast<int>(AscendC::GetPhyType(position));
}
constexpr bool in_unified_buffer(AscendC::TPosition position) {
  return AscendC::GetPhyType(position) == AscendC::Hardware::UB;
}

}  // namespace sim
