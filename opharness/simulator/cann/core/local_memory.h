// One core's unified buffer, with the shadows that show unwritten bytes and races between pipes.
#pragma once

#include <array>
#include <bitset>

#include "sim/instruction.h"

namespace sim {

constexpr uint8_t kGarbage = 0xff;  // NaN in every float format, and -1 as an index

enum Access { kRead, kWrite };

inline const char* verb(Access access) { return access == kRead ? "reads" : "writes"; }

class LocalMemory {
 public:
  static constexpr uint32_t kBytes = AscendC::TOTAL_UB_SIZE;

  LocalMemory() { forget_accesses(); }
  void start() { prepared_.reset(); }
  void forget_accesses() { touched_ = {}; }

  // Checks the access, and records it.
  Bytes access(const Instruction& op, Access access, const Local& tensor, size_t offset,
               size_t bytes, uint32_t align);
  Bytes unchecked(size_t begin, size_t end);

 private:
  static constexpr uint32_t kPage = 1024;
  static constexpr uint32_t kBlock = 32;
  static constexpr std::array<pipe_t, 3> kWatched = {PIPE_V, PIPE_MTE2, PIPE_MTE3};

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

  // For each watched pipe, kind of access and 32-byte block: the tick of the latest one.
  using Ticks = std::array<int32_t, kBytes / kBlock>;
  std::array<std::array<Ticks, 2>, kWatched.size()> touched_;
  std::array<Caller, 1024> recent_{};
};

}  // namespace sim
