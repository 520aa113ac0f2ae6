// The modelled clock's constants. None is calibrated against a card; docs/modelled-clock.md says
// where each comes from. Vector and cube instructions state their own cycles.
#pragma once

namespace sim::model {

constexpr double kLaunchNs = 2000;
constexpr double kBlockStartCycles = 300;  // on its core, before a block's first instruction
constexpr double kDispatchNs = 10;         // for each block, one after another

constexpr double kIssueCycles = 4;  // of the scalar pipe, for any instruction
constexpr double kStartCycles = 8;  // of the instruction's own pipe
constexpr double kScalarGlobalCycles = 20;

constexpr double kCopyBytesPerCycle = 32;  // for one core, each way
constexpr double kCopyRowCycles = 2;
constexpr double kCopyLatencyCycles = 500;
constexpr double kLocalCopyBytesPerCycle = 256;
constexpr double kMemoryBytesPerNs = 1800;  // shared by all cores

constexpr double kCrossCoreCycles = 1000;

}  // namespace sim::model
