#include "status.h"

#include <utility>

namespace sim {
namespace {

thread_local int last_code = kOk;
thread_local std::string last_reason;

}  // namespace

int fail(int code, const std::string& reason) {
  last_reason = "simulator: " + reason + " (ACL error " + std::to_string(code) + ")";
  return last_code = code;
}

extern "C" {

int aclrtPeekAtLastError(int) { return last_code; }

int aclrtGetLastError(int) { return std::exchange(last_code, kOk); }

const char* aclGetRecentErrMsg() {
  thread_local std::string taken;
  taken = std::exchange(last_reason, {});
  return taken.empty() ? nullptr : taken.c_str();
}

}  // extern "C"
}  // namespace sim
