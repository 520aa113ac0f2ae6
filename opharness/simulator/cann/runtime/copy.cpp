// Copies and fills, and what they cost on the modelled clock.
#include <atomic>
#include <cstring>
#include <utility>

#include "../core/model.h"
#include "graph.h"
#include "memory.h"
#include "sim/runtime.h"
#include "status.h"
#include "stream.h"

namespace sim {
namespace {

enum CopyKind { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice };

std::atomic<const void*> pageable_stand_in{nullptr};  // pinned, but copied once as if it were not

double memory_ns(size_t read, size_t written) {
  return model::kLaunchNs + model::memory_ns(read, 0, written, chip().l2_bytes);
}

int check_range(const char* role, const void* address, size_t bytes, bool on_device) {
  if (address == nullptr) return fail(kInvalidParameter, std::string("the ") + role + " is null");
  const Allocation allocation = allocation_at(address);
  if (allocation.base == nullptr) {
    if (!on_device) return kOk;
    return fail(kInvalidParameter, std::string("the ") + role + " is not device memory");
  }
  const size_t room = allocation.base + allocation.size - static_cast<const char*>(address);
  if (bytes <= room) return kOk;
  return fail(kInvalidParameter, std::string("the ") + role + " has " + std::to_string(room) +
                                     " bytes left, not " + std::to_string(bytes));
}

int check_destination(const void* to, size_t capacity, size_t bytes, bool on_device) {
  if (bytes <= capacity) return check_range("destination", to, bytes, on_device);
  return fail(kInvalidParameter,
              std::to_string(bytes) + " bytes do not fit in " + std::to_string(capacity));
}

int check_copy(const void* to, size_t capacity, const void* from, size_t bytes, int kind) {
  const bool to_device = kind == kHostToDevice || kind == kDeviceToDevice;
  if (const int status = check_destination(to, capacity, bytes, to_device)) return status;
  return check_range("source", from, bytes, kind == kDeviceToHost || kind == kDeviceToDevice);
}

template <typename Action>
int enqueue_action(Stream* stream, double model_ns, std::initializer_list<Span> memory,
                   Action action) {
  Task task;
  if (is_capturing(stream)) task.memory = memory;
  task.run = [=](int, const std::atomic<bool>&) {
    action();
    return TaskResult{kOk, model_ns};
  };
  return enqueue(stream, std::move(task));
}

// Only pinned host memory is copied asynchronously. A fault is left to the next synchronise.
template <typename Action>
int enqueue_copy(Stream* stream, Span to, Span from, size_t bytes, Action copy) {
  const Allocation target = allocation_at(to.start), source = allocation_at(from.start);
  const double model_ns = target.device == source.device
                              ? memory_ns(bytes, bytes)
                              : model::kLaunchNs + bytes / model::kLinkBytesPerNs;
  const void* expected = from.start;
  const bool pageable = pageable_stand_in.compare_exchange_strong(expected, nullptr) ||
                        (!target.base && !is_pinned(to.start)) ||
                        (!source.base && !is_pinned(from.start));
  if (pageable && is_capturing(stream)) {
    return fail(kInvalidParameter, "a copy to or from pageable memory cannot be captured");
  }
  const int status = enqueue_action(stream, model_ns, {to, from}, copy);
  if (status == kOk && pageable) {
    count_sync();
    drain(stream);
  }
  return status;
}

struct Rows {
  int check(int kind) const {
    if (width == 0 || height == 0 || width > to_pitch || width > from_pitch) {
      return fail(kInvalidParameter, "a 2D copy needs rows, no wider than either pitch");
    }
    if (kind != kHostToDevice && kind != kDeviceToHost) {
      return lack("aclrtMemcpy2d, other than between host and device");
    }
    const int status = check_range("destination", to, reach(to_pitch), kind == kHostToDevice);
    return status ? status : check_range("source", from, reach(from_pitch), kind == kDeviceToHost);
  }
  size_t reach(size_t pitch) const { return (height - 1) * pitch + width; }
  void operator()() const {
    for (size_t row = 0; row < height; ++row) {
      std::memmove(to + row * to_pitch, from + row * from_pitch, width);
    }
  }

  char* to;
  size_t to_pitch;
  const char* from;
  size_t from_pitch;
  size_t width;
  size_t height;
};

}  // namespace

extern "C" {

// Like a card's, this waits for no stream.
int aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, int kind) {
  if (bytes == 0) return kOk;
  if (const int status = check_copy(to, capacity, from, bytes, kind)) return status;
  if (const int status = refuse_synchronous("aclrtMemcpy")) return status;
  std::memmove(to, from, bytes);
  return kOk;
}

int aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t bytes, int kind,
                     Stream* stream) {
  if (bytes == 0) return kOk;
  if (const int status = check_copy(to, capacity, from, bytes, kind)) return status;
  return enqueue_copy(stream, {to, bytes}, {from, bytes}, bytes,
                      [=] { std::memmove(to, from, bytes); });
}

int aclrtMemcpy2d(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width,
                  size_t height, int kind) {
  const Rows rows{to, to_pitch, from, from_pitch, width, height};
  if (const int status = rows.check(kind)) return status;
  if (const int status = refuse_synchronous("aclrtMemcpy2d")) return status;
  rows();
  return kOk;
}

int aclrtMemcpy2dAsync(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width,
                       size_t height, int kind, Stream* stream) {
  const Rows rows{to, to_pitch, from, from_pitch, width, height};
  if (const int status = rows.check(kind)) return status;
  return enqueue_copy(stream, {to, rows.reach(to_pitch)}, {from, rows.reach(from_pitch)},
                      width * height, rows);
}

int aclrtLaunchHostFunc(Stream* stream, void (*function)(void*), void* argument) {
  if (function == nullptr) return fail(kInvalidParameter, "the function is null");
  return enqueue_action(stream, model::kLaunchNs, {}, [=] { function(argument); });
}

int aclrtMemset(void* to, size_t capacity, int value, size_t bytes) {
  if (const int status = check_destination(to, capacity, bytes, false)) return status;
  if (const int status = refuse_synchronous("aclrtMemset")) return status;
  std::memset(to, value, bytes);
  return kOk;
}

int aclrtMemsetAsync(void* to, size_t capacity, int value, size_t bytes, Stream* stream) {
  if (const int status = check_destination(to, capacity, bytes, !is_pinned(to))) return status;
  return enqueue_action(stream, memory_ns(0, bytes), {{to, bytes}},
                        [=] { std::memset(to, value, bytes); });
}

void opharness_sim_take_for_pageable(const void* pinned) { pageable_stand_in = pinned; }

// An ATen op runs on the calling thread between these two, in its place in the stream.
int opharness_sim_begin_host_op(Stream* stream) { return drain(stream); }

int opharness_sim_end_host_op(Stream* stream, size_t read, size_t written, int64_t took_ns) {
  count_work_on_host(took_ns);
  Task task;
  task.model_ns = memory_ns(read, written);
  return enqueue(stream, std::move(task));
}

}  // extern "C"
}  // namespace sim
