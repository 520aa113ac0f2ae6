// What the simulated ACL runtime offers to simulated kernels. Defined in libascendcl.so.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace sim {

struct Chip {
  const char* name;
  int cube_cores;
  int vector_cores;
  double mhz;
  size_t l2_bytes;
  size_t memory_bytes;
};
const Chip& chip();

// True if float overflow saturates on the device that runs the calling task; else it gives inf.
bool saturating();

// One aclrtMalloc. `size` takes in CANN's padding. `base` is null for any other address.
struct Allocation {
  char* base;
  size_t size;
  int device;
  // The bytes that were asked for, or the one tensor that an allocator says it put here.
  char* tensor;
  size_t tensor_size;
};
Allocation allocation_at(const void* address);

// A launch, which the host must wait for before it frees the device memory that it uses.
struct Use {
  Use(const char* kernel, const char* file, int line) : kernel(kernel), file(file), line(line) {}
  virtual ~Use() = default;
  virtual std::string text() const = 0;  // with its blockDim and arguments
  void end();

  const char* const kernel;
  const char* const file;
  const int line;
  std::atomic<uint64_t> waits_at_end{UINT64_MAX};
};
void note_use(const void* address, const char* parameter, const std::shared_ptr<Use>& use);

// Whether this is in a local variable of another thread, whose function returns without waiting.
bool is_dead_local(const void* address);

// A fault or a doubt, kept until the harness takes it, and printed where no harness listens.
struct Finding {
  bool error;           // else a warning
  std::string kind;     // stable and without numbers: "local-out-of-bounds"
  std::string message;  // one line, with the numbers
  std::string hint;
  std::string kernel;
  std::string file;
  int line;
  int block;                    // -1 for none
  const Use* launch = nullptr;  // read only during `report`
};
void report(Finding finding);

// Reports "not simulated: NAME", and returns those words. Host code has an empty `kernel`.
std::string report_lack(const std::string& name, const char* kernel, const char* file, int line);

// The ACL code for that. It fails one synchronise and leaves the device usable.
constexpr int kNotSimulated = 200006;  // not 207000, which torch_npu lets pass with a warning

struct TaskResult {
  int error;        // 0, or the ACL code that a later synchronise returns
  double model_ns;  // how far the stream's modelled clock moves
};

// Runs on the stream's thread. `cancelled` turns true once the op timeout has passed.
using Kernel = std::function<TaskResult(int device, const std::atomic<bool>& cancelled)>;

// Queues a kernel on an aclrtStream, and returns an ACL code.
int launch(void* stream, const char* name, uint32_t block_dim, Kernel kernel,
           std::shared_ptr<Use> use = nullptr);

}  // namespace sim
