#include "launch_time.h"

#include "core.h"

namespace sim {

LaunchTime launch_time(const Launch& launch, double cycles) {
  const double fixed_ns = model::kLaunchNs + launch.block_dim * model::kDispatchNs;
  const double cores_ns = cycles * 1000 / chip().mhz;
  const double memory_ns = launch.memory.traffic().ns(chip().l2_bytes);
  return {fixed_ns, cores_ns, memory_ns, fixed_ns + model::overlapped_ns(cores_ns, memory_ns)};
}

}  // namespace sim
