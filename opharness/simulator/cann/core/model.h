// The modelled clock's constants. docs/modelled-clock.md says where each comes from, and
// benchmarks/calibration.py holds them against a card. Vector and cube instructions state their
// own cycles.
#pragma once

#include <algorithm>
#include <cmath>

namespace sim::model {

constexpr double kLaunchNs = 1700;
constexpr double kBlockStartCycles = 300;  // on its core, before a block's first instruction
constexpr double kDispatchNs = 10;         // for each block, one after another

constexpr double kIssueCycles = 4;         // of the scalar pipe, for any instruction
constexpr double kStartCycles = 20;        // of the instruction's own pipe
constexpr double kScalarAccessCycles = 7;  // takes in the arithmetic of a loop around it

constexpr double kCopyBytesPerCycle = 64;  // for one core, each way
constexpr double kCopyRowCycles = 2;
constexpr double kLoadLatencyCycles = 400;
constexpr double kStoreLatencyCycles = 150;
constexpr double kLocalCopyBytesPerCycle = 256;

constexpr double kCrossCoreCycles = 1000;
constexpr double kLinkBytesPerNs = 25;  // to the host or to another card

// All cores share these.
constexpr double kMemoryBytesPerNs = 1400;
constexpr double kCacheBytesPerNs = 5200;
constexpr double kWrittenShareOfCache = 0.6;

// Every task starts with a cold L2 cache, and may end with its writes still there.
inline double memory_ns(double fetched, double read_again, double written, double cache_bytes) {
  const double hits = read_again * cache_bytes / std::max(fetched, cache_bytes);
  const double kept = std::min(written, kWrittenShareOfCache * cache_bytes);
  const double missed = fetched + (read_again - hits) + (written - kept);
  return missed / kMemoryBytesPerNs + (hits + kept) / kCacheBytesPerNs;
}

// The slower of the cores and the memory dominates, but a change in either always shows.
inline double overlapped_ns(double cores_ns, double memory_ns) {
  return std::cbrt(std::pow(cores_ns, 3) + std::pow(memory_ns, 3));
}

}  // namespace sim::model
