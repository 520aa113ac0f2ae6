// The state of one launch, and of each core that runs a block of it.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ascendc/atomic.h"
#include "ascendc/pipe.h"
#include "ascendc/system.h"
#include "cube_buffers.h"
#include "global_memory.h"
#include "launch_record.h"
#include "local_memory.h"
#include "pipes.h"
#include "profile.h"
#include "raw_pointers.h"
#include "sim/launch.h"

namespace sim {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// A raw access knows only its place in the machine code, which is slow to turn into a line.
inline Site site_of_code(const void* code) { return {static_cast<const char*>(code), -1}; }
inline bool is_code(Site site) { return site.line < 0; }
constexpr const char* kPointerAccess = "pointer access";
inline constexpr char kUncachedWrite[] = "WriteGmByPassDCache";

bool same_line(Site a, Site b);
std::string near(Site site, Site reader);  // "line 12", with the file if it is not the reader's

// Thrown through a kernel's frames once its launch has failed.
struct Stop {};
enum class Failure { kException, kTimeout, kTrap };

// What one core tells another at a barrier or flag.
struct Signal {
  std::vector<uint32_t> epochs;  // by core: its writes of earlier epochs are visible
  double cycle = 0;

  void join(const Signal& other);
};

struct Launch {
  Launch(LaunchRecord& record, int device, const std::atomic<bool>& cancelled);

  // Only the first finding of a kind on a line is kept.
  bool has_reported(const char* kind, Site site) const;
  void report(bool error, const char* kind, Site site, int block, std::string message,
              const char* hint);
  void fail(Failure failure);

  int cores_per_block() const { return (kernel.cube != nullptr) + kernel.vectors_per_block; }
  int blocks_at_once() const;

  LaunchRecord& record;
  const KernelInfo& kernel;
  const uint32_t block_dim;
  const int device;
  const std::atomic<bool>& cancelled;
  const bool saturating;
  int error = 0;
  GlobalMemory memory{*this};
  const std::unique_ptr<Profile> profile = Profile::if_wanted(*this);
  HostRanges host_ranges;
  std::vector<std::pair<const char*, Site>> reported;

  using Channel = std::tuple<int, int64_t, int>;  // a kind, a core or an address, and a flag
  std::map<Channel, std::deque<Signal>> signals;
};

struct QueueState {
  enum class State { kFree, kHeld, kQueued };
  struct Buffer {
    State state = State::kFree;
    Moment ready;    // set by the last EnQue or FreeTensor
    int event = -1;  // the event, and the id of it, that this takes up until it is waited for
    int event_id = -1;
    Site site{};
    AscendC::TTagType tag = -1;
  };

  Local first;
  Route route;
  int depth;
  size_t cursor = 0;
  std::vector<Buffer> buffers;
  std::vector<uint8_t> queued;
};

struct RaisedFlag {
  pipe_t from;
  pipe_t to;
  int id;
  Moment moment;
  Site site;
};

// What starts afresh with each block.
struct BlockState {
  Launch* launch = nullptr;
  int id = 0;  // among all the launch's cores
  Place place{};
  Registers registers;
  Atomic atomic;

  CubeBuffers cube_buffers;
  AscendC::TPipe* pipe = nullptr;
  std::vector<QueueState> queues;
  std::vector<RaisedFlag> flags;
  std::array<uint8_t, 64> event_ids{};  // by HardEvent, a bit for each id in use

  uint32_t epoch = 0;
  Signal heard;
  std::shared_ptr<const std::vector<uint32_t>> heard_epochs;  // a copy for the log; null if stale
  bool polls = false;  // it has looked at another core's write, so it synchronises by hand

  struct {
    uint64_t reads = 0;
    uint64_t stores = 0;
    uintptr_t address = 0;
    uint32_t repeats = 0;
  } spin;
  struct {
    uint64_t bits = 0;
    uint8_t taint = 0;
  } undefined_scalar;
  RawPointers raw;
  std::optional<bool> saturating;  // once the kernel has chosen
};

struct Core : BlockState {
  int block() const { return static_cast<int>(place.block_idx); }
  bool follows(const Write& write) const {
    const size_t other = write.core;
    return write.core == id || polls ||
           (other < heard.epochs.size() && heard.epochs[other] > write.epoch);
  }

  Pipes pipes;
  LocalMemory memory;
  uintptr_t stack_begin = 0;
  size_t stack_bytes = 0;
};

Core& running_core();
Core* core_if_running();  // null outside a kernel

// Leaves a failed launch's kernel without unwinding it.
[[noreturn]] void abandon_kernel();

// Lets other cores run until `ready`. If none can, `op` is reported as a hang.
void wait_until(const Instruction& op, const std::function<bool()>& ready, const char* awaited);

uint8_t taint_of_scalar(Core& core, const void* value, size_t bytes);
extern "C" [[noreturn]] void opharness_sim_lacks(const char* name, const char* file, int line);

void note_global_read(const Instruction& op, uintptr_t address);
void check_not_freed(const Instruction& op, Access access, const Local& tensor);
void check_flags_lowered(Core& core);
void check_queues_empty(Core& core);
void combine(Atomic mode, uint8_t* target, const uint8_t* source, size_t bytes);

}  // namespace sim
