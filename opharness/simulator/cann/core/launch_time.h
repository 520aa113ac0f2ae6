// What a launch costs on the modelled clock.
#pragma once

namespace sim {

struct Launch;

struct LaunchTime {
  double fixed_ns;   // of launching, and of dispatching the blocks
  double cores_ns;   // until the last block ends, if memory were no limit
  double memory_ns;  // of its traffic, if the cores were no limit
  double total_ns;
};

// `cycles` is when the last block ends.
LaunchTime launch_time(const Launch& launch, double cycles);

}  // namespace sim
