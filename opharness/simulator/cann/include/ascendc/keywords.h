// The words that the Ascend C compiler adds to C++, and the macros that it defines.
#pragma once

#include <cstdint>

#ifdef SIM_COMPILER
// The compiler reads these marks in the preprocessed source, and takes them out. The names that
// follow __sim_global__ stay as they are unless they are defined.
#define __global__ __sim_global__(HAVE_WORKSPACE HAVE_TILING ASCENDC_CUBE_ONLY SIM_NO_AUTO_SYNC)
#define __aicore__ __sim_aicore__
#define __host__ __sim_host__
#define __kfc_workspace__ __sim_workspace__
#define __mix__(cube, vector) __sim_mix__(cube, vector)
#else
#define __global__
#define __aicore__
#define __host__
#define __kfc_workspace__
#define __mix__(cube, vector)
#endif

#define __vector__ __mix__(0, 1) __aicore__
#define __cube__ __mix__(1, 0) __aicore__
#define __host_aicore__ __host__ __aicore__
#define __schedmode__(mode)  // kernels of different streams never share the cores here
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __forceinline__ inline
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define GM_ADDR __gm__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#ifndef SIM_HOST
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#endif

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace AscendC {
constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;
}  // namespace AscendC

// As for a card, a kernel that runs on both kinds of core is compiled once for each.
#ifdef __DAV_C220_CUBE__
#define __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#elif defined(SIM_HOST)
constexpr int32_t g_coreType = AscendC::MIX;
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
  static_assert(false, "KERNEL_TASK_TYPE is not simulated: use __mix__")
