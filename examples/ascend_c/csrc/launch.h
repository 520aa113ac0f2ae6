// What the torch bindings call. Only they read torch's headers, so a kernel rebuilds in seconds.
#pragma once

#include <cstdint>

enum class Dtype { kHalf, kBfloat16, kFloat };

// A row must fit the unified buffer several times over.
constexpr int32_t kMaxWidth = 8192;

struct Launch {
  uint32_t blocks;
  void* stream;
  Dtype dtype;
  int64_t rows;
  int32_t width;
};

void LaunchAddRmsNorm(const Launch& launch, void* x, void* residual, void* weight, void* y,
                      void* sum, float epsilon);
void LaunchSoftmax(const Launch& launch, void* x, void* y);
