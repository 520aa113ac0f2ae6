// Drives the runtime through CANN's own headers. Each scenario needs a process of its own.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <map>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "acl/acl.h"
#include "sim/runtime.h"

#define CHECK(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::_Exit(1)
#define OK(call) CHECK((call) == ACL_SUCCESS)

extern "C" void opharness_sim_take_findings(void (*)(bool, const char*, const char*, const char*,
                                                     const char*, const char*, int, int));

namespace {

constexpr size_t kGiB = size_t{1} << 30;

aclrtStream open_stream(int device = 0, uint64_t mode = ACL_STOP_ON_FAILURE) {
  aclrtStream stream;
  OK(aclrtSetDevice(device));
  OK(aclrtCreateStream(&stream));
  OK(aclrtSetStreamFailureMode(stream, mode));
  return stream;
}

char* allocate(size_t size) {
  void* address;
  OK(aclrtMalloc(&address, size, ACL_MEM_MALLOC_HUGE_FIRST));
  return static_cast<char*>(address);
}

aclrtEvent record(aclrtStream stream) {
  aclrtEvent event;
  OK(aclrtCreateEvent(&event));
  OK(aclrtRecordEvent(event, stream));
  return event;
}

long elapsed_ns(aclrtEvent start, aclrtEvent end) {
  float milliseconds;
  OK(aclrtSynchronizeEvent(end));
  OK(aclrtEventElapsedTime(&milliseconds, start, end));
  return std::lround(milliseconds * 1e6);
}

void launch(aclrtStream stream, sim::TaskResult result, std::function<void()> work = [] {}) {
  OK(sim::launch(stream, "probe", 1, [=](int, auto&) { return work(), result; }));
}

// Holds a stream until the promise is kept.
std::promise<void> hold(aclrtStream stream) {
  std::promise<void> gate;
  launch(stream, {0, 0}, [opened = gate.get_future().share()] { opened.wait(); });
  return gate;
}

void new_memory_holds_garbage() {
  OK(aclrtSetDevice(0));
  for (size_t size : {size_t{100}, size_t{3} << 20, 20 * kGiB}) {
    for (int round = 0; round < 2; ++round) {
      char* memory = allocate(size);
      CHECK(std::count(memory, memory + 100, 0) +
                std::count(memory + size - 100, memory + size, 0) ==
            0);
      std::memset(memory, 0, 100);
      CHECK(memory[size - 1] != 0 || size == 100);
      OK(aclrtFree(memory));
    }
  }
}

void memory_is_limited_for_each_device() {
  aclrtStream stream = open_stream();
  char* most = allocate(31 * kGiB);
  void* more;
  CHECK(aclrtMalloc(&more, 2 * kGiB, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_ERROR_RT_MEMORY_ALLOCATION);
  CHECK(aclrtMalloc(&more, SIZE_MAX, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_ERROR_RT_MEMORY_ALLOCATION);
  OK(aclrtSynchronizeStream(stream));
  OK(aclrtSetDevice(1));
  allocate(2 * kGiB);
  OK(aclrtFree(most));
  OK(aclrtSetDevice(0));
  allocate(2 * kGiB);
}

void allocations_are_padded() {
  OK(aclrtSetDevice(1));
  char* memory = allocate(100);
  const sim::Allocation found = sim::allocation_at(memory + 159);
  CHECK(found.base == memory && found.size == 160 && found.tensor_size == 100 && found.device == 1);
  CHECK(sim::allocation_at(memory + 160).base == nullptr);
}

void bad_arguments_are_refused() {
  int device;
  char host[200] = {};
  CHECK(aclrtGetDevice(&device) == ACL_ERROR_RT_CONTEXT_NULL);
  CHECK(aclrtSetDevice(2) == ACL_ERROR_RT_INVALID_DEVICEID);
  aclrtStream stream = open_stream();
  char* memory = allocate(100);
  constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
  CHECK(aclrtMemcpy(memory, 200, host, 200, ACL_MEMCPY_HOST_TO_DEVICE) == kInvalid);
  CHECK(aclrtMemcpy(host, 8, memory, 8, ACL_MEMCPY_HOST_TO_DEVICE) == kInvalid);
  CHECK(aclrtFree(memory + 1) == kInvalid);
  CHECK(aclrtSynchronizeStream(host) == kInvalid);
  CHECK(sim::launch(stream, "probe", 0, {}) == kInvalid);
  CHECK(sim::launch(stream, "probe", 65536, {}) == kInvalid);
  CHECK(std::strstr(aclGetRecentErrMsg(), "blockDim 65536"));
  CHECK(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL) == kInvalid);
  CHECK(aclrtGetLastError(ACL_RT_THREAD_LEVEL) == kInvalid);
  OK(aclrtGetLastError(ACL_RT_THREAD_LEVEL));
}

void streams_are_asynchronous_and_independent() {
  aclrtStream first = open_stream(), second = open_stream();
  char *from = allocate(8), *early = allocate(8), *late = allocate(8);
  OK(aclrtMemset(from, 8, 1, 8));
  auto gate = hold(first);
  OK(aclrtMemsetAsync(from, 8, 2, 8, first));
  aclrtEvent written = record(first);
  OK(aclrtMemcpyAsync(early, 8, from, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, second));
  OK(aclrtSynchronizeStream(second));
  OK(aclrtStreamWaitEvent(second, written));
  OK(aclrtMemcpyAsync(late, 8, from, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, second));
  CHECK(aclrtSynchronizeStreamWithTimeout(second, 1) == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  aclrtEventRecordedStatus status;
  OK(aclrtQueryEventStatus(written, &status));
  CHECK(status == ACL_EVENT_RECORDED_STATUS_NOT_READY);
  gate.set_value();
  OK(aclrtSynchronizeStream(second));
  CHECK(*early == 1 && *late == 2);
}

void a_fault_surfaces_later_and_sticks() {
  aclrtStream stream = open_stream(), sibling = open_stream();
  static bool ran = false;
  launch(stream, {ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, 0});
  launch(stream, {0, 0}, [] { ran = true; });
  for (aclrtStream one : {stream, stream, sibling}) {
    CHECK(aclrtSynchronizeStream(one) == ACL_ERROR_RT_VECTOR_CORE_EXCEPTION);
  }
  CHECK(aclrtSynchronizeDevice() == ACL_ERROR_RT_VECTOR_CORE_EXCEPTION && !ran);
  CHECK(std::strstr(aclGetRecentErrMsg(), "kernel probe"));
  OK(aclrtSynchronizeStream(open_stream(1)));
}

void plain_acl_goes_on_after_a_fault() {
  aclrtStream stream = open_stream(0, ACL_CONTINUE_ON_FAILURE);
  static bool ran = false;
  launch(stream, {0, 0}, [] { throw std::runtime_error("oops"); });
  launch(stream, {0, 0}, [] { ran = true; });
  CHECK(aclrtSynchronizeStream(stream) == ACL_ERROR_RT_AICORE_EXCEPTION && ran);
  OK(aclrtSynchronizeStream(stream));
}

void the_op_timeout_cancels_a_kernel_that_never_returns() {
  aclrtStream stream = open_stream();
  uint64_t applied;
  OK(aclrtSetOpExecuteTimeOutV2(4800000, &applied));
  CHECK(applied == 2 * 4294967);
  OK(aclrtSetOpExecuteTimeOutV2(0, &applied));
  CHECK(applied == 254 * 4294967);
  OK(aclrtSetOpExecuteTimeOut(1));
  static std::promise<void> noticed;
  OK(sim::launch(stream, "probe", 1, [](int, auto& cancelled) -> sim::TaskResult {
    while (!cancelled) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    noticed.set_value();
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }));
  CHECK(aclrtSynchronizeStream(stream) == ACL_ERROR_RT_AICORE_TIMEOUT);
  noticed.get_future().wait();
}

void the_modelled_clock_adds_and_waits() {
  aclrtStream first = open_stream(), second = open_stream();
  aclrtEvent start = record(first);
  launch(first, {0, 3000});
  launch(second, {0, 10000});
  launch(first, {0, 4000});
  aclrtEvent alone = record(first);
  OK(aclrtStreamWaitEvent(first, record(second)));
  launch(first, {0, 500});
  aclrtEvent joined = record(first);
  CHECK(elapsed_ns(start, alone) == 7000 && elapsed_ns(start, joined) == 10500);

  launch(second, {0, 2000});
  OK(aclrtSynchronizeStream(second));
  aclrtEvent after_host_wait = record(first);
  CHECK(elapsed_ns(joined, after_host_wait) == 2000);

  constexpr size_t kBytes = 728000;  // read in 520 ns, and written in 140
  char *from = allocate(kBytes), *to = allocate(kBytes);
  OK(aclrtMemcpyAsync(to, kBytes, from, kBytes, ACL_MEMCPY_DEVICE_TO_DEVICE, first));
  CHECK(elapsed_ns(after_host_wait, record(first)) == 1700 + 520 + 140);
}

void the_wall_clock_measures_real_time() {
  setenv("OPHARNESS_SIM_CLOCK", "wall", 1);
  aclrtStream stream = open_stream();
  aclrtEvent start = record(stream);
  launch(stream, {0, 1}, [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
  CHECK(elapsed_ns(start, record(stream)) >= 5000000);
}

void events_without_a_time_say_so() {
  aclrtStream stream = open_stream();
  aclrtEvent start = record(stream), unrecorded, untimed;
  float milliseconds;
  OK(aclrtCreateEvent(&unrecorded));
  CHECK(aclrtEventElapsedTime(&milliseconds, start, unrecorded) == ACL_ERROR_RT_INTERNAL_ERROR);
  OK(aclrtCreateEventWithFlag(&untimed, ACL_EVENT_SYNC));
  OK(aclrtRecordEvent(untimed, stream));
  CHECK(aclrtEventElapsedTime(&milliseconds, start, untimed) ==
        ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID);
}

void kernels_see_their_own_devices_overflow_mode() {
  static bool seen[2];
  for (int device : {0, 1}) {
    aclrtStream stream = open_stream(device);
    OK(aclrtSetDeviceSatMode(device ? ACL_RT_OVERFLOW_MODE_SATURATION
                                    : ACL_RT_OVERFLOW_MODE_INFNAN));
    launch(stream, {0, 0}, [device] { seen[device] = sim::saturating(); });
    OK(aclrtSynchronizeDevice());
  }
  CHECK(!seen[0] && seen[1]);
}

void a_dead_card_stops_answering() {
  setenv("OPHARNESS_SIM_CARDS", "8", 1);
  setenv("ASCEND_RT_VISIBLE_DEVICES", "2,5", 1);
  setenv("OPHARNESS_SIM_DEAD_CARDS", "5", 1);
  OK(aclrtSynchronizeStream(open_stream(0)));
  CHECK(aclrtSynchronizeStreamWithTimeout(open_stream(1), 1) == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
}

void threads_share_the_runtime() {
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([id] {
      aclrtStream stream = open_stream(id % 2);
      for (int round = 0; round < 50; ++round) {
        char *memory = allocate(64), host[64];
        OK(aclrtMemsetAsync(memory, 64, id, 64, stream));
        OK(aclrtDestroyEvent(record(stream)));
        OK(aclrtMemcpyAsync(host, 64, memory, 64, ACL_MEMCPY_DEVICE_TO_HOST, stream));
        CHECK(host[63] == id);
        OK(aclrtFree(memory));
      }
      OK(aclrtDestroyStream(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// Each as "kind: message".
std::vector<std::string> take_findings() {
  static std::vector<std::string> taken;
  using Text = const char*;
  opharness_sim_take_findings([](bool, Text kind, Text message, Text, Text, Text, int, int) {
    taken.push_back(std::string(kind) + ": " + message);
  });
  return std::exchange(taken, {});
}

void what_is_lacking_fails_by_name() {
  take_findings();
  CHECK(aclmdlUnload(1) == sim::kNotSimulated);
  CHECK(std::strstr(aclGetRecentErrMsg(), "not simulated: aclmdlUnload"));
  std::string thrown;
  try {
    aclmdlCreateDesc();  // which gives a pointer, and so no status
  } catch (const std::runtime_error& error) {
    thrown = error.what();
  }
  CHECK(thrown == "not simulated: aclmdlCreateDesc");
  const auto findings = take_findings();
  CHECK(findings.size() == 2 && findings[0] == "not-simulated: not simulated: aclmdlUnload");
}

void a_launch_that_is_not_simulated_fails_one_synchronise() {
  aclrtStream stream = open_stream();
  int runs = 0;
  for (bool by_event : {false, true}) {
    launch(stream, {sim::kNotSimulated, 0});
    launch(stream, {0, 0}, [&] { ++runs; });  // it would get garbage
    CHECK((by_event ? aclrtSynchronizeEvent(record(stream)) : aclrtSynchronizeDevice()) ==
          sim::kNotSimulated);
  }
  launch(stream, {0, 0}, [&] { ++runs; });
  OK(aclrtSynchronizeStream(stream));
  CHECK(runs == 1);
}

void rows_are_copied_by_their_pitches() {
  aclrtStream stream = open_stream();
  char *device = allocate(8), back[] = "..........";
  OK(aclrtMemcpy2d(device, 3, "ab--cd--ef", 4, 2, 3, ACL_MEMCPY_HOST_TO_DEVICE));
  OK(aclrtMemcpy2dAsync(back, 4, device, 3, 2, 3, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  CHECK(std::strcmp(back, "ab..cd..ef") == 0);
  CHECK(aclrtMemcpy2d(back, 1, device, 3, 2, 3, ACL_MEMCPY_DEVICE_TO_HOST) != ACL_SUCCESS);
  CHECK(aclrtMemcpy2d(back, 4, device, 32, 2, 3, ACL_MEMCPY_DEVICE_TO_HOST) != ACL_SUCCESS);
}

void a_host_function_takes_its_turn() {
  aclrtStream stream = open_stream();
  int value = 0;
  launch(stream, {0, 0}, [&] { value = 3; });
  OK(aclrtLaunchHostFunc(stream, [](void* at) { *static_cast<int*>(at) *= 2; }, &value));
  OK(aclrtSynchronizeStream(stream));
  CHECK(value == 6);
}

void halves_convert_and_round_to_even() {
  CHECK(aclFloat16ToFloat(0xc100) == -2.5f && aclFloat16ToFloat(1) == 0x1p-24f);
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float low = aclFloat16ToFloat(bits), tie = (low + aclFloat16ToFloat(bits + 1)) / 2;
    CHECK(aclFloatToFloat16(low) == bits && aclFloatToFloat16(-low) == (bits | 0x8000));
    CHECK(aclFloatToFloat16(tie) == bits + bits % 2);
    CHECK(aclFloatToFloat16(std::nextafter(tie, 0.0f)) == bits);
  }
  CHECK(aclFloatToFloat16(65519) == 0x7bff && aclFloatToFloat16(65520) == 0x7c00);
  CHECK(aclFloatToFloat16(1e30f) == 0x7c00 &&
        std::isnan(aclFloat16ToFloat(aclFloatToFloat16(NAN))));
}

void print_machine() {
  uint32_t count = 0;
  aclrtGetDeviceCount(&count);
  std::printf("%s %u\n", aclrtGetSocName(), count);
}

}  // namespace

#define SCENARIO(name) {#name, name}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {
      SCENARIO(new_memory_holds_garbage),
      SCENARIO(memory_is_limited_for_each_device),
      SCENARIO(allocations_are_padded),
      SCENARIO(bad_arguments_are_refused),
      SCENARIO(streams_are_asynchronous_and_independent),
      SCENARIO(a_fault_surfaces_later_and_sticks),
      SCENARIO(plain_acl_goes_on_after_a_fault),
      SCENARIO(the_op_timeout_cancels_a_kernel_that_never_returns),
      SCENARIO(the_modelled_clock_adds_and_waits),
      SCENARIO(the_wall_clock_measures_real_time),
      SCENARIO(events_without_a_time_say_so),
      SCENARIO(kernels_see_their_own_devices_overflow_mode),
      SCENARIO(a_dead_card_stops_answering),
      SCENARIO(threads_share_the_runtime),
      SCENARIO(what_is_lacking_fails_by_name),
      SCENARIO(a_launch_that_is_not_simulated_fails_one_synchronise),
      SCENARIO(rows_are_copied_by_their_pitches),
      SCENARIO(a_host_function_takes_its_turn),
      SCENARIO(halves_convert_and_round_to_even),
      {"print_machine", print_machine},
  };
  scenarios.at(argv[1])();
}
