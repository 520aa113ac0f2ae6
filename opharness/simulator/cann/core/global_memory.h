// Global memory as one launch sees it: its bounds, and what the launch's blocks do to each other.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "local_memory.h"
#include "read_log.h"
#include "sim/runtime.h"
#include "traffic.h"
#include "write_log.h"

namespace sim {

struct Launch;

// Why some bytes are undefined. That is no fault until they reach an output.
struct Cause {
  const char* kind;
  const char* hint;
  std::string message;
  Site site;
  int block;
  bool from_race;
};

class GlobalMemory {
 public:
  explicit GlobalMemory(Launch& launch);
  void add_argument(const char* name, const void* address, bool workspace);

  void load(const Instruction& op, Bytes to, uintptr_t address, size_t bytes);
  void store(const Instruction& op, uintptr_t address, Bytes from, size_t bytes);
  Allocation check_bounds(const Instruction& op, Access access, uintptr_t address, size_t bytes);

  bool is_on_a_device(uintptr_t address) { return allocation_of(address).base != nullptr; }
  bool is_within_tensor(uintptr_t address, size_t bytes);

  void note_cache_refresh() { refreshes_caches_ = true; }

  // Reports what had to wait for the launch's end: a later store may cover undefined bytes, say.
  void finish();

  // The taint of a cause, which is recorded with its message the first time that its line has it.
  uint8_t taint_for(const Instruction& op, Cause cause,
                    const std::function<std::string()>& message);
  const Cause& cause(uint8_t taint) const { return causes_[taint]; }
  uint64_t stores() const { return stores_; }
  const Traffic& traffic() const { return traffic_; }

 private:
  struct Argument {
    const char* name;
    uintptr_t address;
    bool scratch;
  };

  // What each core has done so far.
  struct Writer {
    uint64_t stores = 0;  // the launch's count, just after the core's latest
    bool polls = false;
  };

  Allocation allocation_of(uintptr_t address);
  Allocation locate(const Instruction& op, Access access, uintptr_t address, size_t bytes);
  void charge(const Instruction& op, Access access, uintptr_t tensor, uintptr_t address,
              size_t bytes);
  const Argument* argument_near(uintptr_t address) const;
  std::string describe(uintptr_t begin, uintptr_t end) const;
  static std::string name_bytes(const Argument* argument, uintptr_t begin, uintptr_t end);
  const Argument* source_of_stray(const Instruction& op, Access access, uintptr_t address) const;
  std::string describe_stray(const Instruction& op, Access access, uintptr_t begin,
                             uintptr_t end) const;
  template <typename Message>
  void spoil(const Instruction& op, Bytes to, size_t from, size_t until, Cause cause,
             Message message);
  void check_read_order(const Instruction& op, Bytes to, uintptr_t address, size_t bytes);
  bool check_write_order(const Instruction& op, uintptr_t begin, const uint8_t* data, size_t bytes,
                         bool atomic);
  void check_cache_line(const Instruction& op, uintptr_t address, const Write& write);
  void log(const Instruction& op, uintptr_t address, const uint8_t* taint, Write write,
           bool atomic);
  void check_overwritten_reads();
  bool may_be_padding(const Reads& reads, uintptr_t row, uintptr_t from) const;
  void report_overwrite(const Reads& reads, uintptr_t row, uintptr_t from, uintptr_t until,
                        const Write& write);
  void report_undefined(uintptr_t begin, uintptr_t end, const Write& write);

  Launch& launch_;
  std::vector<Argument> arguments_;
  std::vector<Allocation> allocations_;  // those met so far
  std::vector<Cause> causes_;            // by taint
  WriteLog plain_;
  WriteLog atomic_;
  WriteLog echoed_;  // writes that another block has repeated, and which may still come last
  ReadLog reads_;
  std::vector<Writer> writers_;  // by core
  std::unordered_map<uintptr_t, Write> scalar_lines_;
  // A scalar read of another block's write. It is a poll if the kernel refreshes its caches.
  std::optional<Cause> unordered_scalar_;
  bool refreshes_caches_ = false;
  bool stored_undefined_ = false;
  uint64_t stores_ = 0;
  Traffic traffic_;
};

}  // namespace sim
