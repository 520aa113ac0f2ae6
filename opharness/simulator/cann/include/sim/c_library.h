// A kernel's memcpy, memmove and memset go through the sanitizer, as its other accesses do.
#pragma once

#include <cstddef>

#ifdef SIM_KERNEL_CODE
extern "C" {
void* memcpy(void*, const void*, size_t) noexcept asm("opharness_sim_memmove");
void* memmove(void*, const void*, size_t) noexcept asm("opharness_sim_memmove");
void* memset(void*, int, size_t) noexcept asm("opharness_sim_memset");
}
#endif
