// Matmul's tiling on the host. It keeps CANN's documented limits, but has its own way to choose
// among legal tilings, so a kernel must read the tiling that it is given and not assume one.
#pragma once

// Code written for CANN counts on getting these from here.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/tensor.h"
#include "kernel_tiling/kernel_tiling.h"
#include "register/tilingdata_base.h"
#include "tiling/high_level_api.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

class TCubeTiling : public TilingBytes<TCubeTiling> {
 public:
  TCubeTiling() = default;
  explicit TCubeTiling(const ::TCubeTiling& fields) : fields_(fields) {}

#define SIM_ACCESSORS(name)                                \
  void set_##name(int32_t value) { fields_.name = value; } \
  int32_t get_##name() const { return fields_.name; }
  SIM_CUBE_TILING_FIELDS(SIM_ACCESSORS)
#undef SIM_ACCESSORS

 private:
  ::TCubeTiling fields_;
};

}  // namespace optiling

namespace matmul_tiling {

enum class DataType : int32_t {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_BF16 = 27,
  DT_INT4 = 29,
  DT_BFLOAT16 = 33
};
enum class TPosition : int32_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM
};
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

// Only `traverse` changes a result. The rest tunes how the cube is fed.
struct MatmulConfigParams {
  MatmulConfigParams(int32_t type = 1, bool cacheUB = false,
                     ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                     MatrixTraverse order = MatrixTraverse::NOSET, bool vecND2NZ = false)
      : mmConfigType(type),
        enableL1CacheUB(cacheUB),
        scheduleType(schedule),
        traverse(order),
        enVecND2NZ(vecND2NZ) {}

  int32_t mmConfigType;
  bool enableL1CacheUB;
  ScheduleType scheduleType;
  MatrixTraverse traverse;
  bool enVecND2NZ;
};

// Setters return 0, and GetTiling 0 or -1. Everywhere, a size of -1 leaves the choice open.
class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() = default;
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}

  int32_t SetAType(TPosition position, CubeFormat format, DataType type, bool = false) {
    return Set(a_, {position, format, type});
  }
  int32_t SetBType(TPosition position, CubeFormat format, DataType type, bool = false) {
    return Set(b_, {position, format, type});
  }
  int32_t SetCType(TPosition position, CubeFormat format, DataType type) {
    return Set(c_, {position, format, type});
  }
  int32_t SetBiasType(TPosition position, CubeFormat format, DataType type) {
    return Set(bias_, {position, format, type});
  }
  int32_t EnableBias(bool enabled = false) { return Set(has_bias_, enabled); }
  int32_t SetBias(bool enabled = false) { return EnableBias(enabled); }

  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return Set(shape_, {m, n, k}); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    original_kb_ = kb;
    return Set(original_, {m, n, ka});
  }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return Set(fixed_base_, {m, n, k});
  }
  int32_t SetTraverse(MatrixTraverse traverse) { return Set(traverse_, traverse); }
  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t = -1) {
    return Set(space_, {l1, l0c, ub});
  }
  int32_t SetDequantType(DequantType type) { return Set(dequant_, type); }
  int32_t SetMadType(MatrixMadType) { return 0; }  // the kernel's SetHF32 is what rounds
  template <typename... Fields>
  void SetMatmulConfigParams(const Fields&... fields) {
    const MatrixTraverse traverse = MatmulConfigParams(fields...).traverse;
    if (traverse != MatrixTraverse::NOSET) traverse_ = traverse;
  }

  int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
  int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
  int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d);
  int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k);
  int32_t SetBatchNum(int32_t count) { return count > 0 ? Set(layouts_.BatchNum, count) : -1; }

  int64_t GetTiling(optiling::TCubeTiling& tiling);
  int64_t GetTiling(::TCubeTiling& tiling);
  int32_t GetBaseM() const { return result_.baseM; }
  int32_t GetBaseN() const { return result_.baseN; }
  int32_t GetBaseK() const { return result_.baseK; }

 protected:
  struct Operand {
    TPosition position = TPosition::GM;
    CubeFormat format = CubeFormat::ND;
    DataType type = DataType::DT_FLOAT;
  };
  struct Sizes {
    int32_t m = -1, n = -1, k = -1;
  };
  struct Space {
    int32_t l1 = -1, l0c = -1, ub = -1;
  };

  template <typename T>
  static int32_t Set(T& setting, const T& value) {
    setting = value;
    return 0;
  }

  int32_t cores_ = 1;
  bool split_k_ = false;
  Sizes shape_, fixed_single_, alignment_;
  ::TCubeTiling result_;

 private:
  void TakeShape();
  void ShareAmongCores();
  void ChooseBaseTile();

  Operand a_, b_, c_, bias_;
  bool has_bias_ = false;
  Sizes original_, fixed_base_;
  int32_t original_kb_ = -1;
  MatrixTraverse traverse_ = MatrixTraverse::NOSET;
  DequantType dequant_ = DequantType::SCALAR;
  Space space_;
  ::TCubeTiling layouts_;  // only the fields of a batch are set
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) { return Set(cores_, cores); }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return Set(fixed_single_, {m, n, k});
  }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return Set(alignment_, {m, n, k}); }
  void EnableMultiCoreSplitK(bool enabled) { split_k_ = enabled; }

  // These return -1 until GetTiling has succeeded.
  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const;
  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const;
};

}  // namespace matmul_tiling
