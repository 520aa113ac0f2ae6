// Devices. Each has one context, and a context's handle is its Device.
#pragma once

#include <atomic>

namespace sim {

struct Device {
  int id = 0;
  std::atomic<bool> opened{false};
  std::atomic<bool> saturating{false};
};

// The calling thread's device. Null until one is set on that thread.
Device* current_device();
void set_current_device(Device* device);

// The error for a call that needs a device on a thread that has none.
int no_context();

}  // namespace sim
