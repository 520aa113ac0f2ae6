#include "sim/runtime.h"

extern "C" int launch_faulty(void* stream, uint32_t block_dim, int error) {
  return sim::launch(stream, "faulty", block_dim, [error](int, auto&) {
    sim::report({error != 0, "some-kind", "a message", "a hint", "faulty", "faulty.cpp", 7, 3});
    return sim::TaskResult{error, 0};
  });
}
