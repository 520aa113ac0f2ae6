// One core's unified buffer, with the shadows that show unwritten bytes and races between pipes.
#pragma once

#include <array>
#include <bitset>
#include <string>
#include <vector>

#include "sim/instruction.h"

namespace sim {

constexpr uint8_t kGarbage = 0xff;  // NaN in every float format, and -1 as an index

enum Access { kRead, kWrite };

inline const char* verb(Access access) { return access == kRead ? "reads" : "writes"; }

// The hint for an order that auto-sync would have seen to.
std::string by_hand(pipe_t from, pipe_t to);

class LocalMemory {
 public:
  static constexpr uint32_t kBytes = AscendC::TOTAL_UB_SIZE;

  void start(bool auto_sync);
  void forget_accesses() { touched_ = {}; }

  // Checks the access, and records it.
  Bytes access(const Instruction& op, Access access, const Local& tensor, size_t offset,
               size_t bytes, uint32_t align);
  Bytes unchecked(size_t begin, size_t end);
  uint8_t* base() { return data_; }

 private:
  static constexpr uint32_t kPage = 1024;
  static constexpr std::array<pipe_t, 4> kWatched = {PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_S};

  struct Caller {
    int32_t tick;
    const char* name;
    Site site;
  };

  void check_bounds(const Instruction& op, Access access, const Local& tensor, size_t begin,
                    size_t end, uint32_t align) const;
  void check_order(const Instruction& op, Access access, size_t begin, size_t end);
  void report_race(const Instruction& op, Access access, size_t begin, size_t end, pipe_t other,
                   Access earlier, int32_t tick) const;

  alignas(64) uint8_t data_[kBytes];
  alignas(64) uint8_t taint_[kBytes];
  std::bitset<kBytes / kPage> prepared_;  // a page gets its garbage when a block first uses it

  // Without auto-sync the scalar unit is watched too, and in finer steps: scalars, masks and
  // reductions all use parts of a 32-byte block.
  bool auto_sync_ = true;
  size_t watched() const { return kWatched.size() - auto_sync_; }
  int step_bits() const { return auto_sync_ ? 5 : 1; }

  // For each watched pipe, kind of access and step: the tick of the latest one.
  using Ticks = std::vector<int32_t>;
  std::array<std::array<Ticks, 2>, kWatched.size()> touched_;
  std::array<Caller, 1024> recent_{};
};

}  // namespace sim
