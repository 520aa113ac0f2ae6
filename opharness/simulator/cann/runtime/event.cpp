// Events. Each recording makes a new Mark, so a wait that is already queued keeps the old one.
#include <memory>
#include <utility>

#include "graph.h"
#include "status.h"
#include "stream.h"

namespace sim {

struct Event {
  uint32_t flags;
  bool reusable;                 // made by aclrtCreateEventExWithFlag
  std::shared_ptr<Mark> latest;  // null until recorded; torch_npu records from another thread
};

namespace {

constexpr uint32_t kTimeLineFlag = 0x8;
constexpr uint32_t kExternalFlag = 0x20;

int no_event() { return fail(kInvalidParameter, "the event is null"); }

int create(Event** event, uint32_t flags, bool reusable) {
  if (current_device() == nullptr) return no_context();
  *event = new Event{flags, reusable, nullptr};
  return kOk;
}

int check_use(const Event* event, const Stream* stream) {
  if (event == nullptr) return no_event();
  if (!is_capturing(stream)) return kOk;
  if (event->flags & kExternalFlag) return lack("an external event in a graph");
  if (event->reusable) return kOk;
  return fail(kNotSupported, "a capture takes only events from aclrtCreateEventExWithFlag");
}

int read_time(const Event* event, int64_t* ns) {
  if (event == nullptr) return no_event();
  const std::shared_ptr<Mark> latest = std::atomic_load(&event->latest);
  if (latest == nullptr) return fail(kInternalError, "the event was never recorded");
  Mark mark;
  if (const int status = read_mark(*latest, &mark)) return status;
  if (mark.graph != 0) return fail(kInternalError, "the event was recorded only in a graph");
  if (!(event->flags & kTimeLineFlag))
    return fail(kNoTimestamp, "the event was created without timing");
  if (!mark.reached) return fail(kNoTimestamp, "the event is not reached yet; synchronise first");
  *ns = mark.ns;
  return kOk;
}

}  // namespace

extern "C" {

int aclrtCreateEventWithFlag(Event** event, uint32_t flag) { return create(event, flag, false); }

int aclrtCreateEventExWithFlag(Event** event, uint32_t flag) { return create(event, flag, true); }

int aclrtCreateEvent(Event** event) { return aclrtCreateEventWithFlag(event, kTimeLineFlag); }

int aclrtDestroyEvent(Event* event) {
  if (event == nullptr) return no_event();
  delete event;
  return kOk;
}

int aclrtRecordEvent(Event* event, Stream* stream) {
  if (const int status = check_use(event, stream)) return status;
  const auto mark = std::make_shared<Mark>();
  Task task;
  task.signals = mark;
  const int status = enqueue(stream, std::move(task));
  if (status == kOk) std::atomic_store(&event->latest, mark);
  return status;
}

int aclrtResetEvent(Event* event, Stream*) {
  if (event == nullptr) return no_event();
  std::atomic_store(&event->latest, std::shared_ptr<Mark>());
  return kOk;
}

int aclrtStreamWaitEvent(Stream* stream, Event* event) {
  if (const int status = check_use(event, stream)) return status;
  Task task;
  task.awaits = std::atomic_load(&event->latest);
  return enqueue(stream, std::move(task));
}

int aclrtSynchronizeEventWithTimeout(Event* event, int timeout_ms) {
  if (event == nullptr) return no_event();
  const std::shared_ptr<Mark> latest = std::atomic_load(&event->latest);
  return latest == nullptr ? kOk : synchronize(*latest, timeout_ms);
}

int aclrtSynchronizeEvent(Event* event) {
  return aclrtSynchronizeEventWithTimeout(event, kForever);
}

int aclrtQueryEventStatus(Event* event, int* complete) {
  if (event == nullptr) return no_event();
  const std::shared_ptr<Mark> latest = std::atomic_load(&event->latest);
  Mark mark;
  const int status = latest == nullptr ? kOk : read_mark(*latest, &mark);
  *complete = latest == nullptr || mark.reached;
  return status;
}

int aclrtEventGetTimestamp(Event* event, uint64_t* microseconds) {
  int64_t ns = 0;
  const int status = read_time(event, &ns);
  if (status == kOk) *microseconds = ns / 1000;
  return status;
}

int aclrtEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  int64_t start_ns = 0, end_ns = 0;
  if (const int status = read_time(start, &start_ns)) return status;
  if (const int status = read_time(end, &end_ns)) return status;
  *milliseconds = static_cast<float>(static_cast<double>(end_ns - start_ns) / 1e6);
  return kOk;
}

}  // extern "C"
}  // namespace sim
