#include "segfault.h"

#include <dlfcn.h>
#include <signal.h>
#include <unwind.h>

#include <memory>
#include <mutex>
#include <utility>

#include "source_line.h"

namespace sim {
namespace {

constexpr size_t kHandlerStackBytes = 128 << 10;
constexpr int kMostFrames = 16;

struct Catcher {
  Catcher() {
    const stack_t alternate{stack.get(), 0, kHandlerStackBytes};  // the kernel's own may be full
    sigaltstack(&alternate, &previous);
  }
  ~Catcher() { sigaltstack(&previous, nullptr); }

  std::unique_ptr<char[]> stack{new char[kHandlerStackBytes]};
  stack_t previous;
  void (*leave)() = nullptr;
  bool caught = false;
  uintptr_t address = 0;
  uintptr_t frames[kMostFrames];  // from the one that faulted
  int depth = 0;
};

// Reading it must not allocate, as a handler may interrupt malloc on any thread.
[[gnu::tls_model("initial-exec")]] thread_local Catcher* catcher = nullptr;
struct sigaction earlier_handler;

_Unwind_Reason_Code note_frame(_Unwind_Context* frame, void*) {
  int interrupted = 0;
  const uintptr_t code = _Unwind_GetIPInfo(frame, &interrupted);
  if (interrupted || catcher->depth > 0) catcher->frames[catcher->depth++] = code - !interrupted;
  return catcher->depth < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void handle(int signal, siginfo_t* info, void*) {
  const bool was_sent = info->si_code <= 0;
  if (catcher != nullptr && !was_sent) {
    // A smashed stack makes the unwinder fault too. The frames so far then have to do.
    if (!std::exchange(catcher->caught, true)) {
      catcher->address = reinterpret_cast<uintptr_t>(info->si_addr);
      catcher->depth = 0;
      _Unwind_Backtrace(note_frame, nullptr);
    }
    catcher->leave();
  }
  sigaction(signal, &earlier_handler, nullptr);  // which gets the fault when it happens again
  if (was_sent) raise(signal);
}

const void* library_of(const void* code) {
  Dl_info found;
  return dladdr(code, &found) != 0 ? found.dli_fbase : nullptr;
}

}  // namespace

void catch_segfaults(void (*leave)()) {
  thread_local Catcher own;
  own.leave = leave;
  catcher = &own;

  // Python's faulthandler may have taken the signal since the last launch.
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  struct sigaction action = {}, previous;
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  sigaction(SIGSEGV, &action, &previous);
  if (previous.sa_sigaction == handle) return;
  // A handler that displaced ours passes the signal back to it, so then it must end here.
  static bool is_first = true;
  earlier_handler = std::exchange(is_first, false) ? previous : decltype(previous){};
}

std::optional<Segfault> take_segfault(const void* kernel_code) {
  if (!std::exchange(catcher->caught, false)) return {};
  Site site{};
  for (int at = 0; at < catcher->depth && site.file == nullptr; ++at) {
    const auto* code = reinterpret_cast<const void*>(catcher->frames[at]);
    if (library_of(code) == library_of(kernel_code)) site = source_line(code);
  }
  return Segfault{catcher->address, site};
}

}  // namespace sim
