// What each core has read from global memory during one launch.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/instruction.h"

namespace sim {

// Reads of one size, from one line, at even steps.
struct Reads {
  uintptr_t row(uint64_t index) const { return begin + index * pitch; }
  uintptr_t end() const { return row(rows - 1) + bytes; }

  uintptr_t begin;
  size_t bytes;
  const char* name;
  Site site;
  int core;
  int block;
  uint32_t epoch;
  bool scalar;
  uint64_t stores;  // how many the launch had made before the last of these reads
  size_t pitch = 0;
  uint64_t rows = 1;
};

class ReadLog {
 public:
  // `is_start` says that the read is at an argument's address, and so hardly a step from another.
  void add(const Reads& read, bool is_start) {
    Reads* lone = nullptr;
    for (size_t back = 1; back <= std::min(kLookBack, reads_.size()); ++back) {
      Reads& run = reads_[reads_.size() - back];
      if (!is_alike(run, read)) continue;
      if (read.begin == run.row(run.rows - 1)) {
        run.stores = read.stores;
        return;
      }
      if (read.begin == (run.rows == 1 ? run.end() : run.row(run.rows))) return extend(run, read);
      if (lone == nullptr && run.rows == 1 && read.begin > run.begin && !is_start) lone = &run;
    }
    if (lone != nullptr) return extend(*lone, read);
    if (reads_.size() < kMost) reads_.push_back(read);
  }

  auto begin() const { return reads_.begin(); }
  auto end() const { return reads_.end(); }

 private:
  static constexpr size_t kLookBack = 8;
  static constexpr size_t kMost = 1 << 19;  // bounds the memory that a random gather takes

  static bool is_alike(const Reads& a, const Reads& b) {
    return a.site.line == b.site.line && a.site.file == b.site.file && a.bytes == b.bytes &&
           a.core == b.core && a.epoch == b.epoch;
  }

  static void extend(Reads& run, const Reads& read) {
    if (run.rows++ == 1) run.pitch = read.begin - run.begin;
    run.stores = read.stores;
  }

  std::vector<Reads> reads_;
};

}  // namespace sim
