// What one launch asks of global memory, for the modelled clock. Places count from the start of
// their tensor, so the time does not depend on where an allocator put it.
#pragma once

#include <bitset>
#include <cstdint>
#include <unordered_map>
#include <utility>

#include "model.h"

namespace sim {

class Traffic {
 public:
  void read(uintptr_t tensor, size_t offset, size_t bytes) {
    read_ += bytes;
    wasted_ += waste(offset, bytes);
    const size_t sectors = (offset % kSector + bytes + kSector - 1) / kSector;
    for (size_t done = 0; done < sectors;) {
      const size_t sector = offset / kSector + done, bit = sector % 64;
      const size_t count = std::min(sectors - done, 64 - bit);
      const uint64_t wanted = ~uint64_t{0} >> (64 - count) << bit;
      uint64_t& cached = sectors_[tensor + (sector - bit) * kSector];
      fetched_ += std::bitset<64>(wanted & ~cached).count() * kSector;
      cached |= wanted;
      done += count;
    }
  }

  void write(size_t offset, size_t bytes) { written_ += bytes + waste(offset, bytes); }

  // Whether a scalar access finds its line missing from the core's own data cache.
  bool misses(int core, uintptr_t tensor, size_t offset) {
    const auto [line, is_new] = lines_.try_emplace(tensor + offset / kLine * kLine, core);
    return std::exchange(line->second, core) != core || is_new;
  }

  double ns(size_t cache_bytes) const {
    // Waste is dear where the bytes come from memory, and cheap where they come from the cache.
    const double scale = read_ == 0 ? 1 : 1 + wasted_ / read_;
    return model::memory_ns(fetched_ * scale, std::max(read_ - fetched_, 0.0) * scale, written_,
                            cache_bytes);
  }

 private:
  static constexpr size_t kLine = 64, kSector = 128, kBurst = 512;

  static size_t waste(size_t offset, size_t bytes) {
    return offset % kSector == 0 ? 0 : std::min(bytes, kBurst);
  }

  std::unordered_map<uintptr_t, uint64_t> sectors_;  // a bit for each that has been read
  std::unordered_map<uintptr_t, int> lines_;         // the last core to use each
  double read_ = 0, fetched_ = 0, wasted_ = 0, written_ = 0;
};

}  // namespace sim
