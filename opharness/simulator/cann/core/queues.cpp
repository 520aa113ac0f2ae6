// Handing out local memory, and the queues that pass its buffers from pipe to pipe.
#include "core.h"

namespace sim {
namespace {

using Buffer = QueueState::Buffer;
using State = QueueState::State;

constexpr uint32_t kMaxBuffers = 64;
constexpr const char* kMisuse = "queue-misuse";
constexpr const char* kCycleHint = "each tensor goes AllocTensor, EnQue, DeQue, FreeTensor";

int pick_event_id(const Instruction& op, int event) {
  const int id = __builtin_ctz(~unsigned{op.core.event_ids[event]});
  if (id < 8) return id;
  op.error("event-ids", "the queues of one position may hold at most 8 buffers between them",
           "needs a ninth event id from %s to %s, and a core has 8", pipe_name(pipe_t(event / 8)),
           pipe_name(pipe_t(event % 8)));
  return -1;
}

void send(const Instruction& op, Buffer& buffer, State state, pipe_t from, pipe_t to) {
  buffer.state = state;
  buffer.site = op.site;
  buffer.ready = op.core.pipes.signal(from);
  buffer.event = event_code(from, to);
  buffer.event_id = pick_event_id(op, buffer.event);
  if (buffer.event_id >= 0) op.core.event_ids[buffer.event] |= 1 << buffer.event_id;
}

void release(Core& core, Buffer& buffer) {
  if (buffer.event_id >= 0) core.event_ids[buffer.event] &= ~(1 << buffer.event_id);
  buffer.event_id = -1;
}

void receive(Core& core, Buffer& buffer, pipe_t pipe) {
  core.pipes.wait(pipe, buffer.ready);
  release(core, buffer);
}

QueueState* find(Core& core, int32_t id) {
  return static_cast<size_t>(id) < core.queues.size() ? &core.queues[id] : nullptr;
}

QueueState& queue_of(const Instruction& op, int32_t id) {
  QueueState* queue = find(op.core, id);
  if (queue == nullptr || queue->buffers.empty()) {
    op.fault(kMisuse, "call InitBuffer on the queue first", "uses a queue that has no buffers");
  }
  return *queue;
}

Buffer* buffer_of(Core& core, const Local& tensor) {
  QueueState* queue = find(core, tensor.queue);
  return queue && tensor.slot < queue->buffers.size() ? &queue->buffers[tensor.slot] : nullptr;
}

Buffer& own_buffer(const Instruction& op, int32_t id, const Local& tensor) {
  queue_of(op, id);
  Buffer* buffer = buffer_of(op.core, tensor);
  if (tensor.queue != id || buffer == nullptr) {
    op.fault(kMisuse, "give a tensor back to the queue that it came from",
             "is given a tensor that is not from this queue");
  }
  return *buffer;
}

Local tensor_at(const QueueState& queue, int32_t id, size_t slot) {
  const uint32_t size = queue.first.size, begin = queue.first.begin + slot * size;
  return {begin, size, begin, begin + size, id, static_cast<uint8_t>(slot), queue.first.position};
}

void report_state(const Instruction& op, const Buffer& buffer) {
  op.error(kMisuse, kCycleHint, "is given a tensor that was already %s at %s",
           buffer.state == State::kFree ? "freed" : "queued", near(buffer.site, op.site).c_str());
}

}  // namespace

Local take(Arena& arena, uint32_t count, uint64_t bytes, AscendC::TPosition position, Site site) {
  Instruction op("InitBuffer", PIPE_S, site);
  const uint64_t size = (bytes + 31) / 32 * 32, end = arena.next + count * size;
  const BufferKind& kind = kBufferKinds[buffer_index(position)];
  if (end > arena.end && !(op.core.place.cube && in_unified_buffer(position))) {
    op.fault("ub-overflow", "use tiles of a fixed size, and loop over them",
             "asks for %u x %zu bytes, bringing the total to %zu; %s has %u", count, size,
             end - arena.begin, arena.end - arena.begin == kind.bytes ? kind.name : "the pool",
             arena.end - arena.begin);
  }
  arena.buffers += count;
  if (arena.buffers > kMaxBuffers) {
    op.error(kMisuse, "cut several tensors from one TBuf", "makes %u buffers; a kernel may have %u",
             arena.buffers, kMaxBuffers);
  }
  const uint32_t begin = arena.next, length = size;
  arena.next = end;
  const Local first{begin, length, begin, begin + length, -1, 0, position};
  if (op.core.launch->profile) op.core.launch->profile->add_buffers(op, first, count);
  return first;
}

void Queue::init(const Local& first, uint32_t count, int depth, Route route) {
  Core& core = running_core();
  if (find(core, id_) == nullptr) {
    id_ = core.queues.size();
    core.queues.emplace_back();
  }
  wait_for_frees();
  core.queues[id_] = {first, route, depth, 0, std::vector<Buffer>(count), {}};
}

Local Queue::alloc(Site site) const {
  Instruction op("AllocTensor", PIPE_S, site);
  QueueState& queue = queue_of(op, id_);
  for (size_t tries = 0; tries < queue.buffers.size(); ++tries) {
    const size_t slot = queue.cursor;
    queue.cursor = slot + 1 == queue.buffers.size() ? 0 : slot + 1;
    Buffer& buffer = queue.buffers[slot];
    if (buffer.state != State::kFree) continue;
    if (Profile* profile = op.core.launch->profile.get()) {
      const double waited = buffer.ready.cycle - op.core.pipes.free_at(queue.route.producer);
      profile->take_buffer(op.core, queue.first, waited);
    }
    receive(op.core, buffer, queue.route.producer);
    buffer.state = State::kHeld;
    buffer.site = site;
    return tensor_at(queue, id_, slot);
  }
  op.core.launch->fail(Failure::kTimeout);
  op.fault("hang", "a FreeTensor is missing, or the queue needs more buffers",
           "would wait for ever: all %zu of the queue's buffers are in use, the first since %s",
           queue.buffers.size(), near(queue.buffers[0].site, site).c_str());
}

void Queue::enqueue(const Local& tensor, Route route, Site site) const {
  Instruction op("EnQue", PIPE_S, site);
  Buffer& buffer = own_buffer(op, id_, tensor);
  QueueState& queue = op.core.queues[id_];
  if (buffer.state != State::kHeld) report_state(op, buffer);
  if (queue.depth != 0 && static_cast<int>(queue.queued.size()) >= queue.depth) {
    op.error(kMisuse, "DeQue first, or declare the TQue with a greater depth",
             "makes %zu tensors wait in a queue of depth %d", queue.queued.size() + 1, queue.depth);
  }
  release(op.core, buffer);
  send(op, buffer, State::kQueued, route.producer, route.consumer);
  queue.queued.push_back(tensor.slot);
}

Local Queue::dequeue(const Local* in_place, Route route, Site site) const {
  Instruction op("DeQue", PIPE_S, site);
  QueueState& queue = queue_of(op, id_);
  const auto next = in_place == nullptr
                        ? queue.queued.begin()
                        : std::find(queue.queued.begin(), queue.queued.end(), in_place->slot);
  if (next == queue.queued.end()) op.fault(kMisuse, kCycleHint, "finds the queue empty");
  const size_t slot = *next;
  queue.queued.erase(next);
  Buffer& buffer = queue.buffers[slot];
  receive(op.core, buffer, route.consumer);
  buffer.state = State::kHeld;
  buffer.site = site;
  return tensor_at(queue, id_, slot);
}

void Queue::free(const Local& tensor, Site site) const {
  Instruction op("FreeTensor", PIPE_S, site);
  Buffer& buffer = own_buffer(op, id_, tensor);
  if (buffer.state != State::kHeld) report_state(op, buffer);
  const Route route = op.core.queues[id_].route;
  release(op.core, buffer);
  send(op, buffer, State::kFree, route.consumer, route.producer);
}

void Queue::wait_for_frees() const {
  Core& core = running_core();
  QueueState* queue = find(core, id_);
  if (queue == nullptr) return;
  for (Buffer& buffer : queue->buffers) {
    if (buffer.state == State::kFree) receive(core, buffer, queue->route.producer);
  }
}

int Queue::queued() const {
  const QueueState* queue = find(running_core(), id_);
  return queue == nullptr ? 0 : queue->queued.size();
}

int Queue::idle() const {
  const QueueState* queue = find(running_core(), id_);
  if (queue == nullptr) return 0;
  return std::count_if(queue->buffers.begin(), queue->buffers.end(),
                       [](const Buffer& buffer) { return buffer.state == State::kFree; });
}

// The bytes stay put until the buffer is filled again, and that would show as a race.
void check_not_freed(const Instruction& op, Access access, const Local& tensor) {
  const Buffer* buffer = buffer_of(op.core, tensor);
  if (buffer == nullptr || buffer->state != State::kFree || buffer->site.file == nullptr) return;
  if (op.core.launch->has_reported("use-after-free", op.site)) return;
  op.warn("use-after-free", "call FreeTensor after the tensor's last use",
          "%s a tensor that was freed at %s", verb(access), near(buffer->site, op.site).c_str());
}

void check_queues_empty(Core& core) {
  for (const QueueState& queue : core.queues) {
    if (queue.queued.empty()) continue;
    core.launch->report(true, kMisuse, queue.buffers[queue.queued[0]].site, core.block(),
                        "EnQue has no DeQue, and leaves a flag set for the next kernel",
                        kCycleHint);
  }
}

AscendC::TTagType& user_tag(const Local& tensor) {
  thread_local AscendC::TTagType of_no_queue = -1;
  Buffer* buffer = buffer_of(running_core(), tensor);
  return buffer == nullptr ? of_no_queue : buffer->tag;
}

AscendC::TPipe*& current_pipe() { return running_core().pipe; }

void drain_pipes() {
  Core& core = running_core();
  core.pipes.drain();
  for (QueueState& queue : core.queues) {
    for (Buffer& buffer : queue.buffers) {
      if (buffer.state == State::kFree) release(core, buffer);
    }
  }
}

AscendC::TEventID free_event_id(AscendC::HardEvent event, bool reserve, Site site) {
  Instruction op(reserve ? "AllocEventID" : "FetchEventID", PIPE_S, site);
  const int id = std::max(pick_event_id(op, static_cast<int>(event)), 0);
  if (reserve) op.core.event_ids[static_cast<int>(event)] |= 1 << id;
  return id;
}

void release_event_id(AscendC::HardEvent event, AscendC::TEventID id) {
  running_core().event_ids[static_cast<int>(event)] &= ~(1 << (id & 7));
}

}  // namespace sim
