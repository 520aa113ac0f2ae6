#include "stream.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "graph.h"
#include "machine.h"
#include "status.h"

namespace sim {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

struct Fault {
  int code = kOk;
  std::string reason;
};

struct Stream {
  struct Queued {
    Task task;
    int64_t earliest_ns;
  };

  Device* device = nullptr;
  int id = 0;
  std::deque<Queued> queue;  // the front one is running
  std::condition_variable work;
  bool has_thread = false;
  bool destroyed = false;
  bool stop_on_failure = false;
  Fault fault;  // without stop_on_failure: reported once, and later tasks run
  int64_t model_ns = 0;
  std::optional<Clock::time_point> deadline;
  std::atomic<bool> cancelled{false};
};

namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(20);
// A card counts its op timeout in steps of 2^32 ns, and rounds up.
constexpr std::chrono::microseconds kOpTimeoutStep{4294967};
constexpr std::chrono::microseconds kLongestOp = 254 * kOpTimeoutStep;

// One lock guards every stream and mark. Tasks run outside it.
struct Scheduler {
  std::mutex mutex;
  std::condition_variable progress;
  std::map<Stream*, std::shared_ptr<Stream>> streams;
  std::map<const Device*, Stream*> default_streams;
  std::map<const Device*, Fault> sticky_faults;
  std::chrono::microseconds op_timeout = kLongestOp;
  int64_t host_ns = 0;             // the latest modelled moment that the host has waited for
  std::atomic<uint64_t> waits{0};  // how often the host has waited or polled
  int next_id = 0;
  std::atomic<uint64_t> launches{0}, syncs{0};
};

thread_local std::chrono::nanoseconds held_up{0};  // by the simulated device's work

// Never destroyed, and the threads are detached, so that exit waits for no kernel.
Scheduler& scheduler() {
  static auto* instance = new Scheduler;
  return *instance;
}

Stream* create(Device* device) {
  auto stream = std::make_shared<Stream>();
  stream->device = device;
  stream->id = scheduler().next_id++;
  return (scheduler().streams[stream.get()] = stream).get();
}

// Calls `action(stream, lock)` on the stream behind a handle.
template <typename Action>
int with_stream(Stream* handle, Action action) {
  Lock lock(scheduler().mutex);
  if (handle == nullptr) {
    if (current_device() == nullptr) return no_context();
    Stream*& standard = scheduler().default_streams[current_device()];
    handle = standard = standard != nullptr ? standard : create(current_device());
  }
  const auto found = scheduler().streams.find(handle);
  if (found == scheduler().streams.end()) return fail(kInvalidParameter, "that is not a stream");
  const std::shared_ptr<Stream> stream = found->second;
  return action(stream, lock);
}

bool stopped(const Device* device) { return scheduler().sticky_faults.count(device) > 0; }

int report_sticky_fault(const Device* device) {
  if (!stopped(device)) return kOk;
  const Fault& fault = scheduler().sticky_faults[device];
  return fail(fault.code, fault.reason);
}

int report_fault(Stream& stream) {
  if (stream.fault.code == kOk) return report_sticky_fault(stream.device);
  const Fault fault = std::exchange(stream.fault, {});
  return fail(fault.code, fault.reason);
}

// The launches that follow one which was not simulated would get garbage, so they are dropped.
bool is_lacking(const Stream& stream) { return stream.fault.code == kNotSimulated; }

int report_lacks(const Device* device) {
  int status = kOk;
  for (auto& [handle, stream] : scheduler().streams) {
    if (stream->device == device && is_lacking(*stream)) status = report_fault(*stream);
  }
  return stopped(device) ? report_sticky_fault(device) : status;
}

void record_fault(Stream& stream, int code, const std::string& what) {
  const Fault fault{code, "kernel " + stream.queue.front().task.kernel_name + " " + what};
  if (stream.stop_on_failure && code != kNotSimulated) {
    scheduler().sticky_faults.emplace(stream.device, fault);
  } else if (stream.fault.code == kOk) {
    stream.fault = fault;
  }
}

// Whoever waits or polls is the watchdog. A kernel that ignores `cancelled` fails all the same.
void cancel_overdue_kernels() {
  for (auto& [handle, stream] : scheduler().streams) {
    if (!stream->deadline || Clock::now() < *stream->deadline) continue;
    stream->deadline.reset();
    stream->cancelled = true;
    record_fault(*stream, kAiCoreTimeout, "ran past the op timeout");
  }
}

// Waits until `done()`, or until the device has stopped. False if the time ran out.
template <typename Done>
bool await(Lock& lock, const Device* device, int timeout_ms, Done done) {
  const auto limit = Clock::now() + std::chrono::milliseconds(timeout_ms);
  while (!(done() || stopped(device)) || is_dead(device->id)) {
    const auto began = Clock::now();
    if (timeout_ms >= 0 && began >= limit) return false;
    scheduler().progress.wait_for(lock, kPollInterval);
    held_up += Clock::now() - began;
    cancel_overdue_kernels();
  }
  return true;
}

template <typename Done>
bool host_await(Lock& lock, const Device* device, int timeout_ms, Done done) {
  const bool in_time = await(lock, device, timeout_ms, done);
  ++scheduler().waits;
  return in_time;
}

void complete(Stream& stream, const Task& task, int64_t earliest_ns, double run_ns) {
  stream.model_ns = std::max({stream.model_ns, earliest_ns, task.awaits ? task.awaits->ns : 0});
  stream.model_ns += std::llround(task.model_ns + run_ns);
  if (task.use != nullptr) task.use->end();
  if (task.signals == nullptr) return;
  const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
  task.signals->ns = wall_clock() ? now.count() : stream.model_ns;
  task.signals->reached = true;
}

double run(Stream& stream, const Task& task, Lock& lock) {
  stream.cancelled = false;
  if (!task.kernel_name.empty() && !is_debugged())
    stream.deadline = Clock::now() + scheduler().op_timeout;
  lock.unlock();
  TaskResult result{kAiCoreException, 0};
  std::string what = "failed";
  try {
    result = task.run(stream.device->id, stream.cancelled);
  } catch (const std::exception& error) {
    what = std::string("threw: ") + error.what();
  }
  if (result.error == kNotSimulated) what = "ended early: " + latest_lack();
  lock.lock();
  stream.deadline.reset();
  if (result.error != kOk && !stream.cancelled) record_fault(stream, result.error, what);
  return result.model_ns;
}

void serve(std::shared_ptr<Stream> stream) {
  set_current_device(stream->device);
  Lock lock(scheduler().mutex);
  while (true) {
    stream->work.wait(lock, [&] { return stream->destroyed || !stream->queue.empty(); });
    if (stream->queue.empty()) return;
    const Task& task = stream->queue.front().task;
    await(lock, stream->device, kForever, [&] { return !task.awaits || task.awaits->reached; });
    const bool runs = task.run && !stopped(stream->device) && !stream->destroyed &&
                      (task.kernel_name.empty() || !is_lacking(*stream));
    const double run_ns = runs ? run(*stream, task, lock) : 0;
    complete(*stream, task, stream->queue.front().earliest_ns, run_ns);
    const bool awaited = task.signals || stream->queue.size() == 1 || stopped(stream->device);
    stream->queue.pop_front();
    if (awaited) scheduler().progress.notify_all();
  }
}

int wait_for_stream(Stream* handle, int timeout_ms, bool host_waits) {
  if (const int status = host_waits ? refuse_in_capture(handle, "be synchronised") : kOk) {
    return status;
  }
  if (host_waits) count_sync();
  return with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock& lock) {
    if (!host_await(lock, stream->device, timeout_ms, [&] { return stream->queue.empty(); })) {
      return fail(kStreamSyncTimeout, "the stream did not finish in time");
    }
    if (!host_waits)
      return is_lacking(*stream) ? kNotSimulated : report_sticky_fault(stream->device);
    scheduler().host_ns = std::max(scheduler().host_ns, stream->model_ns);
    return report_fault(*stream);
  });
}

bool is_idle(const Device& device) {
  return std::all_of(scheduler().streams.begin(), scheduler().streams.end(), [&](auto& entry) {
    return entry.second->device != &device || entry.second->queue.empty();
  });
}

}  // namespace

bool is_default(Stream* handle) {
  Lock lock(scheduler().mutex);
  const auto& defaults = scheduler().default_streams;
  return handle == nullptr || std::any_of(defaults.begin(), defaults.end(),
                                          [&](auto& entry) { return entry.second == handle; });
}

const Device* device_of(Stream* handle) {
  const Device* device = nullptr;
  with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    device = stream->device;
    return kOk;
  });
  return device;
}

// A stopped device takes tasks and drops them. A card refuses them, but then the call that fails
// depends on a race, and here it is always the next synchronise.
int enqueue(Stream* handle, Task task) {
  if (const std::optional<int> status = capture(handle, task)) return *status;
  return with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    if (task.signals) task.signals->device = stream->device;
    if (task.run || task.model_ns > 0) ++scheduler().launches;
    if (stream->queue.empty() && !task.run && !task.awaits && !is_dead(stream->device->id)) {
      complete(*stream, task, scheduler().host_ns, 0);
      return kOk;
    }
    stream->queue.push_back({std::move(task), scheduler().host_ns});
    if (!std::exchange(stream->has_thread, true)) std::thread(serve, stream).detach();
    stream->work.notify_one();
    return kOk;
  });
}

int synchronize(const Device& device, int timeout_ms) {
  if (const int status = refuse_in_capture(device, "be synchronised")) return status;
  count_sync();
  Lock lock(scheduler().mutex);
  if (!host_await(lock, &device, timeout_ms, [&] { return is_idle(device); })) {
    return fail(kStreamSyncTimeout, "the device did not finish in time");
  }
  int status = report_lacks(&device);
  for (auto& [handle, stream] : scheduler().streams) {
    if (stream->device != &device) continue;
    scheduler().host_ns = std::max(scheduler().host_ns, stream->model_ns);
    if (status == kOk) status = report_fault(*stream);
  }
  return status;
}

int synchronize(const Mark& mark, int timeout_ms) {
  if (const int status = refuse_in_capture(mark, "be synchronised")) return status;
  count_sync();
  Lock lock(scheduler().mutex);
  if (!host_await(lock, mark.device, timeout_ms, [&] { return mark.reached; })) {
    return fail(kEventSyncTimeout, "the event was not reached in time");
  }
  scheduler().host_ns = std::max(scheduler().host_ns, mark.ns);
  return report_lacks(mark.device);
}

int read_mark(const Mark& mark, Mark* copy) {
  if (const int status = refuse_in_capture(mark, "be queried")) return status;
  Lock lock(scheduler().mutex);
  cancel_overdue_kernels();
  *copy = mark;
  ++scheduler().waits;
  return report_sticky_fault(mark.device);
}

void Use::end() { waits_at_end = scheduler().waits.load(); }

bool may_be_known_to_have_ended(const Use& use) { return scheduler().waits > use.waits_at_end; }

int drain(Stream* stream) { return wait_for_stream(stream, kForever, false); }

int drain(const Device& device) {
  Lock lock(scheduler().mutex);
  await(lock, &device, kForever, [&] { return is_idle(device); });
  return report_sticky_fault(&device);
}

void count_sync() { ++scheduler().syncs; }

void count_work_on_host(int64_t ns) { held_up += std::chrono::nanoseconds(ns); }

extern "C" {

void opharness_sim_tally(uint64_t* launches, uint64_t* syncs, uint64_t* held_up_ns) {
  *launches = scheduler().launches;
  *syncs = scheduler().syncs;
  *held_up_ns = held_up.count();
}

int aclrtCreateStream(Stream** stream) {
  if (current_device() == nullptr) return no_context();
  Lock lock(scheduler().mutex);
  *stream = create(current_device());
  return kOk;
}

int aclrtCreateStreamWithConfig(Stream** stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

int aclrtDestroyStreamForce(Stream* handle) {
  if (handle == nullptr) return fail(kInvalidParameter, "the default stream cannot be destroyed");
  if (const int status = refuse_in_capture(handle, "be destroyed")) return status;
  return with_stream(handle, [](const std::shared_ptr<Stream>& stream, Lock&) {
    stream->destroyed = true;
    stream->cancelled = true;
    stream->work.notify_one();
    scheduler().streams.erase(stream.get());
    return kOk;
  });
}

int aclrtDestroyStream(Stream* stream) {
  drain(stream);
  return aclrtDestroyStreamForce(stream);
}

int aclrtSynchronizeStream(Stream* stream) { return wait_for_stream(stream, kForever, true); }

int aclrtSynchronizeStreamWithTimeout(Stream* stream, int timeout_ms) {
  return wait_for_stream(stream, timeout_ms, true);
}

int aclrtStreamQuery(Stream* handle, int* not_ready) {
  if (const int status = refuse_in_capture(handle, "be queried")) return status;
  return with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    cancel_overdue_kernels();
    *not_ready = !stream->queue.empty();
    ++scheduler().waits;
    return report_sticky_fault(stream->device);
  });
}

int aclrtCtxGetCurrentDefaultStream(Stream** found) {
  return with_stream(nullptr, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    *found = stream.get();
    return kOk;
  });
}

int aclrtStreamGetId(Stream* handle, int* id) {
  return with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    *id = stream->id;
    return kOk;
  });
}

int aclrtSetStreamFailureMode(Stream* handle, uint64_t stop) {
  return with_stream(handle, [&](const std::shared_ptr<Stream>& stream, Lock&) {
    stream->stop_on_failure = stop != 0;
    return kOk;
  });
}

int aclrtSetStreamAttribute(Stream* handle, int attribute, const uint64_t* value) {
  constexpr int kFailureMode = 1, kCacheOpInfo = 4;  // the second serves only the profiler
  if (value == nullptr) return fail(kInvalidParameter, "the value is null");
  if (attribute == kFailureMode) return aclrtSetStreamFailureMode(handle, *value);
  if (attribute == kCacheOpInfo) return device_of(handle) ? kOk : kInvalidParameter;
  return lack("aclrtSetStreamAttribute of attribute " + std::to_string(attribute),
              __builtin_return_address(0));
}

int aclrtGetOpTimeOutInterval(uint64_t* microseconds) {
  *microseconds = kOpTimeoutStep.count();
  return kOk;
}

int aclrtSetOpExecuteTimeOutV2(uint64_t microseconds, uint64_t* applied) {
  const uint64_t longest = kLongestOp.count(), step = kOpTimeoutStep.count();
  microseconds = microseconds == 0 ? longest : std::min(microseconds, longest);
  microseconds = (microseconds + step - 1) / step * step;
  if (applied != nullptr) *applied = microseconds;
  Lock lock(scheduler().mutex);
  scheduler().op_timeout = std::chrono::microseconds(microseconds);
  return kOk;
}

int aclrtSetOpExecuteTimeOutWithMs(uint32_t milliseconds) {
  return aclrtSetOpExecuteTimeOutV2(milliseconds * uint64_t{1000}, nullptr);
}

int aclrtSetOpExecuteTimeOut(uint32_t seconds) {
  return aclrtSetOpExecuteTimeOutV2(seconds * uint64_t{1000000}, nullptr);
}

}  // extern "C"
}  // namespace sim
