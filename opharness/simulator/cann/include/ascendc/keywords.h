// The words that the Ascend C compiler adds to C++, and the macros that it defines.
#pragma once

#include <cstdint>

// The build gives these three a value of its own while it looks for entry points.
#ifndef __global__
#define __global__
#define __vector__
#define __cube__
#endif

#define __aicore__
#define __host_aicore__
#define __gm__
#define __ubuf__
#define __kfc_workspace__
#define __forceinline__ inline
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define GM_ADDR __gm__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201

namespace AscendC {
constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;
}  // namespace AscendC

// As for a card, a kernel that runs on both kinds of core is compiled once for each.
#ifdef __DAV_C220_CUBE__
#define __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
#define __DAV_C220_VEC__
#define __DAV_VEC__
constexpr int32_t g_coreType = AscendC::AIV;
#endif

#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};

// The build reads the type from the preprocessed source.
#define KERNEL_TASK_TYPE_DEFAULT(type) static_assert(sizeof(type) != 0, "sim: default kernel type")
#define KERNEL_TASK_TYPE(key, type) \
  static_assert(false, "KERNEL_TASK_TYPE is not simulated: use KERNEL_TASK_TYPE_DEFAULT")
