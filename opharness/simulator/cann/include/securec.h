// The bounds-checked memory functions that host code takes from CANN.
#pragma once

#include <cerrno>
#include <cstring>

#define EOK 0
using errno_t = int;

// A copy that does not fit clears its target.
inline errno_t memmove_s(void* to, size_t room, const void* from, size_t bytes) {
  if (room == 0) return ERANGE;
  if (to == nullptr) return EINVAL;
  if (from == nullptr || bytes > room) {
    std::memset(to, 0, room);
    return (from == nullptr ? EINVAL : ERANGE) | 128;
  }
  std::memmove(to, from, bytes);
  return EOK;
}

inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t bytes) {
  return memmove_s(to, room, from, bytes);
}

inline errno_t memset_s(void* to, size_t room, int value, size_t bytes) {
  if (room == 0) return ERANGE;
  if (to == nullptr) return EINVAL;
  std::memset(to, value, bytes < room ? bytes : room);
  return bytes > room ? ERANGE | 128 : EOK;
}
