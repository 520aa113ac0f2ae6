#include "launch_time.h"

#include <cmath>

#include "core.h"

namespace sim {

LaunchTime launch_time(const Launch& launch, double cycles) {
  const double fixed_ns = model::kLaunchNs + launch.block_dim * model::kDispatchNs;
  const double cores_ns = cycles * 1000 / chip().mhz;
  const double memory_ns = launch.memory.bytes_moved() / model::kMemoryBytesPerNs;
  // The slower of the cores and the memory dominates, but a change in either always shows.
  return {fixed_ns, cores_ns, memory_ns, fixed_ns + std::hypot(cores_ns, memory_ns)};
}

}  // namespace sim
