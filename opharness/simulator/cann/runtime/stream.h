// Streams: each is a queue of tasks and a thread that runs them in order.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "device.h"
#include "sim/runtime.h"

namespace sim {

struct Stream;

// One recording of an event.
struct Mark {
  const Device* device = nullptr;
  bool reached = false;
  int64_t ns = 0;
  uint32_t graph = 0;  // the id of the one that it was captured into
};

struct Span {
  const void* start;
  size_t bytes;
};

// The parts that are set happen in this order.
struct Task {
  std::shared_ptr<Mark> awaits;
  Kernel run;
  double model_ns = 0;  // besides what `run` returns
  std::shared_ptr<Mark> signals;
  std::shared_ptr<Use> use;  // ends with the task, even one that is dropped
  std::string kernel_name;   // empty for other tasks, to which the op timeout does not apply
  std::vector<Span> memory;  // that a copy or a fill reaches, where it is captured
};

constexpr int kForever = -1;

bool is_default(Stream* stream);
const Device* device_of(Stream* stream);  // null if it is no stream

// All of these return an ACL code. A null stream is the current device's default stream.
int enqueue(Stream* stream, Task task);
int synchronize(const Device& device, int timeout_ms);
int synchronize(const Mark& mark, int timeout_ms);
int read_mark(const Mark& mark, Mark* copy);

// Whether the host has waited for a stream, or asked after one, since the launch ended.
bool may_be_known_to_have_ended(const Use& use);

// Waits that a card would not need, and which therefore leave the modelled clock alone.
int drain(Stream* stream);
int drain(const Device& device);

// For the tally of what a call costs. Work that a card would do is not the host's time.
void count_sync();
void count_work_on_host(int64_t ns);

}  // namespace sim
