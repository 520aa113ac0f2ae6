// The simulated machine, as the environment describes it. Each part is read when first needed, so
// a process that was forked before it opened a device can still choose its cards.
#pragma once

namespace sim {

bool wall_clock();

// Under a debugger a kernel may stand still for any time. One that merely hangs must still end.
bool is_debugged();

// Zero if ASCEND_RT_VISIBLE_DEVICES is malformed or names no card.
int device_count();

// True while OPHARNESS_SIM_DEAD_CARDS lists the card behind this device.
bool is_dead(int device);

}  // namespace sim
