// Cores that wait for each other: SyncAll, IBSet and IBWait, cross-core flags, and polling.
#include <cstring>

#include "ascendc/sync.h"
#include "core.h"

namespace sim {
namespace {

enum ChannelKind { kInbox, kBlockFlag, kTurn, kArrived, kDeparted, kGathering };
enum Scope { kOwnKind, kVectorsOfBlock, kAcrossBlock, kEveryCore };  // the first three are modes

constexpr int kUserFlags = 16;
constexpr int kSyncAllFlag = kUserFlags;
constexpr int kSoftSyncFlag = kUserFlags + 1;
constexpr int kSlotBytes = 32;

constexpr uint64_t kReadsPerTurn = 1024;
constexpr uint32_t kHopelessPolls = 1 << 18;

Signal send(Core& core, pipe_t pipe) {
  Signal signal = core.heard;
  signal.epochs.resize(std::max<size_t>(signal.epochs.size(), core.id + 1));
  signal.epochs[core.id] = ++core.epoch;
  signal.cycle = core.pipes.signal(pipe).cycle + model::kCrossCoreCycles;
  return signal;
}

void receive(const Instruction& op, std::deque<Signal>& channel, const char* awaited) {
  wait_until(op, [&] { return !channel.empty(); }, awaited);
  op.core.heard.join(channel.front());
  op.core.heard_epochs = nullptr;
  op.core.pipes.wait(PIPE_S, {{}, channel.front().cycle});
  channel.pop_front();
}

// The ids of the cores of one kind, in `count` blocks from `first`.
std::vector<int> cores(const Launch& launch, bool cube, int first, int count) {
  const int cubes = launch.kernel.cube != nullptr, each = launch.cores_per_block();
  std::vector<int> ids;
  for (int id = first * each; id < (first + count) * each; ++id) {
    if ((id % each < cubes) == cube) ids.push_back(id);
  }
  return ids;
}

std::vector<int> cores(const Launch& launch, bool cube) {
  return cores(launch, cube, 0, launch.block_dim);
}

// Once every sender has set the flag, every receiver gets it.
void gather(Core& core, Scope scope, int flag, pipe_t pipe, const std::vector<int>& senders,
            const std::vector<int>& receivers) {
  auto& channels = core.launch->signals;
  channels[{kGathering + scope, core.id, flag}].push_back(send(core, pipe));
  const auto channel = [&](int id) -> auto& { return channels[{kGathering + scope, id, flag}]; };
  if (std::any_of(senders.rbegin(), senders.rend(), [&](int id) { return channel(id).empty(); })) {
    return;
  }
  Signal all;
  for (const int id : senders) {
    all.join(channel(id).front());
    channel(id).pop_front();
  }
  for (const int id : receivers) channels[{kInbox, id, flag}].push_back(all);
}

void barrier(const Instruction& op, Scope scope, int flag, const std::vector<int>& members) {
  op.core.pipes.drain();
  gather(op.core, scope, flag, PIPE_S, members, members);
  receive(op, op.core.launch->signals[{kInbox, op.core.id, flag}], "the other blocks");
}

void check_flag_id(const Instruction& op, int id) {
  if (id >= kUserFlags) op.fault("flag-misuse", "ids run from 0 to 15", "is given id %d", id);
}

std::deque<Signal>& block_flag(const Instruction& op, const int32_t* flags, int block, int event) {
  const Place& place = op.core.place;
  const int64_t slot = event * place.block_num * place.ratio + block;
  const uintptr_t address = reinterpret_cast<uintptr_t>(flags) + slot * kSlotBytes;
  op.core.launch->memory.check_bounds(op, kWrite, address, kSlotBytes);
  op.core.pipes.drain();
  return op.core.launch->signals[{kBlockFlag, address, 0}];
}

// A GroupBarrier keeps a cache line of 512 bytes for each core of the larger group.
std::deque<Signal>& group_channel(const Instruction& op, const TwoGroups& group, ChannelKind kind,
                                  uint32_t index) {
  const uint32_t size = kind == kArrived ? group.waiting : group.arriving;
  if (index >= size)
    op.fault("flag-misuse", "count from 0 within the group", "is given index %u in a group of %u",
             index, size);
  const auto address = reinterpret_cast<uintptr_t>(group.workspace);
  op.core.launch->memory.check_bounds(op, kWrite, address,
                                      std::max(group.arriving, group.waiting) * 512);
  return op.core.launch->signals[{kind, address, index}];
}

}  // namespace

void Signal::join(const Signal& other) {
  epochs.resize(std::max(epochs.size(), other.epochs.size()));
  for (size_t id = 0; id < other.epochs.size(); ++id) {
    epochs[id] = std::max(epochs[id], other.epochs[id]);
  }
  cycle = std::max(cycle, other.cycle);
}

void sync_all(bool vector_only, Site site) {
  Instruction op("SyncAll", PIPE_S, site);
  if (vector_only && op.core.place.cube) return;
  std::vector<int> members = cores(*op.core.launch, false);
  if (!vector_only) {
    for (const int id : cores(*op.core.launch, true)) members.push_back(id);
  }
  barrier(op, vector_only ? kOwnKind : kEveryCore, kSyncAllFlag, members);
}

void sync_all(const int32_t* counters, const Local& scratch, int used_cores, Site site) {
  Instruction op("SyncAll", PIPE_S, site);
  if (op.core.place.cube) return;
  std::vector<int> members = cores(*op.core.launch, false);
  const size_t count = used_cores > 0 ? used_cores : members.size();
  if (static_cast<size_t>(op.core.block()) >= count) return;
  op.core.pipes.drain();
  op.write(scratch, 0, count * kSlotBytes);
  op.core.launch->memory.check_bounds(op, kWrite, reinterpret_cast<uintptr_t>(counters),
                                      count * kSlotBytes);
  members.resize(count, -1);  // a core that was never launched never arrives
  barrier(op, kOwnKind, kSoftSyncFlag, members);
  if (const int32_t own = counters[op.core.block() * kSlotBytes / sizeof *counters];
      own != counters[0] || own < 0) {
    op.error("sync-workspace", "zero it before the launch",
             "needs a zeroed workspace, and this block's counter holds %d", own);
  }
}

void set_block_flag(const int32_t* flags, int block, int event, Site site) {
  Instruction op("IBSet", PIPE_S, site);
  if (op.core.place.cube) return;
  std::deque<Signal>& flag = block_flag(op, flags, block, event);
  wait_until(op, [&] { return flag.empty(); }, "an IBWait to take the last IBSet");
  flag.push_back(send(op.core, PIPE_S));
}

void wait_block_flag(const int32_t* flags, int block, int event, Site site) {
  Instruction op("IBWait", PIPE_S, site);
  if (op.core.place.cube) return;
  receive(op, block_flag(op, flags, block, event),
          format("IBSet of block %d, event %d", block, event).c_str());
}

void take_turns(Turn step, const int32_t* flags, const Local& scratch, Site site) {
  constexpr const char* kNames[] = {"InitDetermineComputeWorkspace", "WaitPreBlock",
                                    "NotifyNextBlock"};
  Instruction op(kNames[static_cast<int>(step)], PIPE_S, site);
  Core& core = op.core;
  if (core.place.cube) return;
  const int count = core.place.block_num;
  const auto address = reinterpret_cast<uintptr_t>(flags);
  core.pipes.drain();
  core.launch->memory.check_bounds(op, kWrite, address, count * kSlotBytes);
  const size_t bytes = count * kSlotBytes + sizeof *flags;
  const Bytes used = op.write(scratch, 0, bytes);
  std::memset(used.data, kGarbage, bytes);
  std::memset(used.taint, kNeverWritten, bytes);
  const auto turn_of = [&](int block) -> auto& {
    return core.launch->signals[{kTurn, address, block % count}];
  };
  if (step == Turn::kWait)
    receive(op, turn_of(core.block()), "NotifyNextBlock of the block before");
  if (step == Turn::kPass) turn_of(core.block() + 1).push_back(send(core, PIPE_S));
  if (step == Turn::kStart && core.block() == 0) turn_of(0) = {send(core, PIPE_S)};
}

void arrive_at(const TwoGroups& group, uint32_t index, bool again, Site site) {
  Instruction op("Arrive", PIPE_S, site);
  if (op.core.place.cube) return;
  std::deque<Signal>& departed = group_channel(op, group, kDeparted, index);
  for (uint32_t i = 0; again && i < group.waiting; ++i)
    receive(op, departed, "the last round's Wait");
  const Signal signal = send(op.core, PIPE_MTE3);
  for (uint32_t i = 0; i < group.waiting; ++i)
    group_channel(op, group, kArrived, i).push_back(signal);
}

void wait_at(const TwoGroups& group, uint32_t index, Site site) {
  Instruction op("Wait", PIPE_S, site);
  if (op.core.place.cube) return;
  std::deque<Signal>& arrived = group_channel(op, group, kArrived, index);
  for (uint32_t i = 0; i < group.arriving; ++i) receive(op, arrived, "the other group's Arrive");
  const Signal signal = send(op.core, PIPE_MTE3);
  for (uint32_t i = 0; i < group.arriving; ++i)
    group_channel(op, group, kDeparted, i).push_back(signal);
}

void set_core_flag(int mode, pipe_t pipe, int id, Site site) {
  Instruction op("CrossCoreSetFlag", PIPE_S, site);
  check_flag_id(op, id);
  const Launch& launch = *op.core.launch;
  const bool cube = op.core.place.cube;
  const int block = op.core.id / launch.cores_per_block();
  const auto senders = mode == kOwnKind ? cores(launch, cube) : cores(launch, cube, block, 1);
  if (pipe == PIPE_ALL) op.core.pipes.drain();
  gather(op.core, Scope(mode), id, pipe == PIPE_ALL ? PIPE_S : pipe, senders,
         mode == kAcrossBlock ? cores(launch, !cube, block, 1) : senders);
}

void wait_core_flag(int id, Site site) {
  Instruction op("CrossCoreWaitFlag", PIPE_S, site);
  check_flag_id(op, id);
  receive(op, op.core.launch->signals[{kInbox, op.core.id, id}], format("flag %d", id).c_str());
}

void refresh_cache() { running_core().launch->memory.note_cache_refresh(); }

// A core that reads on and on without writing may be polling, so the others get a turn.
void note_global_read(const Instruction& op, uintptr_t address) {
  auto& spin = op.core.spin;
  const uint64_t stores = op.core.launch->memory.stores();
  if (stores != spin.stores) spin = {0, stores, address, 0};
  spin.repeats = address == spin.address ? spin.repeats + 1 : 0;
  spin.address = address;
  if (op.pipe == PIPE_M || ++spin.reads % kReadsPerTurn != 0) return;
  wait_until(
      op, [&, turns = 0]() mutable { return turns++ > 0 && spin.repeats < kHopelessPolls; },
      "a change in the global memory that it polls");
}

}  // namespace sim
