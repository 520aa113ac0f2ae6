// CANN's op library, which the simulator lacks. Nothing here pretends to compute.
#include <cstdio>
#include <string>

#include "status.h"
#include "stream.h"

namespace sim {
namespace {

constexpr int kJitCompile = 10;
constexpr char kDisabled[] = "disable";

// Stands for any description of an op's operand. No op runs, so none is ever read.
char description;

}  // namespace

// These ignore their arguments, which the C calling conventions of x86_64 and aarch64 allow.
#define DESCRIBES(name) \
  void* name() { return &description; }
#define NO_EFFECT(name) \
  int name() { return kOk; }

extern "C" {

// Describing an op succeeds, so that the error comes here and can name it.
// The device stops too: after an error, torch_npu's task queue drops later work without a word.
int aclopCompileAndExecute(const char* op) {
  return stop_device(kOpNotFound, std::string("the op ") + op +
                                      " needs CANN's op library, which is not simulated");
}
int aclopCompileAndExecuteV2(const char* op) { return aclopCompileAndExecute(op); }

// torch_npu reads only whether ops are compiled just in time. If they are, it uses internal
// formats.
size_t aclGetCompileoptSize(int option) { return option == kJitCompile ? sizeof kDisabled : 0; }
int aclGetCompileopt(int option, char* value, size_t size) {
  if (option != kJitCompile) return fail(kNotSimulated, "that compile option is not simulated");
  std::snprintf(value, size, "%s", kDisabled);
  return kOk;
}

DESCRIBES(aclCreateDataBuffer)
DESCRIBES(aclCreateTensorDesc)
DESCRIBES(aclopCreateAttr)
NO_EFFECT(aclDestroyDataBuffer)
NO_EFFECT(aclDestroyTensorDesc)
NO_EFFECT(aclopDestroyAttr)
NO_EFFECT(aclopSetAttrBool)
NO_EFFECT(aclopSetAttrDataType)
NO_EFFECT(aclopSetAttrFloat)
NO_EFFECT(aclopSetAttrInt)
NO_EFFECT(aclopSetAttrListBool)
NO_EFFECT(aclopSetAttrListFloat)
NO_EFFECT(aclopSetAttrListInt)
NO_EFFECT(aclopSetAttrListListInt)
NO_EFFECT(aclopSetAttrString)
NO_EFFECT(aclSetCompileopt)
NO_EFFECT(aclSetTensorDescName)
NO_EFFECT(aclSetTensorFormat)
NO_EFFECT(aclSetTensorPlaceMent)
NO_EFFECT(aclSetTensorShape)
int aclGetTensorDescFormat() { return -1; }  // undefined
int aclGetTensorDescType() { return -1; }
size_t aclGetTensorDescNumDims() { return 0; }

// CANN's log, and the overflow status register that only its op library reads.
NO_EFFECT(aclAppLog)
NO_EFFECT(aclrtSetStreamOverflowSwitch)

}  // extern "C"
}  // namespace sim
