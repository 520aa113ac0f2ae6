// Matmul, the high-level way to the cube.
#pragma once

#include "kernel_operator.h"
#include "sim/matmul.h"

namespace sim {

constexpr MatmulApiStaticTiling as_static_tiling(const MatmulApiStaticTiling& t) { return t; }
constexpr MatmulApiStaticTiling as_static_tiling(const MatmulConfig& config) {
  MatmulApiStaticTiling t;
  t.cfg = config;
  if (config.doBasicBlock)
    t.baseM = config.basicM, t.baseN = config.basicN, t.baseK = config.basicK;
  return t;
}

template <class Type>
constexpr MatrixKind matrix_kind() {
  using T = typename Type::T;
  return {atomic_type<std::conditional_t<bits_of<T>() == 4, int8_t, T>>(),
          bits_of<T>(),
          Type::format,
          Type::layout,
          Type::isTrans,
          Type::ibShare};
}

template <Triangle tiles, bool can_iterate>
struct MatmulPolicy {
  static constexpr Triangle kTriangle = tiles;
  static constexpr bool kCanIterate = can_iterate;
};

#ifdef ASCENDC_CUBE_ONLY
constexpr bool kCubeOnly = true;
#else
constexpr bool kCubeOnly = false;
#endif

}  // namespace sim

namespace AscendC {

template <TPosition POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct MatmulType {
  using T = TYPE;
  static constexpr TPosition pos = POSITION;
  static constexpr CubeFormat format = FORMAT;
  static constexpr bool isTrans = ISTRANS;
  static constexpr LayoutMode layout = LAYOUT;
  static constexpr bool ibShare = IBSHARE;
};

template <auto copyOut = nullptr, auto copyA = nullptr, auto copyB = nullptr>
struct MatmulCallBackFunc {
  static constexpr bool kNone = copyOut == nullptr && copyA == nullptr && copyB == nullptr;
};

// CANN's policies are templates. Kernels only ever name them.
namespace Impl::Detail {
using MatmulPolicy = sim::MatmulPolicy<sim::Triangle::kWhole, true>;
using NBuffer33MatmulPolicy = sim::MatmulPolicy<sim::Triangle::kWhole, false>;
using TrianUpperMatmulPolicy = sim::MatmulPolicy<sim::Triangle::kUpper, false>;
using TrianLowerMatmulPolicy = sim::MatmulPolicy<sim::Triangle::kLower, false>;
}  // namespace Impl::Detail

template <class A, class B, class C, class Bias = C, const auto& CONFIG = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, class Policy = Impl::Detail::MatmulPolicy>
class Matmul {
  using Site = sim::Site;
  using Matrix = sim::Matrix;
  using In = typename A::T;
  using Out = typename C::T;
  using BiasT = typename Bias::T;
  static constexpr MatmulApiStaticTiling kFixed = sim::as_static_tiling(CONFIG);
  static constexpr MatmulConfig kConfig = kFixed.cfg;
  static constexpr bool kIntegers = sim::is_one_of<In, int8_t, int4b_t>;

  template <class Type>
  static constexpr bool kReadable =
      Type::pos == TPosition::TSCM
          ? Type::format == CubeFormat::NZ && sim::bits_of<In>() == 16
          : (Type::pos == TPosition::GM || sim::in_unified_buffer(Type::pos)) &&
                (Type::format == CubeFormat::ND || Type::format == CubeFormat::NZ ||
                 Type::format == CubeFormat::VECTOR);

  static_assert(std::is_same_v<In, typename B::T> &&
                    sim::is_one_of<In, half, bfloat16_t, float, int8_t, int4b_t>,
                "Matmul takes A and B of one type: half, bfloat16_t, float, int8_t or int4b_t");
  static_assert(kIntegers ? sim::is_one_of<Out, int32_t, half, int8_t>
                          : sim::is_one_of<Out, float, half, bfloat16_t, int8_t>,
                "on Atlas A2, Matmul gives half, int8_t, and int32_t or else a float type");
  static_assert(kReadable<A> && kReadable<B>, "Matmul from this place and format is not simulated");
  static_assert((C::pos == TPosition::GM || sim::in_unified_buffer(C::pos)) &&
                    (C::format == CubeFormat::ND || C::format == CubeFormat::ND_ALIGN ||
                     C::format == CubeFormat::NZ),
                "Matmul to this place and format is not simulated");
  static_assert(Callbacks::kNone, "MatmulCallBackFunc is not simulated");
  static_assert(!kConfig.enableMixDualMaster || sim::kCubeOnly,
                "enableMixDualMaster is not simulated");

 public:
  // Kernels pass these on to their own templates.
  using SrcAT = In;
  using SrcBT = In;
  using DstT = Out;

  void Init(const TCubeTiling* tiling, TPipe* = nullptr) { multiplier_.init(tiling); }
  void SetSubBlockIdx(uint8_t) {}

  void SetOrgShape(int m, int n, int k, Site site = Site::here()) {
    SetOrgShape(m, n, k, k, 0, site);
  }
  void SetOrgShape(int m, int n, int ka, int kb, int kc = 0, Site site = Site::here()) {
    NeedInMix(kConfig.enableSetOrgShape, "SetOrgShape", "enableSetOrgShape", site);
    multiplier_.set_original_shape(m, n, ka, kb, kc);
  }
  void SetSingleShape(int m, int n, int k, Site site = Site::here()) { SetTail(m, n, k, site); }
  void SetTail(int m = -1, int n = -1, int k = -1, Site site = Site::here()) {
    NeedInMix(kConfig.enableSetTail, "SetTail", "enableSetTail", site);
    multiplier_.set_shape(m, n, k);
  }

  // Tensor is GlobalTensor or LocalTensor, here and below.
  template <template <typename> class Tensor>
  void SetTensorA(const Tensor<In>& a, bool transposed = false) {
    multiplier_.set_a(Matrix::of(a, transposed));
  }
  template <template <typename> class Tensor>
  void SetTensorB(const Tensor<In>& b, bool transposed = false) {
    multiplier_.set_b(Matrix::of(b, transposed));
  }
  template <template <typename> class Tensor>
  void SetBias(const Tensor<BiasT>& bias, Site site = Site::here()) {
    static_assert(kIntegers ? std::is_same_v<BiasT, int32_t> : sim::is_one_of<BiasT, float, half>,
                  "on Atlas A2, Matmul's bias is int32_t for integers, and else float or half");
    if (!kConfig.enableSetBias) sim::report_disabled("SetBias", "enableSetBias", site);
    multiplier_.set_bias(Matrix::of(bias));
  }
  void DisableBias() { multiplier_.set_bias({}); }
  void ClearBias() { DisableBias(); }

  void SetQuantScalar(uint64_t scale, Site site = Site::here()) {
    NeedInMix(kConfig.enableQuantVector, "SetQuantScalar", "enableQuantVector", site);
    multiplier_.set_scales(scale, {});
  }
  void SetQuantVector(const GlobalTensor<uint64_t>& scales, Site site = Site::here()) {
    NeedInMix(kConfig.enableQuantVector, "SetQuantVector", "enableQuantVector", site);
    multiplier_.set_scales(0, Matrix::of(scales));
  }
  void SetHF32(bool enableHF32 = false, int32_t transMode = 0) {
    multiplier_.set_hf32(enableHF32 && std::is_same_v<In, float>, transMode == 1);
  }

  template <typename T>
  void SetWorkspace(const GlobalTensor<T>& workspace) {
    multiplier_.set_workspace(workspace.GetPhyAddr());
  }
  template <typename T>
  void SetWorkspace(const T* workspace, int) {
    multiplier_.set_workspace(workspace);
  }

  template <bool sync = true>
  bool Iterate(bool enPartialSum = false, Site site = Site::here()) {
    static_assert(Policy::kCanIterate && kConfig.scheduleType == ScheduleType::INNER_PRODUCT &&
                      !kConfig.doSpecialMDL,
                  "Iterate with this policy or schedule is not simulated");
    NeedInMix(kConfig.iterateMode & ITERATE_MODE_NORMAL, "Iterate", "iterateMode", site);
    return multiplier_.iterate(sync, enPartialSum, site);
  }

  template <bool sync = true, template <typename> class Tensor>
  void GetTensorC(const Tensor<Out>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  Site site = Site::here()) {
    NeedInMix(kConfig.enableGetTensorC, "GetTensorC", "enableGetTensorC", site);
    multiplier_.get_tile({Matrix::of(c), enAtomic, enSequentialWrite}, site);
  }

  template <bool sync = true, template <typename> class Tensor>
  void IterateAll(const Tensor<Out>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  bool /*waitIterateAll*/ = false, Site site = Site::here()) {
    static_assert(!kConfig.isPartialOutput, "isPartialOutput needs Iterate and GetTensorC");
    NeedInMix(kConfig.iterateMode & ITERATE_MODE_ALL, "IterateAll", "iterateMode", site);
    multiplier_.iterate_all({Matrix::of(c), enAtomic, enSequentialWrite}, sync, site);
  }

#ifdef ASCENDC_CUBE_ONLY
  void SetBatchNum(int32_t batchA, int32_t batchB) { batch_a_ = batchA, batch_b_ = batchB; }

  void IterateBatch(const GlobalTensor<Out>& c, bool enPartialSum, uint8_t enAtomic,
                    bool enSequentialWrite, uint32_t matrixStrideA = 0, uint32_t matrixStrideB = 0,
                    uint32_t /*reserved*/ = 0, Site site = Site::here()) {
    Batch("IterateBatch", {Matrix::of(c), enAtomic, enSequentialWrite},
          {1, batch_a_, batch_b_, matrixStrideA, matrixStrideB, enPartialSum}, true, site);
  }
#else
  template <bool sync = true, bool waitIterateBatch = false, template <typename> class Tensor>
  void IterateBatch(const Tensor<Out>& c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                    uint32_t matrixStrideA = 0, uint32_t matrixStrideB = 0,
                    uint32_t /*reserved*/ = 0, bool enPartialSum = false, uint8_t enAtomic = 0,
                    Site site = Site::here()) {
    NeedInMix(kConfig.iterateMode & ITERATE_MODE_BATCH, "IterateBatch", "iterateMode", site);
    Batch("IterateBatch", {Matrix::of(c), enAtomic, enSequentialWrite},
          {1, batchA, batchB, matrixStrideA, matrixStrideB, enPartialSum}, sync, site);
  }

  template <bool sync = true, bool waitIterateBatch = false>
  void IterateNBatch(uint32_t batchLoop, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                     uint32_t matrixStrideA = 0, uint32_t matrixStrideB = 0,
                     uint32_t /*reserved*/ = 0, Site site = Site::here()) {
    static_assert(A::layout != LayoutMode::NORMAL,
                  "IterateNBatch does not take LayoutMode::NORMAL");
    NeedInMix(kConfig.iterateMode & ITERATE_MODE_N_BATCH, "IterateNBatch", "iterateMode", site);
    NeedInMix(kConfig.isNBatch, "IterateNBatch", "isNBatch", site);
    Batch("IterateNBatch", {multiplier_.workspace(), 0, enSequentialWrite},
          {batchLoop, batchA, batchB, matrixStrideA, matrixStrideB, false}, sync, site);
  }
#endif

  void WaitIterateAll() { sim::order(PIPE_FIX, PIPE_S); }
  void WaitIterateBatch() { WaitIterateAll(); }
  void WaitGetTensorC() { WaitIterateAll(); }
  void End() { multiplier_.restart(); }

 private:
  static void NeedInMix(bool enabled, const char* call, const char* setting, Site site) {
    if (!enabled && g_coreType == AIV) sim::report_disabled(call, setting, site);
  }

  void Batch(const char* name, const sim::Output& out, const sim::Batches& batches, bool sync,
             Site site) {
    static_assert(kConfig.doNorm && A::layout != LayoutMode::NONE && A::layout == B::layout &&
                      sim::bits_of<In>() >= 8,
                  "a batch needs the Norm config, one LayoutMode for A and B, and no int4b_t");
    multiplier_.iterate_batches(name, out, batches, sync, site);
  }

  sim::Multiplier multiplier_{{sim::matrix_kind<A>(), sim::matrix_kind<B>(), sim::matrix_kind<C>(),
                               sim::matrix_kind<Bias>(), kFixed, Policy::kTriangle}};
  int32_t batch_a_ = 1, batch_b_ = 1;
};

// What a cube core uses directly, with Init and no REGIST_MATMUL_OBJ.
template <class A, class B, class C, class Bias = C, const auto& CONFIG = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>, class Policy = Impl::Detail::MatmulPolicy>
using MatmulImpl = Matmul<A, B, C, Bias, CONFIG, Callbacks, Policy>;

}  // namespace AscendC

namespace matmul = AscendC;

namespace sim {

// A lone object may come with no tiling. It then has a static one, or gets one from Init later.
template <typename Object>
void register_matmuls(Object& object) {
  object.Init(nullptr);
}

template <typename Object, typename... Rest>
void register_matmuls(Object& object, const TCubeTiling* tiling, Rest&&... rest) {
  static_assert(sizeof...(rest) <= 6, "REGIST_MATMUL_OBJ takes at most four objects");
  object.Init(tiling);
  if constexpr (sizeof...(rest) > 0) register_matmuls(rest...);
}

}  // namespace sim

#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  ::sim::uses_matmul();                         \
  if ASCEND_IS_AIV                              \
    return;                                     \
  (void)(pipe), (void)(workspace);              \
  ::sim::register_matmuls(__VA_ARGS__)
#else
// A card's cube core serves the vector cores from in here, and returns when they have ended.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                  \
  ::sim::uses_matmul();                                          \
  if ASCEND_IS_AIC                                               \
    return;                                                      \
  (void)(pipe);                                                  \
  ::sim::check_matmul_workspace(workspace, ::sim::Site::here()); \
  ::sim::register_matmuls(__VA_ARGS__)
#endif
