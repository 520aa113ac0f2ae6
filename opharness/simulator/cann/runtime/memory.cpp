#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "device.h"
#include "sim/runtime.h"
#include "status.h"
#include "stream.h"

namespace sim {
namespace {

constexpr size_t kAlignment = 512;
constexpr size_t kPadding = 32;
constexpr size_t kGarbageBytes = size_t{64} << 10;
constexpr size_t kGarbageFileBytes = size_t{4} << 20;
constexpr size_t kLazyAbove = size_t{32} << 20;

struct Block {
  size_t size;
  const Device* device;  // null for pinned host memory
  char* tensor;
  size_t tensor_size;
};

struct Heap {
  std::mutex mutex;
  std::map<char*, Block> blocks;
  std::map<const Device*, size_t> used;
  std::map<char*, std::pair<const char*, std::shared_ptr<Use>>> last_uses;  // with the parameter
};

Heap& heap() {
  static auto* instance = new Heap;
  return *instance;
}

size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

// The same in every run, so that a failure repeats. No byte is zero.
const char* garbage() {
  static const char* const bytes = [] {
    char* made = new char[kGarbageBytes];
    uint32_t state = 1;
    for (size_t i = 0; i < kGarbageBytes; ++i) {
      state = state * 1664525 + 1013904223;
      made[i] = static_cast<char>(1 + (state >> 16) % 255);
    }
    return made;
  }();
  return bytes;
}

int garbage_file() {
  static const int descriptor = [] {
    const int file = memfd_create("opharness-garbage", MFD_CLOEXEC);
    for (size_t done = 0; done < kGarbageFileBytes; done += kGarbageBytes) {
      if (write(file, garbage(), kGarbageBytes) != static_cast<ssize_t>(kGarbageBytes)) return -1;
    }
    return file;
  }();
  return descriptor;
}

// Maps one file of garbage over and over, so the host pays only for the pages that get written.
char* map_garbage(size_t size) {
  size = round_up(size, kGarbageFileBytes);
  constexpr int kFlags = MAP_PRIVATE | MAP_NORESERVE;
  void* start = mmap(nullptr, size, PROT_NONE, kFlags | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  char* base = static_cast<char*>(start);
  for (size_t offset = 0; offset < size; offset += kGarbageFileBytes) {
    if (mmap(base + offset, kGarbageFileBytes, PROT_READ | PROT_WRITE, kFlags | MAP_FIXED,
             garbage_file(), 0) == MAP_FAILED) {
      munmap(base, size);
      return nullptr;
    }
  }
  return base;
}

char* acquire(size_t size) {
  if (size > kLazyAbove) return map_garbage(size);
  void* start = nullptr;
  if (posix_memalign(&start, kAlignment, size) != 0) return nullptr;
  char* base = static_cast<char*>(start);
  for (size_t offset = 0; offset < size; offset += kGarbageBytes) {
    std::memcpy(base + offset, garbage(), std::min(kGarbageBytes, size - offset));
  }
  return base;
}

void release(char* base, size_t size) {
  if (size > kLazyAbove) {
    munmap(base, round_up(size, kGarbageFileBytes));
  } else {
    std::free(base);
  }
}

int allocate(void** address, size_t size, size_t padding, const Device* device) {
  if (address == nullptr || size == 0) return fail(kInvalidParameter, "cannot allocate 0 bytes");
  std::lock_guard<std::mutex> lock(heap().mutex);
  const size_t available = chip().memory_bytes - heap().used[device];
  const size_t padded = round_up(size, kPadding) + padding;
  char* base = size <= available && padded <= available ? acquire(padded) : nullptr;
  if (base == nullptr) {
    return fail(kOutOfMemory, "out of memory: asked for " + std::to_string(size) + " bytes with " +
                                  std::to_string(available) + " free");
  }
  heap().blocks[base] = {padded, device, base, size};
  heap().used[device] += padded;
  *address = base;
  return kOk;
}

std::pair<char*, Block> block_at(const void* address) {
  char* byte = static_cast<char*>(const_cast<void*>(address));
  std::lock_guard<std::mutex> lock(heap().mutex);
  auto next = heap().blocks.upper_bound(byte);
  if (next == heap().blocks.begin()) return {};
  const auto& [base, block] = *--next;
  if (byte >= base + block.size) return {};
  return {base, block};
}

void check_not_in_use(char* base) {
  std::unique_lock<std::mutex> lock(heap().mutex);
  const auto entry = heap().last_uses.extract(base);
  lock.unlock();
  if (entry.empty()) return;
  const auto& [parameter, use] = entry.mapped();
  if (may_be_known_to_have_ended(*use)) return;
  report({true, "dead-argument",
          std::string("`") + parameter + "` is freed before the host has waited for this launch",
          "aclrtFree waits for no stream: synchronise first", use->kernel, use->file, use->line,
          -1});
}

int deallocate(void* address, bool on_device) {
  const auto [base, block] = block_at(address);
  if (base == nullptr || base != address || (block.device != nullptr) != on_device) {
    return fail(kInvalidParameter, "freeing an address that was not allocated");
  }
  check_not_in_use(base);
  // A card frees at once, but here a queued task would then corrupt the host's heap. After a fault
  // a kernel may run for ever, so the block is leaked.
  const Device* user = on_device ? block.device : current_device();
  const bool idle = user == nullptr || drain(*user) == kOk;
  std::lock_guard<std::mutex> lock(heap().mutex);
  if (heap().blocks.erase(base) == 0) return fail(kInvalidParameter, "freeing an address twice");
  heap().used[block.device] -= block.size;
  if (idle) release(base, block.size);
  return kOk;
}

}  // namespace

Allocation allocation_at(const void* address) {
  const auto [base, block] = block_at(address);
  if (block.device == nullptr) return {nullptr, 0, -1, nullptr, 0};
  return {base, block.size, block.device->id, block.tensor, block.tensor_size};
}

void note_use(const void* address, const char* parameter, const std::shared_ptr<Use>& use) {
  char* const base = allocation_at(address).base;
  std::lock_guard<std::mutex> lock(heap().mutex);
  if (base != nullptr) heap().last_uses[base] = {parameter, use};
}

bool is_pinned(const void* address) {
  const auto [base, block] = block_at(address);
  return base != nullptr && block.device == nullptr;
}

bool is_allocated(const void* address, size_t bytes) {
  const auto [base, block] = block_at(address);
  return base != nullptr && static_cast<const char*>(address) + bytes <= base + block.size;
}

extern "C" {

int aclrtMalloc(void** address, size_t size, int) {
  return current_device() ? allocate(address, size, kPadding, current_device()) : no_context();
}

int aclrtMallocAlign32(void** address, size_t size, int) {
  return current_device() ? allocate(address, size, 0, current_device()) : no_context();
}

// The C++ overloads of aclrtMalloc call this.
int aclrtMallocWithCfg(void** address, size_t size, int policy, const void* config) {
  return config == nullptr ? aclrtMalloc(address, size, policy)
                           : lack("aclrtMallocConfig", __builtin_return_address(0));
}

int aclrtFree(void* address) { return deallocate(address, true); }

int aclrtMallocHost(void** address, size_t size) { return allocate(address, size, 0, nullptr); }

int aclrtFreeHost(void* address) { return deallocate(address, false); }

int aclrtGetMemInfo(int, size_t* available, size_t* total) {
  if (current_device() == nullptr) return no_context();
  std::lock_guard<std::mutex> lock(heap().mutex);
  *total = chip().memory_bytes;
  *available = *total - heap().used[current_device()];
  return kOk;
}

// Lets an allocator that surrounds each tensor with guard bands say where the tensor lies.
int opharness_sim_set_tensor_bounds(char* tensor, size_t size) {
  const auto [base, block] = block_at(tensor);
  if (block.device == nullptr || size > static_cast<size_t>(base + block.size - tensor)) {
    return fail(kInvalidParameter, "the tensor does not lie within one allocation");
  }
  std::lock_guard<std::mutex> lock(heap().mutex);
  heap().blocks[base] = {block.size, block.device, tensor, size};
  return kOk;
}

}  // extern "C"
}  // namespace sim
