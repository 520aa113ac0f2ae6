// What Matmul's template arguments can say: formats, layouts, settings and static tilings.
#pragma once

#include "ascendc/types.h"
#include "kernel_tiling/kernel_tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255,
};

struct MatmulConfig {
  // These change a result, or what a kernel may call.
  bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
  bool doSpecialMDL = false, doIBShareNorm = false;
  uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, basicM = 0, basicN = 0, basicK = 0;
  bool intrinsicsCheck = false;  // rows may be longer than 65,535
  bool isNBatch = false, isBiasBatch = true;
  BatchMode batchMode = BatchMode::NONE;
  bool isPartialOutput = false, isEnableChannelSplit = false, enableMixDualMaster = false;
  bool enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;

  // These only tune how the cube is fed, or belong to forms that do not build here.
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  uint32_t doMTE2Preload = 0, stepM = 0, stepN = 0;
  bool enUnitFlag = false, enVecND2NZ = false, enableReuse = true, enableUBReuse = true;
  bool enableL1CacheUB = false, enableDoubleCache = false, isA2B2Shared = false;
  bool enableKdimReorderLoad = false, enableStaticPadZeros = false;
  bool enableInit = true, enableEnd = true, enableSetDefineData = true;
  bool isPerTensor = false, hasAntiQuantOffset = false;
};

constexpr MatmulConfig GetNormalConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                       bool isVecND2NZ = false,
                                       BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1,
                                       bool isMsgReuse = true,
                                       IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                       bool enUnitFlag = true, bool enableMixDualMaster = false) {
  MatmulConfig c;
  c.doNorm = true;
  c.intrinsicsCheck = intrinsicsLimit, c.isNBatch = batchLoop, c.enVecND2NZ = isVecND2NZ;
  c.batchMode = bmmMode, c.enableReuse = isMsgReuse, c.iterateOrder = order;
  c.scheduleType = schedule, c.enUnitFlag = enUnitFlag, c.enableMixDualMaster = enableMixDualMaster;
  return c;
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                    uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                    bool isPerTensor = false, bool hasAntiQuantOffset = false,
                                    bool enUnitFlag = false, bool isMsgReuse = true,
                                    bool enableUBReuse = true, bool enableL1CacheUB = false,
                                    bool enableMixDualMaster = false, bool reorderK = false) {
  MatmulConfig c;
  c.doMultiDataLoad = true;
  c.intrinsicsCheck = intrinsicsLimit, c.isNBatch = batchLoop, c.doMTE2Preload = doMTE2Preload;
  c.enVecND2NZ = isVecND2NZ, c.isPerTensor = isPerTensor, c.hasAntiQuantOffset = hasAntiQuantOffset;
  c.enUnitFlag = enUnitFlag, c.enableReuse = isMsgReuse, c.enableUBReuse = enableUBReuse;
  c.enableL1CacheUB = enableL1CacheUB, c.enableMixDualMaster = enableMixDualMaster;
  c.enableKdimReorderLoad = reorderK;
  return c;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                           uint32_t doMTE2Preload = 0, bool isVecND2NZ = false,
                                           bool isPerTensor = false, bool hasOffset = false) {
  MatmulConfig c =
      GetMDLConfig(intrinsicsLimit, batchLoop, doMTE2Preload, isVecND2NZ, isPerTensor, hasOffset);
  c.doMultiDataLoad = false, c.doSpecialMDL = true;
  return c;
}

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsLimit = false, bool batchLoop = false,
                                            bool isVecND2NZ = false,
                                            BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool isDoubleCache = false, bool enUnitFlag = true) {
  MatmulConfig c = GetNormalConfig(intrinsicsLimit, batchLoop, isVecND2NZ, bmmMode);
  c.doNorm = false, c.doIBShareNorm = true;
  c.enableDoubleCache = isDoubleCache, c.enUnitFlag = enUnitFlag;
  return c;
}

constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK,
                                      bool intrinsicsLimit = false, bool batchLoop = false,
                                      BatchMode bmmMode = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig c = GetNormalConfig(intrinsicsLimit, batchLoop, false, bmmMode);
  c.doNorm = c.enUnitFlag = false, c.doBasicBlock = true;
  c.basicM = basicM, c.basicN = basicN, c.basicK = basicK;
  return c;
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();
constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

// The parts that GetMMConfig takes. Each `apply` is ours.
struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;

  constexpr void apply(MatmulConfig& c) const {
    c.singleCoreM = singleCoreM, c.singleCoreN = singleCoreN, c.singleCoreK = singleCoreK;
    c.basicM = basicM, c.basicN = basicN, c.basicK = basicK;
  }
};

struct MatmulQuantParams {
  bool isPerTensor, hasAntiQuantOffset;

  constexpr void apply(MatmulConfig& c) const {
    c.isPerTensor = isPerTensor, c.hasAntiQuantOffset = hasAntiQuantOffset;
  }
};

struct MatmulBatchParams {
  bool isNBatch;
  BatchMode batchMode;
  bool isBiasBatch = true;

  constexpr void apply(MatmulConfig& c) const {
    c.isNBatch = isNBatch, c.batchMode = batchMode, c.isBiasBatch = isBiasBatch;
  }
};

struct MatmulBiasParams {
  bool enableSetBias = true;

  constexpr void apply(MatmulConfig& c) const { c.enableSetBias = enableSetBias; }
};

struct MatmulFuncParams {
  bool intrinsicsCheck{}, enVecND2NZ{}, enableDoubleCache{}, enableL1CacheUB{};
  uint32_t doMTE2Preload{};
  IterateOrder iterateOrder{};
  ScheduleType scheduleType{};
  bool enableReuse = true, enableUBReuse{}, isPartialOutput{}, isA2B2Shared{};
  bool isEnableChannelSplit{}, enableKdimReorderLoad{};

  constexpr void apply(MatmulConfig& c) const {
    c.intrinsicsCheck = intrinsicsCheck, c.enVecND2NZ = enVecND2NZ;
    c.enableDoubleCache = enableDoubleCache, c.enableL1CacheUB = enableL1CacheUB;
    c.doMTE2Preload = doMTE2Preload, c.iterateOrder = iterateOrder, c.scheduleType = scheduleType;
    c.enableReuse = enableReuse, c.enableUBReuse = enableUBReuse, c.isA2B2Shared = isA2B2Shared;
    c.isPartialOutput = isPartialOutput, c.isEnableChannelSplit = isEnableChannelSplit;
    c.enableKdimReorderLoad = enableKdimReorderLoad;
  }
};

template <MatmulConfigMode mode, typename... Parts>
constexpr MatmulConfig GetMMConfig(const Parts&... parts) {
  const MatmulConfig by_mode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = by_mode[static_cast<int>(mode)];
  (parts.apply(config), ...);
  return config;
}

// A field that is not -1 overrides the tiling which the kernel is given.
struct MatmulApiStaticTiling {
#define SIM_FIELD(name) int32_t name = -1;
  SIM_CUBE_TILING_FIELDS(SIM_FIELD)
#undef SIM_FIELD
  MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

// As on the host, the choices left open are not always CANN's.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& c, int32_t /*l1Size*/ = 0) {
  MatmulApiStaticTiling t;
  t.cfg = c;
  if (c.basicM == 0 || c.basicN == 0 || c.basicK == 0) return t;
  t.baseM = c.basicM, t.baseN = c.basicN, t.baseK = c.basicK, t.isBias = c.enableSetBias;
  if (c.singleCoreM == 0 || c.singleCoreN == 0 || c.singleCoreK == 0) return t;
  t.M = t.singleCoreM = c.singleCoreM;
  t.N = t.singleCoreN = c.singleCoreN;
  t.Ka = t.Kb = t.singleCoreK = c.singleCoreK;
  t.stepM = t.stepN = t.stepKa = t.stepKb = t.depthA1 = t.depthB1 = 1;
  t.dbL0A = t.dbL0B = t.dbL0C = 1;
  t.iterateOrder = 0;
  return t;
}

}  // namespace AscendC
