#include <strings.h>

#include <cstring>

#include "core.h"

namespace sim {
namespace {

constexpr uintptr_t kCacheLine = 64;
constexpr uintptr_t kFarthestStray = uintptr_t{1}
                                     << 36;  // from the argument that it is put down to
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
  const bool is_start = std::any_of(arguments_.begin(), arguments_.end(),
                                    [&](const Argument& one) { return one.address == address; });
  reads_.add({address, bytes, op.name, op.site, op.core.id, op.core.block(), op.core.epoch,
              op.pipe == PIPE_S, stores_},
             is_start);
  const uintptr_t end = address + bytes;
  const size_t present = std::min(end, number(allocation.base) + allocation.size) - address;
  std::memcpy(to.data, reinterpret_cast<const void*>(address), present);
  if (present < bytes) std::memset(to.data + present, kGarbage, bytes - present);
  if (to.taint != nullptr) std::memset(to.taint, 0, bytes);
  charge(op, kRead, number(allocation.tensor), address, bytes);
  check_read_order(op, to, address, bytes);
  if (within_tensor(allocation, address, end)) return;

  // Reading padding is everyday practice, and harmless unless the bytes are used.
  const auto message = [&] { return describe_stray(op, kRead, address, end); };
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
  charge(op, kWrite, number(check_bounds(op, kWrite, address, bytes).tensor), address, bytes);
  const bool atomic = op.pipe != PIPE_S && op.core.atomic.op != AtomicOp::kNone;
  const bool repeats = check_write_order(op, address, from.data, bytes, atomic);
  auto* const target = reinterpret_cast<uint8_t*>(address);
  const bool changes = atomic || std::memcmp(target, from.data, bytes) != 0;
  if (atomic) {
    combine(op.core.atomic, target, from.data, bytes);
  } else {
    std::memcpy(target, from.data, bytes);
  }

  Core& core = op.core;
  if (!core.heard_epochs && !core.heard.epochs.empty()) {
    core.heard_epochs = std::make_shared<std::vector<uint32_t>>(core.heard.epochs);
  }
  Write write{address + bytes, op.name, op.site, core.id, core.block(), core.epoch,       op.tick,
              op.pipe,         0,       stores_, changes, false,        core.heard_epochs};
  if (op.pipe == PIPE_S && !repeats && op.name != kUncachedWrite)
    check_cache_line(op, address, write);
  log(op, address, from.taint, std::move(write), atomic);
  writers_.resize(std::max<size_t>(writers_.size(), core.id + 1));
  writers_[core.id] = {++stores_, core.polls};
}

void GlobalMemory::charge(const Instruction& op, Access access, uintptr_t tensor, uintptr_t address,
                          size_t bytes) {
  const size_t offset = address - tensor;
  if (op.pipe != PIPE_S) {
    access == kRead ? traffic_.read(tensor, offset, bytes) : traffic_.write(offset, bytes);
  } else if (traffic_.misses(op.core.id, tensor, offset)) {
    op.core.pipes.spend(PIPE_S, model::kLoadLatencyCycles, 0);
  }
}

Allocation GlobalMemory::check_bounds(const Instruction& op, Access access, uintptr_t address,
                                      size_t bytes) {
  const Allocation allocation = locate(op, access, address, bytes);
  const uintptr_t end = address + bytes;
  if (within_tensor(allocation, address, end)) return allocation;
  const bool unmapped = end > number(allocation.base) + allocation.size;
  if (!unmapped && launch_.has_reported(kBoundsKind, op.site)) return allocation;
  const std::string message = describe_stray(op, access, address, end);
  if (unmapped) op.fault(kBoundsKind, kBoundsHint, "%s", message.c_str());
  op.error(kBoundsKind, kBoundsHint, "%s", message.c_str());
  return allocation;
}

bool GlobalMemory::is_within_tensor(uintptr_t address, size_t bytes) {
  const Allocation allocation = allocation_of(address);
  return allocation.device == launch_.device && within_tensor(allocation, address, address + bytes);
}

Allocation GlobalMemory::allocation_of(uintptr_t address) {
  for (const Allocation& known : allocations_) {
    if (address - number(known.base) < known.size) return known;
  }
  const Allocation found = allocation_at(reinterpret_cast<const void*>(address));
  if (found.base != nullptr && allocations_.size() < 64) allocations_.push_back(found);
  return found;
}

Allocation GlobalMemory::locate(const Instruction& op, Access access, uintptr_t address,
                                size_t bytes) {
  const Allocation found = allocation_of(address);
  if (found.base == nullptr) {
    op.fault(kBoundsKind,
             "check the offset, and that the pointer is to device memory that is still allocated",
             "%s, outside all device memory",
             describe_stray(op, access, address, address + bytes).c_str());
  }
  if (found.device != launch_.device) {
    op.fault("wrong-device", "make the tensors' device current before taking the stream",
             "%s %s, which is on device %d, while the kernel runs on device %d", verb(access),
             describe(address, address + bytes).c_str(), found.device, launch_.device);
  }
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
  const bool plausible = home.base == nullptr ? address - nearest->address < kFarthestStray
                                              : !remoteness(*nearest).first;
  return plausible ? &*nearest : nullptr;
}

std::string GlobalMemory::describe(uintptr_t begin, uintptr_t end) const {
  return name_bytes(argument_near(begin), begin, end);
}

std::string GlobalMemory::name_bytes(const Argument* argument, uintptr_t begin, uintptr_t end) {
  if (argument == nullptr) return format("%zu bytes at address %#zx", end - begin, begin);
  return format("bytes [%td:%td] of `%s`", static_cast<ptrdiff_t>(begin - argument->address),
                static_cast<ptrdiff_t>(end - argument->address), argument->name);
}

// An overrun may land in or beside another argument. So it is put down to one that the same line
// began in, on the first core to come by.
const GlobalMemory::Argument* GlobalMemory::source_of_stray(const Instruction& op, Access access,
                                                            uintptr_t address) const {
  const auto is_inside = [](uintptr_t begin, uintptr_t end) {
    return within_tensor(allocation_at(reinterpret_cast<const void*>(begin)), begin, end);
  };
  std::vector<std::pair<int, uintptr_t>> starts;  // a core, and an address
  bool has_strayed = false;
  const auto note = [&](Site site, int core, uintptr_t begin, uintptr_t end) {
    if (site.file != op.site.file || site.line != op.site.line) return;
    if (is_inside(begin, begin + 1)) starts.emplace_back(core, begin);
    has_strayed |= begin != address && !is_inside(begin, end);
  };
  if (access == kRead) {
    for (const Reads& reads : reads_) note(reads.site, reads.core, reads.begin, reads.end());
  } else {
    plain_.each(0, UINTPTR_MAX, [&](uintptr_t begin, uintptr_t end, const Write& write) {
      note(write.site, write.core, begin, end);
    });
  }

  // What first runs out of a tensor whose ends are known, from within, is that tensor's.
  const Argument* nearest = argument_near(address);
  const Allocation home = allocation_at(reinterpret_cast<const void*>(address));
  if (!has_strayed && home.tensor != home.base && is_inside(address, address + 1)) return nearest;

  std::sort(starts.begin(), starts.end());
  const Argument* source = nullptr;
  for (const auto& [core, begin] : starts) {
    if (core != starts[0].first) break;
    const Argument* used = argument_near(begin);
    if (used == nullptr || std::min(address - begin, begin - address) >= kFarthestStray) continue;
    if (used == nearest) return nearest;
    if (source == nullptr || used->address <= address) source = used;
  }
  return source != nullptr ? source : nearest;
}

std::string GlobalMemory::describe_stray(const Instruction& op, Access access, uintptr_t begin,
                                         uintptr_t end) const {
  const Argument* argument = source_of_stray(op, access, begin);
  const Allocation home =
      allocation_at(reinterpret_cast<const void*>(argument != nullptr ? argument->address : begin));
  const std::string what = format("%s %s", verb(access), name_bytes(argument, begin, end).c_str());
  if (home.base == nullptr) return what;
  const bool before = begin < number(home.tensor);
  return format("%s, reaching %zu bytes %s of its %zu bytes", what.c_str(),
                before ? number(home.tensor) - begin : end - tensor_end(home),
                before ? "before the start" : "past the end", home.tensor_size);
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
  std::memset(to.taint + from, taint_for(op, std::move(cause), message), until - from);
}

uint8_t GlobalMemory::taint_for(const Instruction& op, Cause cause,
                                const std::function<std::string()>& message) {
  size_t taint = kNeverWritten + 1;
  for (; taint < causes_.size(); ++taint) {
    const Cause& known = causes_[taint];
    if (known.kind == cause.kind && same_line(known.site, op.site)) break;
  }
  if (taint == causes_.size() && taint <= UINT8_MAX) {
    cause.message = format("%s %s", op.name, message().c_str());
    causes_.push_back(std::move(cause));
  }
  return taint <= UINT8_MAX ? taint : kNeverWritten;
}

void GlobalMemory::check_read_order(const Instruction& op, Bytes to, uintptr_t address,
                                    size_t bytes) {
  Core& core = op.core;
  const auto visit = [&](uintptr_t from, uintptr_t until, const Write& write) {
    if (write.taint != 0 && to.taint != nullptr) {
      std::memset(to.taint + (from - address), write.taint, until - from);
    }
    const bool own = write.core == core.id;
    const bool by_hand_only = !launch_.kernel.auto_sync && own &&
                              (write.pipe == PIPE_S ? op.pipe == PIPE_MTE2 : op.pipe == PIPE_S);
    const bool may_lag = write.pipe == PIPE_MTE3 || (by_hand_only && write.pipe == PIPE_S);
    if (own ? !may_lag || write.tick <= core.pipes.finished(write.pipe, op.pipe)
            : core.follows(write)) {
      return;
    }
    Cause cause = own ? Cause{"pipe-race", kReadBackHint, {}, op.site, core.block(), true}
                      : Cause{"block-race", kBarrierHint, {}, op.site, core.block(), true};
    const auto message = [&] {
      return format("reads %s while %s may still be writing them", describe(from, until).c_str(),
                    author(write, op).c_str());
    };
    if (by_hand_only) {
      if (launch_.has_reported("pipe-race", op.site)) return;
      op.error("pipe-race", by_hand(write.pipe, op.pipe).c_str(), "%s", message().c_str());
    } else if (op.pipe != PIPE_S) {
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

// Returns whether the store only repeats what another block has written.
bool GlobalMemory::check_write_order(const Instruction& op, uintptr_t begin, const uint8_t* data,
                                     size_t bytes, bool atomic) {
  bool repeats = false;
  const auto check = [&](const WriteLog& log) {
    log.each(begin, begin + bytes, [&](uintptr_t from, uintptr_t until, const Write& write) {
      const bool own = write.core == op.core.id;
      const bool ordered = own ? op.pipe != PIPE_MTE3 || write.pipe != PIPE_MTE3 ||
                                     write.tick <= op.core.pipes.finished(PIPE_MTE3, PIPE_MTE3)
                               : op.core.follows(write);
      if (ordered) return;
      const bool equal = !own && !atomic && &log != &atomic_ &&
                         std::memcmp(reinterpret_cast<const void*>(from), data + (from - begin),
                                     until - from) == 0;
      repeats |= equal;
      if (equal && &log == &plain_) {
        Write echoed = write;
        echoed.end = until;
        echoed_.add(from, echoed);
      }
      const char* kind = own ? "overlapping-copies" : equal ? "equal-overlap" : "block-overlap";
      if (launch_.has_reported(kind, op.site)) return;
      const std::string what =
          format("writes %s, as does %s", describe(from, until).c_str(), author(write, op).c_str());
      if (own) {
        op.warn(kind, "put PipeBarrier<PIPE_MTE3>() between them", "%s, which may finish later",
                what.c_str());
      } else if (equal) {
        op.warn(kind, "that is harmless while they agree; one block is enough to write them",
                "%s, with the same values", what.c_str());
      } else {
        op.error(kind,
                 "give each block its own bytes, or use SetAtomicAdd, or SyncAll between them",
                 "%s, with no barrier between them", what.c_str());
      }
    });
  };
  check(echoed_);
  check(plain_);
  if (!atomic) check(atomic_);
  return repeats;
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

void GlobalMemory::log(const Instruction& op, uintptr_t address, const uint8_t* taint, Write write,
                       bool atomic) {
  const Core& core = op.core;
  const size_t bytes = write.end - address;
  WriteLog& log = atomic ? atomic_ : plain_;
  if (all_defined(taint, bytes)) return log.add(address, write);

  // Garbage that lands on real values spoils them, except that a maximum or minimum may hide it.
  const bool shows = !atomic || core.atomic.op == AtomicOp::kAdd;
  for (size_t from = 0, until = 0; from < bytes; from = until) {
    while (until < bytes && taint[until] == taint[from]) ++until;
    write.end = address + until;
    write.taint = core.polls && causes_[taint[from]].from_race ? 0 : taint[from];
    write.is_padding = write.taint == kNeverWritten && op.pipe == PIPE_MTE3 && shows &&
                       until % 32 == 0 && until - from < 32 && taint[from - 1] == 0;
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
  if (writers_.size() > 1) check_overwritten_reads();
  if (!stored_undefined_) return;
  plain_.each(0, UINTPTR_MAX, [&](uintptr_t begin, uintptr_t end, const Write& write) {
    if (write.taint != 0) report_undefined(begin, end, write);
  });
}

void GlobalMemory::report_undefined(uintptr_t begin, uintptr_t end, const Write& write) {
  const Cause& cause = causes_[write.taint];
  const bool unwritten = write.taint == kNeverWritten;
  const char* kind = write.is_padding ? "unwritten-padding"
                     : unwritten      ? "never-written"
                                      : cause.kind;
  if (launch_.has_reported(kind, unwritten ? write.site : cause.site)) return;

  // What fell outside the tensor has been reported as that.
  const Allocation allocation = allocation_at(reinterpret_cast<const void*>(begin));
  begin = std::max(begin, number(allocation.tensor));
  end = std::min(end, tensor_end(allocation));
  const Argument* argument = argument_near(begin);
  if (begin >= end || (argument != nullptr && argument->scratch)) return;

  const std::string where = describe(begin, end);
  if (write.is_padding) {
    launch_.report(false, kind, write.site, write.block,
                   format("%s fills %s, the rest of a 32-byte block, from local memory that was "
                          "never written",
                          write.name, where.c_str()),
                   "that is harmless if nothing reads them; DataCopyPad copies exact bytes");
  } else if (unwritten) {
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
