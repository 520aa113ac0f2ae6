// What the add kernel and its host code must agree on.
#pragma once

#include <cstdint>

enum AddDtype : uint32_t { ADD_FLOAT16, ADD_BFLOAT16, ADD_FLOAT32, ADD_INT32 };

// Six tiles, and bfloat16's two float tiles of twice the size, take 160 of the 192 KiB of UB.
constexpr uint32_t ADD_TILE_BYTES = 16 * 1024;
