#include "device.h"

#include <cstdint>
#include <cstring>

#include "machine.h"
#include "sim/runtime.h"
#include "status.h"
#include "stream.h"
#include "thread_stacks.h"

namespace sim {
namespace {

constexpr int kSaturationMode = 0;
constexpr int kInfNanMode = 1;

thread_local Device* current = nullptr;
std::atomic<bool> initialised{false};

// Options that only steer CANN's op library. They are kept so that they read back as set.
std::atomic<int64_t> system_options[8];

Device* find_device(int id) {
  static Device* const devices = [] {
    auto* all = new Device[device_count()];
    for (int i = 0; i < device_count(); ++i) all[i].id = i;
    return all;
  }();
  return id >= 0 && id < device_count() ? &devices[id] : nullptr;
}

int invalid_device(int id) {
  return fail(kInvalidDevice, "there is no device " + std::to_string(id) + "; " +
                                  std::to_string(device_count()) + " are visible");
}

bool is_system_option(int option) {
  return option >= 0 && option < static_cast<int>(std::size(system_options));
}

}  // namespace

Device* current_device() { return current; }

void set_current_device(Device* device) { current = device; }

int no_context() { return fail(kNoContext, "no device is set on this thread"); }

bool saturating() { return current != nullptr && current->saturating; }

extern "C" {

int aclInit(const char*) { return initialised.exchange(true) ? kRepeatInitialize : kOk; }

int aclFinalize() {
  initialised = false;
  return kOk;
}

const char* aclrtGetSocName() { return chip().name; }

int aclrtGetRunMode(int* mode) {
  *mode = 1;  // ACL_HOST
  return kOk;
}

int aclrtGetDeviceCount(uint32_t* count) {
  *count = device_count();
  if (*count > 0) return kOk;
  return fail(kNoDevice, "ASCEND_RT_VISIBLE_DEVICES must list existing cards in ascending order");
}

int aclrtSetDevice(int id) {
  Device* device = find_device(id);
  if (device == nullptr) return invalid_device(id);
  device->opened = true;
  note_thread_stack();
  current = device;
  return kOk;
}

int aclrtGetDevice(int* id) {
  if (current == nullptr) return kNoContext;  // how callers ask, so not worth a message
  *id = current->id;
  return kOk;
}

int aclrtResetDevice(int id) {
  Device* device = find_device(id);
  if (device == nullptr) return invalid_device(id);
  device->opened = false;
  if (current == device) current = nullptr;
  return kOk;
}

int aclrtResetDeviceForce(int id) { return aclrtResetDevice(id); }

int aclrtGetPrimaryCtxState(int id, uint32_t*, int* active) {
  const Device* device = find_device(id);
  if (device == nullptr) return invalid_device(id);
  *active = device->opened;
  return kOk;
}

int aclrtCreateContext(Device** context, int id) {
  const int status = aclrtSetDevice(id);
  if (status == kOk) *context = current;
  return status;
}

int aclrtDestroyContext(Device* context) {
  if (context == nullptr) return no_context();
  if (current == context) current = nullptr;
  return kOk;
}

int aclrtGetCurrentContext(Device** context) {
  *context = current;
  return current == nullptr ? kNoContext : kOk;
}

int aclrtSetCurrentContext(Device* context) {
  if (context == nullptr) return no_context();
  note_thread_stack();
  current = context;
  return kOk;
}

int aclrtSynchronizeDeviceWithTimeout(int timeout_ms) {
  return current == nullptr ? no_context() : synchronize(*current, timeout_ms);
}

int aclrtSynchronizeDevice() { return aclrtSynchronizeDeviceWithTimeout(kForever); }

int aclrtSetDeviceSatMode(int mode) {
  if (current == nullptr) return no_context();
  if (mode != kSaturationMode && mode != kInfNanMode) {
    return fail(kInvalidParameter, "unknown overflow mode " + std::to_string(mode));
  }
  current->saturating = mode == kSaturationMode;
  return kOk;
}

int aclrtGetDeviceSatMode(int* mode) {
  if (current == nullptr) return no_context();
  *mode = current->saturating ? kSaturationMode : kInfNanMode;
  return kOk;
}

int aclGetDeviceCapability(uint32_t id, int what, int64_t* value) {
  if (find_device(id) == nullptr) return invalid_device(id);
  const int64_t values[] = {chip().cube_cores, chip().vector_cores,
                            static_cast<int64_t>(chip().l2_bytes)};
  if (what < 0 || what >= static_cast<int>(std::size(values))) {
    return fail(kInvalidParameter, "unknown device capability " + std::to_string(what));
  }
  *value = values[what];
  return kOk;
}

int aclrtGetDeviceInfo(uint32_t id, int attribute, int64_t* value) {
  constexpr int kAiCores = 101, kCubeCores = 102, kVectorCores = 201, kL2Bytes = 302;
  if (attribute == kAiCores || attribute == kCubeCores) return aclGetDeviceCapability(id, 0, value);
  if (attribute == kVectorCores) return aclGetDeviceCapability(id, 1, value);
  if (attribute == kL2Bytes) return aclGetDeviceCapability(id, 2, value);
  return lack("aclrtGetDeviceInfo of attribute " + std::to_string(attribute),
              __builtin_return_address(0));
}

// Core limits cannot be set, so each limit is the chip's count: cube first, then vector.
int aclrtGetDeviceResLimit(int id, int type, uint32_t* value) {
  if (type != 0 && type != 1) return fail(kInvalidParameter, "unknown kind of core");
  int64_t cores = 0;
  const int status = aclGetDeviceCapability(id, type, &cores);
  *value = static_cast<uint32_t>(cores);
  return status;
}

int aclrtGetResInCurrentThread(int type, uint32_t* value) {
  return current == nullptr ? no_context() : aclrtGetDeviceResLimit(current->id, type, value);
}

int aclrtDeviceCanAccessPeer(int* can, int id, int peer) {
  if (find_device(id) == nullptr) return invalid_device(id);
  if (find_device(peer) == nullptr) return invalid_device(peer);
  *can = id != peer;
  return kOk;
}

int aclrtDeviceEnablePeerAccess(int peer, uint32_t) {
  return find_device(peer) == nullptr ? invalid_device(peer) : kOk;
}

int aclrtSetSysParamOpt(int option, int64_t value) {
  if (!is_system_option(option)) return fail(kInvalidParameter, "unknown system option");
  system_options[option] = value;
  return kOk;
}

int aclrtCtxSetSysParamOpt(int option, int64_t value) { return aclrtSetSysParamOpt(option, value); }

int aclrtGetSysParamOpt(int option, int64_t* value) {
  if (!is_system_option(option)) return fail(kInvalidParameter, "unknown system option");
  *value = system_options[option];
  return kOk;
}

}  // extern "C"
}  // namespace sim
