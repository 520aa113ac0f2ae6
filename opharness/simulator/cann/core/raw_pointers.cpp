#include <link.h>

#include <cstring>

#include "core.h"

namespace sim {
namespace {

uintptr_t number(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// Adds the segment of a loaded library that holds the address, if there is one.
bool add_segment(HostRanges& ranges, uintptr_t address) {
  std::pair<HostRanges*, uintptr_t> search{&ranges, address};
  const auto visit = [](dl_phdr_info* library, size_t, void* data) {
    const auto [ranges, address] = *static_cast<decltype(search)*>(data);
    for (const auto* part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum;
         ++part) {
      const uintptr_t begin = part->p_type == PT_LOAD  ? library->dlpi_addr + part->p_vaddr
                              : part->p_type == PT_TLS ? number(library->dlpi_tls_data)
                                                       : 0;
      if (begin == 0 || address - begin >= part->p_memsz) continue;
      ranges->emplace_back(begin, part->p_memsz);
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

// What the simulator's own headers use, beside the kernel's variables.
bool is_hosts(Core& core, uintptr_t address) {
  if (address - number(static_cast<BlockState*>(&core)) < sizeof(BlockState)) return true;
  Launch& launch = *core.launch;
  for (const auto& [begin, size] : launch.host_ranges) {
    if (address - begin < size) return true;
  }
  for (const QueueState& queue : core.queues) {  // a tensor's user tag lies here
    const size_t size = queue.buffers.size() * sizeof(QueueState::Buffer);
    if (address - number(queue.buffers.data()) < size) return true;
  }
  return !launch.memory.is_on_a_device(address) && add_segment(launch.host_ranges, address);
}

// A pointer forgets its tensor, so take the exposed buffer that it is in, or else the nearest.
Local buffer_at(const Core& core, uint32_t address) {
  const auto distance = [&](const Local& buffer) {
    return address < buffer.begin ? buffer.begin - address + 1
           : address < buffer.end ? 0
                                  : address - buffer.end + 1;
  };
  const auto& exposed = core.raw.exposed;
  const auto nearest = std::min_element(exposed.rbegin(), exposed.rend(), [&](auto& a, auto& b) {
    return distance(a) < distance(b);
  });
  Local buffer = nearest == exposed.rend() ? Local{} : *nearest;
  buffer.address = address;
  return buffer;
}

// Faults before the simulator itself touches what may not be there.
void check_bounds(Core& core, Access access, const uint8_t* address, size_t bytes, Site site) {
  GlobalMemory& memory = core.launch->memory;
  if (memory.is_within_tensor(number(address), bytes)) return;
  memory.check_bounds(Instruction(kPointerAccess, PIPE_S, site), access, number(address), bytes);
}

void load(Core& core, const uint8_t* address, size_t bytes, Site site, bool is_local) {
  // This may be the source of a struct's copy, whose store is announced and still to come.
  PendingStore& pending = core.raw.pending;
  const bool may_feed = std::exchange(pending.is_fresh, false) && pending.bytes == bytes &&
                        (address + bytes <= pending.address || pending.address + bytes <= address);
  const PendingStore held = may_feed ? std::exchange(pending, {}) : PendingStore{};

  uint8_t small[64];
  if (!is_local && bytes > sizeof small) check_bounds(core, kRead, address, bytes, site);
  const size_t room = is_local ? std::min<size_t>(bytes, LocalMemory::kBytes) : bytes;
  std::vector<uint8_t> large(room > sizeof small ? room : 0);
  uint8_t* const value = large.empty() ? small : large.data();
  if (is_local) {
    get_local(buffer_at(core, address - core.memory.base()), 0, value, bytes, site);
  } else {
    get_global(address, value, bytes, site);
  }
  pending = held;
}

void announce_store(Core& core, uint8_t* address, size_t bytes, Site site, bool is_local) {
  finish_raw_store(core);
  if (is_local) {
    Instruction op(kPointerAccess, PIPE_S, site);
    std::memset(op.write(buffer_at(core, address - core.memory.base()), 0, bytes, 1).taint, 0,
                bytes);
    op.cost(model::kScalarAccessCycles);
  } else {
    check_bounds(core, kWrite, address, bytes, site);
    core.raw.overwritten.assign(address, address + bytes);
    core.spin.reads = 0;  // no other core may run before the store is logged
  }
  core.raw.pending = {address, bytes, site, is_local, true};
}

[[gnu::noinline]] void check(Core& core, Access access, const void* pointer, size_t bytes,
                             const void* return_address) {
  auto* const address = static_cast<uint8_t*>(const_cast<void*>(pointer));
  const bool is_local = number(address) - number(&core.memory) < sizeof core.memory;
  bytes = std::min(bytes, size_t{1} << 48);  // a negative length must not wrap the address
  if (bytes == 0 || core.raw.paused || (!is_local && is_hosts(core, number(address)))) return;
  const Site site = site_of_code(static_cast<const char*>(return_address) - 1);
  try {
    (access == kRead ? load(core, address, bytes, site, is_local)
                     : announce_store(core, address, bytes, site, is_local));
    return;
  } catch (const Stop&) {  // the compiler takes it that a hook never throws
  }
  abandon_kernel();
}

inline void watch(Access access, const void* address, size_t bytes, const void* return_address) {
  Core* const core = kSeesRawPointers ? core_if_running() : nullptr;
  if (core == nullptr || number(address) - core->stack_begin < core->stack_bytes) return;
  check(*core, access, address, bytes, return_address);
}

}  // namespace

void finish_raw_store(Core& core) {
  const PendingStore store = std::exchange(core.raw.pending, {});
  if (store.address == nullptr) return;
  if (store.is_local) {
    const size_t begin = store.address - core.memory.base();
    std::memset(core.memory.unchecked(begin, begin + store.bytes).taint,
                taint_of_scalar(core, store.address, store.bytes), store.bytes);
  } else {
    // Takes the store back, and makes it again as SetValue does.
    std::vector<uint8_t>& value = core.raw.overwritten;
    std::swap_ranges(value.begin(), value.end(), store.address);
    set_global(store.address, value.data(), store.bytes, store.site);
  }
}

void* expose_buffer(const Local& tensor) {
  Core& core = running_core();
  const size_t end = std::min(tensor.end, LocalMemory::kBytes);
  const size_t begin = std::min<size_t>(tensor.address, end);
  const Bytes buffer = core.memory.unchecked(begin, end);
  if (!kSeesRawPointers) {
    core.pipes.drain();
    std::memset(buffer.taint, 0, end - begin);
  }
  // The latest view of some bytes is the one that counts, as buffers are reused.
  auto& exposed = core.raw.exposed;
  const auto is_same = [&](const Local& one) {
    return one.begin == tensor.begin && one.end == tensor.end;
  };
  exposed.erase(std::remove_if(exposed.begin(), exposed.end(), is_same), exposed.end());
  exposed.push_back(tensor);
  return core.memory.base() + static_cast<int32_t>(tensor.address);
}

Local local_at(const void* pointer, Site site) {
  Core& core = running_core();
  const uintptr_t address = number(pointer) - number(core.memory.base());
  if (address >= LocalMemory::kBytes) {
    Instruction("An instruction", PIPE_S, site)
        .fault("wrong-buffer", "declare each array by itself, as `__ubuf__ T name[n];`",
               "is given a pointer that is not in the unified buffer");
  }
  return buffer_at(core, address);
}

// From the top down, out of a TPipe's way.
void* static_buffer(const void* key, size_t bytes, Site site) {
  auto& arrays = running_core().raw.arrays;
  for (const auto& [known, buffer] : arrays) {
    if (known == key) return expose_buffer(buffer);
  }
  const uint32_t end = arrays.empty() ? LocalMemory::kBytes : arrays.back().second.begin;
  if (bytes > end) {
    Instruction("An array", PIPE_S, site)
        .fault("ub-overflow", "use tiles of a fixed size, and loop over them",
               "takes %zu bytes, and the unified buffer has %u left", bytes, end);
  }
  const uint32_t begin = (end - bytes) / 32 * 32;
  arrays.push_back({key, {begin, end - begin, begin, end, -1, 0, AscendC::TPosition::VECCALC}});
  return expose_buffer(arrays.back().second);
}

#define SIM_CALLER __builtin_return_address(0)

extern "C" {

// Kernels call these in the place of the C library's, which the compiler leaves unwatched.
void* opharness_sim_memmove(void* to, const void* from, size_t bytes) {
  watch(kRead, from, bytes, SIM_CALLER);
  watch(kWrite, to, bytes, SIM_CALLER);
  return std::memmove(to, from, bytes);
}

void* opharness_sim_memset(void* to, int value, size_t bytes) {
  watch(kWrite, to, bytes, SIM_CALLER);
  return std::memset(to, value, bytes);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#define SIM_HOOKS(bytes)                                                     \
  void __tsan_read##bytes(void* at) { watch(kRead, at, bytes, SIM_CALLER); } \
  void __tsan_write##bytes(void* at) { watch(kWrite, at, bytes, SIM_CALLER); }
SIM_HOOKS(1)
SIM_HOOKS(2)
SIM_HOOKS(4)
SIM_HOOKS(8)
SIM_HOOKS(16)
void __tsan_read_range(void* at, size_t bytes) { watch(kRead, at, bytes, SIM_CALLER); }
void __tsan_write_range(void* at, size_t bytes) { watch(kWrite, at, bytes, SIM_CALLER); }

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit(void*) {}
void __tsan_vptr_update(void*, void*) {}

// The compiler hands over atomics whole. C++ itself needs them, as for a static's first use.
#define SIM_ATOMIC(bits, T, name, builtin)                                 \
  T __tsan_atomic##bits##_##name(volatile void* at, T value, int) {        \
    return builtin(static_cast<volatile T*>(at), value, __ATOMIC_SEQ_CST); \
  }
#define SIM_ATOMICS(bits, T)                                                      \
  SIM_ATOMIC(bits, T, exchange, __atomic_exchange_n)                              \
  SIM_ATOMIC(bits, T, fetch_add, __atomic_fetch_add)                              \
  SIM_ATOMIC(bits, T, fetch_sub, __atomic_fetch_sub)                              \
  T __tsan_atomic##bits##_load(const volatile void* at, int) {                    \
    return __atomic_load_n(static_cast<const volatile T*>(at), __ATOMIC_SEQ_CST); \
  }                                                                               \
  void __tsan_atomic##bits##_store(volatile void* at, T value, int) {             \
    __atomic_store_n(static_cast<volatile T*>(at), value, __ATOMIC_SEQ_CST);      \
  }
SIM_ATOMICS(8, uint8_t)
SIM_ATOMICS(32, uint32_t)
SIM_ATOMICS(64, uint64_t)

#endif

}  // extern "C"
}  // namespace sim
