#include <strings.h>

#include <cstring>

#include "core.h"

namespace sim {
namespace {

constexpr uintptr_t kCacheLine = 64;
constexpr size_t kTorchRounding = 512;  // torch's allocator pads each tensor to a multiple of this
constexpr const char* kBoundsKind = "global-out-of-bounds";
constexpr const char* kBoundsHint =
    "check the last tile's length and each block's offset; DataCopyPad copies exact bytes";
constexpr const char* kReadBackHint =
    "put SetFlag and WaitFlag<HardEvent::MTE3_MTE2> between the two";
constexpr const char* kBarrierHint =
    "blocks run in any order: put SyncAll between the write and the read";

uintptr_t number(const void* address) { return reinterpret_cast<uintptr_t>(address); }
uintptr_t tensor_end(const Allocation& a) { return number(a.tensor) + a.tensor_size; }

bool within_tensor(const Allocation& a, uintptr_t begin, uintptr_t end) {
  return begin >= number(a.tensor) && end <= tensor_end(a);
}

bool all_defined(const uint8_t* taint, size_t bytes) {
  return taint == nullptr || (taint[0] == 0 && std::memcmp(taint, taint + 1, bytes - 1) == 0);
}

bool named_as_scratch(const char* name) {
  const auto words = {"work", "scratch", "tmp"};
  return std::any_of(words.begin(), words.end(), [&](auto w) { return strcasestr(name, w); });
}

std::string author(const Write& write, const Instruction& op) {
  const std::string call = format("%s at %s", write.name, near(write.site, op.site).c_str());
  return write.core == op.core.id ? call : format("block %d's %s", write.block, call.c_str());
}

}  // namespace

GlobalMemory::GlobalMemory(Launch& launch) : launch_(launch), causes_(kNeverWritten + 1) {}

void GlobalMemory::add_argument(const char* name, const void* address, bool workspace) {
  if (address == nullptr) return;
  arguments_.push_back({name, number(address), workspace || named_as_scratch(name)});
}

void GlobalMemory::load(const Instruction& op, Bytes to, uintptr_t address, size_t bytes) {
  const Allocation allocation = locate(op, kRead, address, bytes);
  const uintptr_t end = address + bytes;
  const size_t present = std::min(end, number(allocation.base) + allocation.size) - address;
  std::memcpy(to.data, reinterpret_cast<const void*>(address), present);
  if (present < bytes) std::memset(to.data + present, kGarbage, bytes - present);
  if (to.taint != nullptr) std::memset(to.taint, 0, bytes);
  if (op.pipe == PIPE_MTE2) bytes_moved_ += bytes;
  check_read_order(op, to, address, bytes);
  if (within_tensor(allocation, address, end)) return;

  // Reading padding is everyday practice, and harmless unless the bytes are used.
  const auto message = [&] { return describe_overrun(allocation, kRead, address, end); };
  const auto clamp = [&](uintptr_t at) { return std::clamp(at, address, end) - address; };
  const Cause cause{kBoundsKind, kBoundsHint, {}, op.site, op.core.block(), false};
  spoil(op, to, 0, clamp(number(allocation.tensor)), cause, message);
  spoil(op, to, clamp(tensor_end(allocation)), bytes, cause, message);
  const size_t padded = (allocation.tensor_size + 32 + kTorchRounding - 1) & -kTorchRounding;
  const bool far = address < number(allocation.tensor) || end > number(allocation.tensor) + padded;
  if (far && to.taint != nullptr && !launch_.has_reported("global-overread", op.site)) {
    op.warn("global-overread", "a card faults here when nothing is mapped beside the tensor", "%s",
            message().c_str());
  }
}

void GlobalMemory::store(const Instruction& op, uintptr_t address, Bytes from, size_t bytes) {
  check_bounds(op, kWrite, address, bytes);
  const bool atomic = op.pipe != PIPE_S && op.core.atomic.op != AtomicOp::kNone;
  check_write_order(op, address, address + bytes, atomic);
  if (atomic) {
    combine(op.core.atomic, reinterpret_cast<uint8_t*>(address), from.data, bytes);
  } else {
    std::memcpy(reinterpret_cast<void*>(address), from.data, bytes);
  }
  log(op, address, from.taint, bytes, atomic);
  ++stores_;
  if (op.pipe != PIPE_S) bytes_moved_ += bytes;
}

void GlobalMemory::check_bounds(const Instruction& op, Access access, uintptr_t address,
                                size_t bytes) {
  const Allocation allocation = locate(op, access, address, bytes);
  const uintptr_t end = address + bytes;
  if (within_tensor(allocation, address, end)) return;
  const bool unmapped = end > number(allocation.base) + allocation.size;
  if (!unmapped && launch_.has_reported(kBoundsKind, op.site)) return;
  const std::string message = describe_overrun(allocation, access, address, end);
  if (unmapped) op.fault(kBoundsKind, kBoundsHint, "%s", message.c_str());
  op.error(kBoundsKind, kBoundsHint, "%s", message.c_str());
}

Allocation GlobalMemory::locate(const Instruction& op, Access access, uintptr_t address,
                                size_t bytes) {
  for (const Allocation& known : allocations_) {
    if (address - number(known.base) < known.size) return known;
  }
  const Allocation found = allocation_at(reinterpret_cast<const void*>(address));
  if (found.base == nullptr) {
    op.fault(kBoundsKind,
             "check the offset, and that the pointer is to device memory that is still allocated",
             "%s %s, outside all device memory", verb(access),
             describe(address, address + bytes).c_str());
  }
  if (found.device != launch_.device) {
    op.fault("wrong-device", "make the tensors' device current before taking the stream",
             "%s %s, which is on device %d, while the kernel runs on device %d", verb(access),
             describe(address, address + bytes).c_str(), found.device, launch_.device);
  }
  if (allocations_.size() < 64) allocations_.push_back(found);
  return found;
}

// The argument that an address most likely came from: in the same allocation if one is, and then
// the closest below it.
const GlobalMemory::Argument* GlobalMemory::argument_near(uintptr_t address) const {
  const Allocation home = allocation_at(reinterpret_cast<const void*>(address));
  const auto remoteness = [&](const Argument& argument) {
    return std::pair(argument.address - number(home.base) >= home.size, address - argument.address);
  };
  const auto nearest =
      std::min_element(arguments_.begin(), arguments_.end(),
                       [&](const auto& a, const auto& b) { return remoteness(a) < remoteness(b); });
  if (nearest == arguments_.end()) return nullptr;
  const bool plausible = home.base == nullptr ? address - nearest->address < (uintptr_t{1} << 36)
                                              : !remoteness(*nearest).first;
  return plausible ? &*nearest : nullptr;
}

std::string GlobalMemory::describe(uintptr_t begin, uintptr_t end) const {
  const Argument* argument = argument_near(begin);
  if (argument == nullptr) return format("%zu bytes at address %#zx", end - begin, begin);
  return format("bytes [%td:%td] of `%s`", static_cast<ptrdiff_t>(begin - argument->address),
                static_cast<ptrdiff_t>(end - argument->address), argument->name);
}

std::string GlobalMemory::describe_overrun(const Allocation& allocation, Access access,
                                           uintptr_t begin, uintptr_t end) const {
  const bool before = begin < number(allocation.tensor);
  return format("%s %s, reaching %zu bytes %s of its %zu bytes", verb(access),
                describe(begin, end).c_str(),
                before ? number(allocation.tensor) - begin : end - tensor_end(allocation),
                before ? "before the start" : "past the end", allocation.tensor_size);
}

// Marks loaded bytes as undefined, or reports at once if the caller is sure to use them.
template <typename Message>
void GlobalMemory::spoil(const Instruction& op, Bytes to, size_t from, size_t until, Cause cause,
                         Message message) {
  if (from >= until) return;
  if (to.taint == nullptr) {
    if (launch_.has_reported(cause.kind, op.site)) return;
    return op.error(cause.kind, cause.hint, "%s", message().c_str());
  }
  size_t taint = kNeverWritten + 1;
  for (; taint < causes_.size(); ++taint) {
    const Cause& known = causes_[taint];
    if (known.kind == cause.kind && same_line(known.site, op.site)) break;
  }
  if (taint == causes_.size() && taint <= UINT8_MAX) {
    cause.message = format("%s %s", op.name, message().c_str());
    causes_.push_back(std::move(cause));
  }
  std::memset(to.taint + from, taint <= UINT8_MAX ? taint : kNeverWritten, until - from);
}

void GlobalMemory::check_read_order(const Instruction& op, Bytes to, uintptr_t address,
                                    size_t bytes) {
  Core& core = op.core;
  const auto visit = [&](uintptr_t from, uintptr_t until, const Write& write) {
    if (write.taint != 0 && to.taint != nullptr) {
      std::memset(to.taint + (from - address), write.taint, until - from);
    }
    const bool own = write.core == core.id;
    if (own ? write.pipe != PIPE_MTE3 || write.tick <= core.pipes.finished(PIPE_MTE3, op.pipe)
            : core.follows(write)) {
      return;
    }
    Cause cause = own ? Cause{"pipe-race", kReadBackHint, {}, op.site, core.block(), true}
                      : Cause{"block-race", kBarrierHint, {}, op.site, core.block(), true};
    const auto message = [&] {
      return format("reads %s while %s may still be writing them", describe(from, until).c_str(),
                    author(write, op).c_str());
    };
    if (op.pipe != PIPE_S) {
      if (!own || op.pipe == PIPE_MTE2)
        spoil(op, to, from - address, until - address, cause, message);
    } else if (own) {
      core.pipes.order(PIPE_MTE3, PIPE_S);  // as the compiler does
    } else {
      core.polls = true;
      cause.message = format("%s %s", op.name, message().c_str());
      if (!unordered_scalar_) unordered_scalar_ = cause;
    }
  };
  plain_.each(address, address + bytes, visit);
  atomic_.each(address, address + bytes, visit);
}

void GlobalMemory::check_write_order(const Instruction& op, uintptr_t begin, uintptr_t end,
                                     bool atomic) {
  const auto visit = [&](uintptr_t from, uintptr_t until, const Write& write) {
    const bool own = write.core == op.core.id;
    const bool ordered = own ? op.pipe != PIPE_MTE3 || write.pipe != PIPE_MTE3 ||
                                   write.tick <= op.core.pipes.finished(PIPE_MTE3, PIPE_MTE3)
                             : op.core.follows(write);
    const char* kind = own ? "overlapping-copies" : "block-overlap";
    if (ordered || launch_.has_reported(kind, op.site)) return;
    const std::string what =
        format("writes %s, as does %s", describe(from, until).c_str(), author(write, op).c_str());
    if (own) {
      op.warn(kind, "put PipeBarrier<PIPE_MTE3>() between them", "%s, which may finish later",
              what.c_str());
    } else {
      op.error(kind, "give each block its own bytes, or use SetAtomicAdd, or SyncAll between them",
               "%s, with no barrier between them", what.c_str());
    }
  };
  plain_.each(begin, end, visit);
  if (!atomic) atomic_.each(begin, end, visit);
}

void GlobalMemory::check_cache_line(const Instruction& op, uintptr_t address, const Write& write) {
  Write& last = scalar_lines_.try_emplace(address / kCacheLine, write).first->second;
  const bool same_bytes = last.end == write.end;  // which is reported as an overlap
  if (!op.core.follows(last) && !same_bytes &&
      !launch_.has_reported("shared-cache-line", op.site)) {
    op.error("shared-cache-line",
             "a core writes scalars back in whole lines: space the blocks' values 64 bytes apart, "
             "or store them with DataCopyPad",
             "writes %s, in the same 64-byte line as %s", describe(address, write.end).c_str(),
             author(last, op).c_str());
  }
  last = write;
}

void GlobalMemory::log(const Instruction& op, uintptr_t address, const uint8_t* taint, size_t bytes,
                       bool atomic) {
  const Core& core = op.core;
  Write write{address + bytes, op.name, op.site, core.id, core.block(),
              core.epoch,      op.tick, op.pipe, 0};
  if (op.pipe == PIPE_S) check_cache_line(op, address, write);
  WriteLog& log = atomic ? atomic_ : plain_;
  if (all_defined(taint, bytes)) return log.add(address, write);

  for (size_t from = 0, until = 0; from < bytes; from = until) {
    while (until < bytes && taint[until] == taint[from]) ++until;
    write.end = address + until;
    write.taint = core.polls && causes_[taint[from]].from_race ? 0 : taint[from];
    log.add(address + from, write);
    // No later atomic can mend a sum.
    if (atomic && write.taint != 0) report_undefined(address + from, write.end, write);
  }
  stored_undefined_ = true;
}

void GlobalMemory::finish() {
  if (const auto& race = unordered_scalar_; race && !refreshes_caches_) {
    launch_.report(true, race->kind, race->site, race->block, race->message, race->hint);
  }
  if (!stored_undefined_) return;
  plain_.each(0, UINTPTR_MAX, [&](uintptr_t begin, uintptr_t end, const Write& write) {
    if (write.taint != 0) report_undefined(begin, end, write);
  });
}

void GlobalMemory::report_undefined(uintptr_t begin, uintptr_t end, const Write& write) {
  const Cause& cause = causes_[write.taint];
  const bool unwritten = write.taint == kNeverWritten;
  const char* kind = unwritten ? "never-written" : cause.kind;
  if (launch_.has_reported(kind, unwritten ? write.site : cause.site)) return;

  // What fell outside the tensor has been reported as that.
  const Allocation allocation = allocation_at(reinterpret_cast<const void*>(begin));
  begin = std::max(begin, number(allocation.tensor));
  end = std::min(end, tensor_end(allocation));
  const Argument* argument = argument_near(begin);
  if (begin >= end || (argument != nullptr && argument->scratch)) return;

  const std::string where = describe(begin, end);
  if (unwritten) {
    launch_.report(
        true, kind, write.site, write.block,
        format("%s fills %s from local memory that was never written", write.name, where.c_str()),
        "new buffers hold garbage: look for a copy or a count that is too short, or a "
        "missing Duplicate");
  } else {
    launch_.report(true, kind, cause.site, cause.block,
                   format("%s; the values reach %s at %s", cause.message.c_str(), where.c_str(),
                          near(write.site, cause.site).c_str()),
                   cause.hint);
  }
}

}  // namespace sim
