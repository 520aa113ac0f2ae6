// Runs a launch's blocks on the stream's own thread, in a fixed order. A block runs to its end
// unless it waits for another; then a second fiber takes the next block, while the chip has cores.
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <queue>
#include <stdexcept>
#include <utility>

#include "core.h"
#include "launch_time.h"
#include "segfault.h"

namespace sim {
namespace {

constexpr size_t kStackBytes = 2 << 20;
constexpr size_t kGuardBytes = 64 << 10;

struct Fiber {
  Fiber() {
    void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    stack = memory;
    mprotect(stack, kGuardBytes, PROT_NONE);
    core.stack_begin = reinterpret_cast<uintptr_t>(stack);
    core.stack_bytes = kStackBytes;
  }
  Fiber(const Fiber&) = delete;
  ~Fiber() { munmap(stack, kStackBytes); }

  Core core;
  void* stack;
  ucontext_t context;
  const Instruction* waiting = nullptr;  // null unless the fiber is suspended
  const std::function<bool()>* ready = nullptr;
  const char* awaited = nullptr;
};

class Scheduler {
 public:
  Scheduler(Launch& launch, const void* arguments, uint8_t* system_workspace)
      : launch_(launch), arguments_(arguments), system_workspace_(system_workspace) {}

  // Returns the cycle at which the last block ends.
  double run();
  [[noreturn]] void abandon_fiber();
  void suspend(const Instruction& op, const std::function<bool()>& ready, const char* awaited);

 private:
  struct OpenBlock {
    int cores_left;
    double start;
    double end;
  };

  bool can_start_core() const;
  void start_fiber();
  void resume(Fiber& fiber);
  static void work();
  void run_next_core(Core& core);
  void start_core(Core& core);
  void end_core(Core& core);
  void report_hang() const;
  void report_segfault(const Fiber& fiber, Segfault segfault) const;

  Launch& launch_;
  const void* const arguments_;
  uint8_t* const system_workspace_;
  ucontext_t home_;
  std::vector<Fiber*> suspended_;
  int next_core_ = 0;
  std::map<int, OpenBlock> open_;
  std::priority_queue<double, std::vector<double>, std::greater<>> vacated_;
  double last_cycle_ = 0;
};

thread_local Scheduler* scheduler = nullptr;
thread_local Fiber* running = nullptr;
thread_local std::vector<std::unique_ptr<Fiber>> fibers;  // kept, to make small launches cheap

double Scheduler::run() {
  scheduler = this;
  catch_segfaults([] {
    if (running != nullptr) scheduler->abandon_fiber();
  });
  while (can_start_core() || !suspended_.empty()) {
    bool moved = can_start_core();
    if (moved) start_fiber();
    for (Fiber* fiber : std::exchange(suspended_, {})) {
      if (launch_.error == 0 && !(*fiber->ready)()) {
        suspended_.push_back(fiber);
      } else {
        resume(*fiber);
        moved = true;
      }
    }
    if (!moved) report_hang();
  }
  return last_cycle_;
}

bool Scheduler::can_start_core() const {
  const int each = launch_.cores_per_block();
  if (launch_.error != 0 || next_core_ == static_cast<int>(launch_.block_dim) * each) return false;
  return next_core_ % each != 0 || static_cast<int>(open_.size()) < launch_.blocks_at_once();
}

void Scheduler::start_fiber() {
  auto idle = std::find_if(fibers.begin(), fibers.end(), [](auto& f) { return !f->waiting; });
  Fiber& fiber = idle != fibers.end() ? **idle : *fibers.emplace_back(new Fiber);
  getcontext(&fiber.context);
  fiber.context.uc_stack.ss_sp = fiber.stack;
  fiber.context.uc_stack.ss_size = kStackBytes;
  fiber.context.uc_link = &home_;
  makecontext(&fiber.context, work, 0);
  resume(fiber);
}

void Scheduler::resume(Fiber& fiber) {
  running = &fiber;
  fiber.waiting = nullptr;
  swapcontext(&home_, &fiber.context);
  running = nullptr;
  const Entry entry = launch_.kernel.cube ? launch_.kernel.cube : launch_.kernel.vector;
  if (const auto segfault = take_segfault(reinterpret_cast<const void*>(entry)))
    report_segfault(fiber, *segfault);
  if (fiber.waiting != nullptr) suspended_.push_back(&fiber);
}

void Scheduler::suspend(const Instruction& op, const std::function<bool()>& ready,
                        const char* awaited) {
  running->waiting = &op;
  running->ready = &ready;
  running->awaited = awaited;
  swapcontext(&running->context, &home_);
  if (launch_.error != 0) throw Stop{};
}

void Scheduler::abandon_fiber() {
  setcontext(&home_);
  std::abort();
}

void Scheduler::work() {
  try {
    while (scheduler->can_start_core()) scheduler->run_next_core(running->core);
  } catch (const Stop&) {  // the launch holds the error
  } catch (const std::exception& error) {
    Launch& launch = scheduler->launch_;
    launch.report(true, "simulator-error", {launch.kernel.file, launch.kernel.line},
                  running->core.block(), format("the simulator failed: %s", error.what()), "");
    launch.fail(Failure::kException);
  }
}

void Scheduler::run_next_core(Core& core) {
  start_core(core);
  (core.place.cube ? launch_.kernel.cube : launch_.kernel.vector)(arguments_);
  end_core(core);
}

void Scheduler::start_core(Core& core) {
  const int each = launch_.cores_per_block(), id = next_core_++, block = id / each;
  if (id % each == 0) {
    double start = 0;
    if (block >= launch_.blocks_at_once()) {
      start = vacated_.top();
      vacated_.pop();
    }
    open_[block] = {each, start + model::kBlockStartCycles, 0};
  }
  const int sub_block = id % each - (launch_.kernel.cube != nullptr);
  const int ratio = launch_.kernel.vectors_per_block;
  static_cast<BlockState&>(core) = {};
  core.launch = &launch_;
  core.id = id;
  core.place = sub_block < 0
                   ? Place{launch_.block_dim, block, 0, 1, true, system_workspace_}
                   : Place{launch_.block_dim, block * ratio + sub_block, sub_block, ratio, false,
                           system_workspace_};
  if (core.pipes.tick() > INT32_MAX / 2) {
    core.pipes = {};
    core.memory.forget_accesses();
  }
  core.pipes.start(open_[block].start);
  core.memory.start(launch_.kernel.auto_sync);
  if (launch_.profile) launch_.profile->start_core(core, open_[block].start);
}

void Scheduler::end_core(Core& core) {
  finish_raw_store(core);
  check_flags_lowered(core);
  check_queues_empty(core);
  core.pipes.drain();
  if (launch_.profile) launch_.profile->end_core(core);
  const auto block = open_.find(core.id / launch_.cores_per_block());
  block->second.end = std::max(block->second.end, core.pipes.scalar_cycle());
  if (--block->second.cores_left > 0) return;
  last_cycle_ = std::max(last_cycle_, block->second.end);
  vacated_.push(block->second.end);
  open_.erase(block);
}

void Scheduler::report_hang() const {
  const Fiber& first = **std::min_element(suspended_.begin(), suspended_.end(),
                                          [](auto a, auto b) { return a->core.id < b->core.id; });
  const int total = launch_.block_dim * launch_.cores_per_block();
  const int waiting = suspended_.size();
  if (next_core_ < total) {
    first.waiting->error(
        "hang", "blocks that wait for each other must all fit on the chip: cap blockDim",
        "would wait for ever for %s: blockDim is %u, and %s runs only %d such blocks at once",
        first.awaited, launch_.block_dim, chip().name, launch_.blocks_at_once());
  } else {
    first.waiting->error("hang", "every block must reach each barrier, even one with no work",
                         "would wait for ever for %s: of %d cores, %d wait and %d have ended",
                         first.awaited, total, waiting, total - waiting);
  }
  launch_.fail(Failure::kTimeout);
}

void Scheduler::report_segfault(const Fiber& fiber, Segfault segfault) const {
  const KernelInfo& kernel = launch_.kernel;
  const Site site = segfault.site.file ? segfault.site : Site{kernel.file, kernel.line};
  if (segfault.address - reinterpret_cast<uintptr_t>(fiber.stack) < kGuardBytes) {
    launch_.report(true, "segfault", site, fiber.core.block(), "the kernel's stack overflows",
                   "look for a large local array, or for recursion");
  } else {
    launch_.report(true, "segfault", site, fiber.core.block(),
                   format("the kernel segfaults at address %#zx", segfault.address),
                   "look for a null or stray pointer, or an index past a local array");
  }
  launch_.fail(Failure::kException);
}

// Moves HAVE_WORKSPACE's argument past the system workspace, and returns the latter.
uint8_t* bind_pointers(Launch& launch, uint8_t* arguments) {
  uint8_t* system_workspace = nullptr;
  for (const Parameter* parameter = launch.kernel.parameters; parameter->name; ++parameter) {
    if (!parameter->is_pointer) continue;
    uint8_t*& pointer = *reinterpret_cast<uint8_t**>(arguments + parameter->offset);
    const char* workspace = launch.kernel.workspace;
    const bool is_workspace = workspace && std::strcmp(parameter->name, workspace) == 0;
    launch.memory.add_argument(parameter->name, pointer, is_workspace);
    if (is_workspace && pointer != nullptr) {
      system_workspace = std::exchange(pointer, pointer + AscendC::RESERVED_WORKSPACE);
    }
  }
  return system_workspace;
}

thread_local std::optional<size_t> dead_argument;

TaskResult refuse_dead_argument(Launch& launch, size_t index) {
  const KernelInfo& kernel = launch.kernel;
  launch.report(true, "dead-argument", {kernel.file, kernel.line}, -1,
                format("`%s` is passed as the address of a local variable, whose function has "
                       "returned by the time the launch runs",
                       kernel.parameters[index].name),
                "a queued launch runs later, on another thread: let its lambda hold a copy of the "
                "struct, and pass the copy's address");
  launch.fail(Failure::kException);
  return {launch.error, model::kLaunchNs};
}

TaskResult run_launch(Launch& launch, std::vector<uint8_t> arguments) {
  const KernelInfo& kernel = launch.kernel;
  launch.host_ranges.emplace_back(reinterpret_cast<uintptr_t>(arguments.data()), arguments.size());
  uint8_t* const system_workspace = bind_pointers(launch, arguments.data());
  if (kernel.workspace && kernel.cube && kernel.vector && system_workspace == nullptr) {
    launch.report(true, "no-workspace", {kernel.file, kernel.line}, 0,
                  format("`%s` is null, so this mixed kernel returns at once", kernel.workspace),
                  "allocate GetLibApiWorkSpaceSize() bytes, plus what the kernel itself needs");
    return {0, model::kLaunchNs};
  }
  const double cycles = Scheduler(launch, arguments.data(), system_workspace).run();
  if (launch.error == 0) launch.memory.finish();
  const LaunchTime time = launch_time(launch, cycles);
  if (launch.profile && launch.error == 0) launch.profile->finish(time);
  return {launch.error, time.total_ns};
}

}  // namespace

Launch::Launch(LaunchRecord& record, int device, const std::atomic<bool>& cancelled)
    : record(record),
      kernel(record.info),
      block_dim(record.block_dim),
      device(device),
      cancelled(cancelled),
      saturating(sim::saturating()) {}

int Launch::blocks_at_once() const { return kernel.cube ? chip().cube_cores : chip().vector_cores; }

Core& running_core() { return running->core; }
Core* core_if_running() { return running != nullptr ? &running->core : nullptr; }
void abandon_kernel() { scheduler->abandon_fiber(); }

void wait_until(const Instruction& op, const std::function<bool()>& ready, const char* awaited) {
  if (!ready()) scheduler->suspend(op, ready, awaited);
}

// Kernels are built with -fsanitize=integer-divide-by-zero, which calls this where the host would
// kill the process. It may not throw, so the kernel's frames are dropped instead of unwound.
extern "C" void __ubsan_handle_divrem_overflow_abort(void* location, void*, void*) {
  const Core& core = running_core();
  core.launch->report(true, "division-by-zero", *static_cast<const Site*>(location), core.block(),
                      "an integer is divided by zero",
                      "a tile's length or count may be 0 for a small input");
  core.launch->fail(Failure::kException);
  scheduler->abandon_fiber();
}

// Stands for the body of a function that uses a CANN name which the simulator lacks.
extern "C" [[noreturn]] void opharness_sim_lacks(const char* name, const char* file, int line) {
  if (running == nullptr) throw std::runtime_error(report_lack(name, "", file, line));
  Launch& launch = *running->core.launch;
  report_lack(name, launch.kernel.name, file, line);
  launch.error = kNotSimulated;
  scheduler->abandon_fiber();  // the function may be a destructor, which cannot throw
}

void note_tiling(const void* address, const void* value, size_t bytes, Print print) {
  running_core().launch->record.note_tiling(address, value, bytes, print);
}

void note_struct_argument(size_t index, const void* address) {
  if (!dead_argument && is_dead_local(address)) dead_argument = index;
}

uint32_t launch_kernel(const KernelInfo& kernel, uint32_t block_dim, void* stream,
                       const void* arguments, size_t bytes) {
  const auto record = std::make_shared<LaunchRecord>(kernel, block_dim, arguments, bytes);
  const auto run = [record, dead = std::exchange(dead_argument, {})](
                       int device, const std::atomic<bool>& cancelled) {
    Launch launch(*record, device, cancelled);
    record->look_at_pointers();
    return dead ? refuse_dead_argument(launch, *dead) : run_launch(launch, record->arguments);
  };
  const int status = launch(stream, kernel.name, block_dim, run, record);
  for (const Parameter* parameter = kernel.parameters; status == 0 && parameter->name;
       ++parameter) {
    if (parameter->is_pointer) note_use(record->pointer(*parameter), parameter->name, record);
  }
  return status;
}

}  // namespace sim
