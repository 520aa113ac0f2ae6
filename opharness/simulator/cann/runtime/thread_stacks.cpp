// A launch that runs on the task queue's thread races with the function that queued it. To get the
// same answer every time, it lets that function's thread run on until it returns or has to wait.
#include "thread_stacks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <thread>

#include "libraries.h"
#include "sim/runtime.h"

namespace sim {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPause = std::chrono::microseconds(50);
constexpr auto kPatience = std::chrono::seconds(1);  // with a thread that spins, or blocks signals
constexpr int kSamplesAsleep = 20;                   // in a row; a few may be a wait for a lock

struct Stack;

struct Registry {
  std::mutex mutex;
  std::set<const Stack*> stacks;
};

Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

struct Stack {
  Stack() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    pthread_attr_getstack(&attributes, &base, &size);
    pthread_attr_destroy(&attributes);
    std::lock_guard<std::mutex> lock(registry().mutex);
    registry().stacks.insert(this);
  }
  ~Stack() {
    std::lock_guard<std::mutex> lock(registry().mutex);
    registry().stacks.erase(this);
  }

  const long thread = syscall(SYS_gettid);
  void* base = nullptr;
  size_t size = 0;
};

// The thread whose stack holds the address, or 0.
long thread_at(uintptr_t address) {
  std::lock_guard<std::mutex> lock(registry().mutex);
  for (const Stack* stack : registry().stacks) {
    if (address - reinterpret_cast<uintptr_t>(stack->base) < stack->size) return stack->thread;
  }
  return 0;
}

bool is_asleep(long thread) {
  char text[256] = "";
  std::snprintf(text, sizeof text, "/proc/self/task/%ld/stat", thread);
  FILE* file = std::fopen(text, "re");
  if (file == nullptr) return true;
  const char* name_end = std::fgets(text, sizeof text, file) ? std::strrchr(text, ')') : nullptr;
  std::fclose(file);
  return name_end == nullptr || name_end[2] == 'S';
}

// A question to a thread, which it answers in a signal handler: whose frame holds this address?
struct Question {
  std::atomic<uintptr_t> address;
  uintptr_t code;  // in that function; 0 if the address is below every frame
  bool found;
  std::atomic<bool> answered;
} question;

void answer(int) {
  question.code = question.found = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void*) {
        // The unwinder gives each function's lowest address, so the last below ours is its owner.
        question.found = _Unwind_GetCFA(frame) > question.address;
        if (question.found) return _URC_END_OF_STACK;
        question.code = _Unwind_GetIP(frame);
        return _URC_NO_REASON;
      },
      nullptr);
  question.answered = true;
}

bool ask(long thread, uintptr_t address, Clock::time_point limit) {
  // gdb passes this signal on without stopping, and a process ignores it by default.
  struct sigaction action = {}, previous;
  action.sa_handler = answer;
  action.sa_flags = SA_RESTART;
  question.address = address;
  question.answered = false;
  sigaction(SIGURG, &action, &previous);
  if (syscall(SYS_tgkill, getpid(), thread, SIGURG) == 0) {
    while (!question.answered && Clock::now() < limit) std::this_thread::sleep_for(kPause);
  }
  sigaction(SIGURG, &previous, nullptr);
  return question.answered;
}

// Python, torch and the system hold no kernel's arguments, so their frames have taken its place.
bool may_own_an_argument(uintptr_t code) {
  static const void* const python = dlsym(RTLD_DEFAULT, "Py_Initialize");
  const std::string_view library = library_at(reinterpret_cast<const void*>(code));
  return code != 0 && !is_system(library) && !is_torch(library) &&
         !(python != nullptr && library == library_at(python));
}

}  // namespace

void note_thread_stack() { thread_local Stack stack; }

bool is_dead_local(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const long thread = thread_at(address);
  if (thread == 0 || thread == syscall(SYS_gettid)) return false;
  static auto& one_question = *new std::mutex;
  std::lock_guard<std::mutex> lock(one_question);
  const auto limit = Clock::now() + kPatience;
  for (int asleep = 0; asleep < kSamplesAsleep && Clock::now() < limit;) {
    asleep = is_asleep(thread) ? asleep + 1 : 0;
    if (!ask(thread, address, limit)) return false;
    if (question.found && !may_own_an_argument(question.code)) return true;
    std::this_thread::sleep_for(kPause);
  }
  return false;
}

}  // namespace sim
