// ACL's status codes, and each thread's last error.
//
// The runtime includes no ACL header: those come with torch_npu and differ between its releases,
// while the C ABI does not. So enums are ints here, and handles are pointers to our own types.
#pragma once

#include <string>

#include "sim/runtime.h"

namespace sim {

constexpr int kOk = 0;
constexpr int kRepeatInitialize = 100002;
constexpr int kInvalidParameter = 107000;
constexpr int kInvalidDevice = 107001;
constexpr int kNoContext = 107002;
constexpr int kNoTimestamp = 107006;
constexpr int kCaptureDependency = 107024;
constexpr int kStreamUnjoined = 107025;
constexpr int kModelCaptured = 107026;
constexpr int kStreamCaptured = 107027;
constexpr int kEventCaptured = 107028;
constexpr int kStreamNotCaptured = 107029;
constexpr int kCaptureMode = 107030;
constexpr int kCaptureImplicit = 107031;
constexpr int kCaptureConflict = 107032;
constexpr int kCaptureUnmatched = 107036;
constexpr int kCaptureWrongThread = 107038;
constexpr int kNotSupported = 207000;
constexpr int kOutOfMemory = 207001;
constexpr int kNoDevice = 207004;
constexpr int kInternalError = 507000;
constexpr int kAiCoreTimeout = 507014;
constexpr int kAiCoreException = 507015;
constexpr int kStreamSyncTimeout = 507046;
constexpr int kEventSyncTimeout = 507047;
constexpr int kCaptureInvalidated = 507903;

// Keeps the reason for aclGetRecentErrMsg, which torch_npu adds to its exceptions. Returns `code`.
int fail(int code, const std::string& reason);

// Fails for what the simulator lacks, with a finding too, as the caller may ignore the status.
// `caller` is an address in the code that asked for it.
int lack(const std::string& name, const void* caller = nullptr);

// The same where there is no status to return: throws std::runtime_error.
[[noreturn]] int throw_lack(const std::string& name, const void* caller = nullptr);

// What this thread last found lacking: "not simulated: NAME".
const std::string& latest_lack();

}  // namespace sim
