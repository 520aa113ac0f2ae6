#include <chrono>
#include <thread>

#include "sim/runtime.h"

extern "C" int launch_endless(void* stream) {
  return sim::launch(stream, "endless", 1, [](int, auto& cancelled) {
    while (!cancelled) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return sim::TaskResult{0, 0};
  });
}

extern "C" int launch_faulty(void* stream, uint32_t block_dim, int error) {
  return sim::launch(stream, "faulty", block_dim, [error](int, auto&) {
    sim::report({error != 0, "some-kind", "a message", "a hint", "faulty", "faulty.cpp", 7, 3});
    return sim::TaskResult{error, 0};
  });
}
