#include <cstring>

#include "core.h"

namespace sim {
namespace {

int32_t latest(const int32_t* ticks, size_t count) {
  int32_t tick = 0;
  for (size_t i = 0; i < count; ++i) tick = std::max(tick, ticks[i]);
  return tick;
}

}  // namespace

void LocalMemory::start(bool auto_sync) {
  prepared_.reset();
  auto_sync_ = auto_sync;
  for (size_t i = 0; i < watched(); ++i) {
    for (Ticks& ticks : touched_[i])
      ticks.resize(std::max<size_t>(ticks.size(), kBytes >> step_bits()));
  }
}

Bytes LocalMemory::access(const Instruction& op, Access access, const Local& tensor, size_t offset,
                          size_t bytes, uint32_t align) {
  if (bytes == 0) return {data_, taint_};
  if (!in_unified_buffer(tensor.position)) {
    return op.core.cube_buffers.access(op, access, tensor, offset, bytes);
  }
  const size_t begin = tensor.address + offset, end = begin + bytes;
  check_bounds(op, access, tensor, begin, end, align);
  // A cube core skips what a mixed kernel does to the unified buffer, so nothing there can race.
  if (!op.core.place.cube) check_order(op, access, begin, end);
  return unchecked(begin, end);
}

Bytes LocalMemory::unchecked(size_t begin, size_t end) {
  for (size_t page = begin / kPage; page * kPage < end; ++page) {
    if (prepared_[page]) continue;
    prepared_[page] = true;
    std::memset(data_ + page * kPage, kGarbage, kPage);
    std::memset(taint_ + page * kPage, kNeverWritten, kPage);
  }
  return {data_ + begin, taint_ + begin};
}

void LocalMemory::check_bounds(const Instruction& op, Access access, const Local& tensor,
                               size_t begin, size_t end, uint32_t align) const {
  if (tensor.position == AscendC::TPosition::MAX) {
    op.fault("no-buffer", "call InitBuffer, then take the tensor from AllocTensor, DeQue or Get",
             "%s a LocalTensor that has no buffer", verb(access));
  }
  if (align > 1 && tensor.address % align != 0) {
    op.fault(
        "local-misaligned",
        "start every row and slice of a LocalTensor on a 32-byte boundary; pad rows if need be",
        "%s at byte %d of its local buffer, which is not a multiple of %u", verb(access),
        static_cast<int32_t>(tensor.address - tensor.begin), align);
  }
  const bool outside_core = end > kBytes || end < begin;
  if (!outside_core && begin >= tensor.begin && end <= tensor.end) {
    if (tensor.queue >= 0) check_not_freed(op, access, tensor);
    return;
  }
  const long long from = static_cast<int32_t>(begin - tensor.begin);
  const std::string what =
      format("%s bytes [%lld:%lld] of a local buffer of %u bytes", verb(access), from,
             from + static_cast<long long>(end - begin), tensor.end - tensor.begin);
  const char* hint = "InitBuffer counts bytes, while counts and offsets are in elements";
  if (outside_core) {
    op.fault("local-out-of-bounds", hint, "%s, outside the unified buffer", what.c_str());
  }
  op.error("local-out-of-bounds", hint, "%s", what.c_str());
}

void LocalMemory::check_order(const Instruction& op, Access access, size_t begin, size_t end) {
  Pipes& pipes = op.core.pipes;
  const size_t first = begin >> step_bits(), count = ((end - 1) >> step_bits()) + 1 - first;
  for (size_t i = 0; i < watched(); ++i) {
    const pipe_t other = kWatched[i];
    // Auto-sync orders vector after vector, and two copies out only read.
    const bool may_race =
        other != op.pipe || other == PIPE_MTE2 || (other == PIPE_V && !auto_sync_);
    for (const Access earlier : {kWrite, kRead}) {
      if (!may_race || !pipes.busy(other, op.pipe) || (earlier == kRead && access == kRead)) break;
      if (other == (earlier == kRead ? PIPE_MTE2 : PIPE_MTE3)) continue;  // neither ever does that
      const int32_t tick = latest(&touched_[i][earlier][first], count);
      if (tick <= pipes.finished(other, op.pipe) || tick == op.tick) continue;
      if (op.pipe == PIPE_S && auto_sync_) {
        pipes.order(other, PIPE_S);  // as the compiler does
      } else {
        report_race(op, access, begin, end, other, earlier, tick);
      }
    }
    if (other == op.pipe) std::fill_n(&touched_[i][access][first], count, op.tick);
  }
  recent_[op.tick % recent_.size()] = {op.tick, op.name, op.site};
}

void LocalMemory::report_race(const Instruction& op, Access access, size_t begin, size_t end,
                              pipe_t other, Access earlier, int32_t tick) const {
  // A pipe starts its instructions in order, the scalar unit waits for its own loads, and its store
  // is far quicker than a later instruction of another pipe. So these orders break CANN's rules, as
  // shipped kernels do, but hardly ever a value.
  const auto ran_since = [&](pipe_t pipe) { return op.core.pipes.finished(pipe, op.pipe) > tick; };
  const bool both_vector = other == PIPE_V && op.pipe == PIPE_V;
  const bool mild = other == PIPE_S ? earlier == kRead || ran_since(PIPE_V) ||
                                          ran_since(PIPE_MTE2) || ran_since(PIPE_MTE3)
                                    : both_vector && access == kWrite;
  const bool both_copy = other == PIPE_MTE2 && op.pipe == PIPE_MTE2;
  const char* kind = both_copy ? "overlapping-copies" : mild ? "missing-barrier" : "pipe-race";
  Launch& launch = *op.core.launch;
  if (launch.has_reported(kind, op.site) || (mild && launch.has_reported("pipe-race", op.site)))
    return;
  const Caller& caller = recent_[tick % recent_.size()];
  if (other == PIPE_S && earlier == kRead && caller.tick == tick) {
    // One flag mends every later write, so one warning is enough.
    if (launch.has_reported(kind, caller.site)) return;
    if (!same_line(caller.site, op.site)) launch.reported.emplace_back(kind, caller.site);
  }
  const std::string who = caller.tick == tick
                              ? format("%s at %s", caller.name, near(caller.site, op.site).c_str())
                              : "an earlier instruction";
  const std::string what =
      format("%s local bytes [%zu:%zu] while %s may still be %s them", verb(access), begin, end,
             who.c_str(), earlier == kRead ? "reading" : "writing");
  if (both_copy) {
    return op.warn(kind, "put PipeBarrier<PIPE_MTE2>() between them", "%s", what.c_str());
  }
  if (both_vector || other == PIPE_S || op.pipe == PIPE_S) {
    const std::string hint = by_hand(other, op.pipe);
    return mild ? op.warn(kind, hint.c_str(), "%s", what.c_str())
                : op.error(kind, hint.c_str(), "%s", what.c_str());
  }
  const std::string hint = format(
      "pass the tensor through a queue, or put SetFlag and WaitFlag<HardEvent::%s_%s> "
      "between the two",
      pipe_name(other), pipe_name(op.pipe));
  op.error(kind, hint.c_str(), "%s: no queue or flag orders pipe %s after %s", what.c_str(),
           pipe_name(op.pipe), pipe_name(other));
}

std::string by_hand(pipe_t from, pipe_t to) {
  const std::string mend =
      from == to ? format("PipeBarrier<PIPE_%s>()", pipe_name(from))
                 : format("SetFlag and WaitFlag<HardEvent::%s_%s>", pipe_name(from), pipe_name(to));
  return "the kernel is built with --cce-auto-sync=off, so put " + mend + " between the two";
}

}  // namespace sim
