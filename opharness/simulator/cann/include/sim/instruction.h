// How an Ascend C call tells the simulator what it does. The sanitizer and the modelled clock see
// nothing else. Defined in libascendc_core.so; no std::string crosses, as users choose their ABI.
//
//   Instruction add("Add", PIPE_V, site);
//   Bytes a = add.read(src0, 0, n), b = add.read(src1, 0, n), out = add.write(dst, 0, n);
//   ... compute out.data, and give out.taint the larger of a.taint and b.taint ...
//   add.cost(cycles);
//
// Instructions take effect at once, in program order. Races are found from the order that the
// kernel's queues and flags promise, so no finding depends on timing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ascendc/types.h"

namespace sim {

// A line of the user's kernel. Every API call ends in `Site site = Site::here()`.
struct Site {
  const char* file;
  int line;
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// The untyped part of a LocalTensor. Addresses count bytes from the start of the unified buffer.
struct Local {
  uint32_t address = 0;
  uint32_t size = 0;   // what GetSize() reports, in bytes
  uint32_t begin = 0;  // [begin, end) is the buffer that the tensor was cut from
  uint32_t end = 0;
  int32_t queue = -1;  // the queue that owns the buffer, if any
  uint8_t slot = 0;
  AscendC::TPosition position = AscendC::TPosition::MAX;  // MAX: the tensor has no buffer yet
};

// One taint byte shadows each data byte: 0 if its value is defined, else the number of a cause,
// such as "never written". A result takes the largest taint of the bytes that it depends on.
struct Bytes {
  uint8_t* data;
  uint8_t* taint;

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};
constexpr uint8_t kNeverWritten = 1;

struct Core;

class Instruction {
 public:
  Instruction(const char* name, pipe_t pipe, Site site);
  Instruction(const Instruction&) = delete;
  Instruction& operator=(const Instruction&) = delete;

  // `bytes` bytes from `offset` bytes into the tensor, whose own address must be a multiple of
  // `align`. Call once for each run of bytes. After write(), set both data and taint.
  Bytes read(const Local& tensor, size_t offset, size_t bytes, uint32_t align = 32);
  Bytes write(const Local& tensor, size_t offset, size_t bytes, uint32_t align = 32);

  // Copies from and to global memory; store() obeys SetAtomicAdd and its like. A null `taint`
  // means, to load(), that every byte will be used and, to store(), that every byte is defined.
  void load(Bytes to, const void* global, size_t bytes);
  void store(void* global, Bytes from, size_t bytes);

  // Keeps the pipe busy for `cycles` more. The result is ready `latency` cycles after that.
  void cost(double cycles, double latency = 0);

  // The message is printf-style and follows the instruction's name. `kind` is stable and has no
  // numbers. After fault(), for what stops a card, the launch ends with CANN's error code.
  [[gnu::format(printf, 4, 5)]] void warn(const char* kind, const char* hint, const char* format,
                                          ...) const;
  [[gnu::format(printf, 4, 5)]] void error(const char* kind, const char* hint, const char* format,
                                           ...) const;
  [[noreturn, gnu::format(printf, 4, 5)]] void fault(const char* kind, const char* hint,
                                                     const char* format, ...) const;

  Core& core;
  const char* const name;
  const pipe_t pipe;
  const Site site;
  const int32_t tick;  // numbers the instructions of one core
};

// What `to` does from now on follows what `from` has been given so far: a SetFlag and WaitFlag
// that an API makes on its own. PIPE_S as `to` holds back every later instruction.
void order(pipe_t from, pipe_t to);

// The running core's special registers. Each block starts with these values.
struct Registers {
  uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};  // low, high
  bool counter_mode = false;
  float deq_scale = 1;
  float sum = 0;            // of the last ReduceSum
  uint16_t merged[4] = {};  // what the last MrgSort took from each list
  uint64_t compare_mask[2] = {0, 0};
  uint64_t pad_value = ~uint64_t{0};
  bool pad_value_set = false;
};
Registers& registers();

// True if float overflow saturates in this launch; else it gives inf.
bool saturates();
void set_saturation(bool on);  // for the rest of this block

// REGIST_MATMUL_OBJ calls this, and the build takes the call as the sign of a mixed kernel.
inline void uses_matmul() {}

}  // namespace sim
