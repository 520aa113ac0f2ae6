// Who last wrote each byte of global memory during one launch.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sim/instruction.h"

namespace sim {

struct Write {
  uintptr_t end;
  const char* name;
  Site site;
  int core;
  int block;
  uint32_t epoch;  // how many signals the core had sent to others
  int32_t tick;
  pipe_t pipe;
  uint8_t taint;
  uint64_t stores;  // how many the launch had made before this one
  bool changes;     // else it stored what was there already
  bool is_padding;  // never written, and only the rest of a 32-byte block
  std::shared_ptr<const std::vector<uint32_t>> heard;  // the epochs of other cores that it follows
};

class WriteLog {
 public:
  // Calls visit(from, to, write) for each logged stretch within [begin, end), in order.
  template <typename Visit>
  void each(uintptr_t begin, uintptr_t end, Visit visit) const {
    if (writes_.empty() || end <= writes_.begin()->first || begin >= writes_.rbegin()->second.end) {
      return;
    }
    auto it = writes_.upper_bound(begin);
    if (it != writes_.begin() && std::prev(it)->second.end > begin) --it;
    for (; it != writes_.end() && it->first < end; ++it) {
      visit(std::max(begin, it->first), std::min(end, it->second.end), it->second);
    }
  }

  bool touches(uintptr_t begin, uintptr_t end) const {
    const auto after = writes_.lower_bound(end);
    return after != writes_.begin() && std::prev(after)->second.end > begin;
  }

  void add(uintptr_t begin, const Write& write) {
    const auto after = erase(begin, write.end);
    if (after != writes_.begin()) {
      Write& before = std::prev(after)->second;
      if (before.end == begin && continues(before, write)) {
        before.end = write.end;
        before.changes |= write.changes;
        return;
      }
    }
    writes_.emplace_hint(after, begin, write);
  }

 private:
  using Writes = std::map<uintptr_t, Write>;

  static bool continues(const Write& a, const Write& b) {
    const bool same_site = a.site.line == b.site.line && a.site.file == b.site.file;
    const bool same_call = a.pipe == PIPE_S ? b.pipe == PIPE_S && same_site : a.tick == b.tick;
    return same_call && a.core == b.core && a.epoch == b.epoch && a.heard == b.heard &&
           a.taint == b.taint && a.is_padding == b.is_padding;
  }

  // Returns the first stretch that starts at or after `at`, having cut the one that spans it.
  Writes::iterator cut(uintptr_t at) {
    const auto after = writes_.lower_bound(at);
    if (after == writes_.begin() || std::prev(after)->second.end <= at) return after;
    Write& spanning = std::prev(after)->second;
    const auto rest = writes_.emplace_hint(after, at, spanning);
    spanning.end = at;
    return rest;
  }

  Writes::iterator erase(uintptr_t begin, uintptr_t end) {
    const auto first = cut(begin);
    if (first == writes_.end() || first->first >= end) return first;
    return writes_.erase(first, cut(end));
  }

  Writes writes_;
};

}  // namespace sim
