// CANN's op library, which the simulator lacks. Nothing here pretends to compute.
#include <cstdio>
#include <string>

#include "status.h"

namespace sim {
namespace {

constexpr int kJitCompile = 10;
constexpr char kDisabled[] = "disable";

thread_local const char* calling_op = nullptr;

}  // namespace

// These ignore their arguments, which the C calling conventions of x86_64 and aarch64 allow.
#define DESCRIBES(name) \
  int name() { return throw_lack(calling_op ? calling_op : "CANN's op library"); }
#define NO_EFFECT(name) \
  int name() { return kOk; }

extern "C" {

// An op fails while it is being described, on the thread that called it. Later it would fail in
// torch_npu's task queue, which then drops all work for good.
DESCRIBES(aclCreateDataBuffer)
DESCRIBES(aclCreateTensorDesc)
DESCRIBES(aclopCreateAttr)

// Names the torch_npu op that this thread is in, or null.
void opharness_sim_set_calling_op(const char* name) { calling_op = name; }

void opharness_sim_report_lack(const char* name) { lack(name); }

// torch_npu reads only whether ops are compiled just in time. If they are, it uses internal
// formats.
size_t aclGetCompileoptSize(int option) { return option == kJitCompile ? sizeof kDisabled : 0; }
int aclGetCompileopt(int option, char* value, size_t size) {
  if (option != kJitCompile) return fail(kNotSimulated, "that compile option is not simulated");
  std::snprintf(value, size, "%s", kDisabled);
  return kOk;
}
NO_EFFECT(aclSetCompileopt)

// CANN's log, and the overflow status register that only its op library reads.
NO_EFFECT(aclAppLog)
NO_EFFECT(aclrtSetStreamOverflowSwitch)

}  // extern "C"
}  // namespace sim
