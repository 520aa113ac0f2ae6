// Matmul, the high-level way to the cube. ND matrices only, with no batches or quantisation.
#pragma once

#include "kernel_operator.h"
#include "sim/matmul.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };

// CANN's other settings only tune how the cube is fed, which the model does not go into.
struct MatmulConfig {
  bool intrinsicsCheck;  // rows may be longer than 65,535
};

template <typename... Tuning>
constexpr MatmulConfig GetNormalConfig(bool intrinsicsLimit = false, Tuning...) {
  return {intrinsicsLimit};
}
template <typename... Tuning>
constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, Tuning...) {
  return {intrinsicsLimit};
}
constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();

namespace AscendC {

template <TPosition POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE>
struct MatmulType {
  static_assert(FORMAT == CubeFormat::ND || FORMAT == CubeFormat::VECTOR,
                "MatmulType: only CubeFormat::ND and VECTOR are simulated");
  static_assert(LAYOUT == LayoutMode::NONE, "MatmulType: batch layouts are not simulated");
  static_assert(POSITION == TPosition::GM || sim::in_unified_buffer(POSITION),
                "MatmulType: only GM and the unified buffer are simulated");
  using T = TYPE;
  static constexpr TPosition pos = POSITION;
  static constexpr CubeFormat format = FORMAT;
  static constexpr bool isTrans = ISTRANS;
};

template <class A, class B, class C, class Bias = C, const auto& CONFIG = CFG_NORM>
class Matmul {
  using Site = sim::Site;
  using Matrix = sim::Matrix;
  using In = typename A::T;
  using Out = typename C::T;
  using BiasT = typename Bias::T;
  static constexpr bool kIntegers = std::is_same_v<In, int8_t>;

  static_assert(std::is_same_v<In, typename B::T> &&
                    sim::is_one_of<In, half, bfloat16_t, float, int8_t>,
                "Matmul takes A and B of one type: half, bfloat16_t, float or int8_t");
  static_assert(kIntegers ? std::is_same_v<Out, int32_t>
                          : sim::is_one_of<Out, float, half, bfloat16_t>,
                "Matmul gives int32_t for int8_t, and else a float type: quantisation is not "
                "simulated");

 public:
  // Kernels pass these on to their own templates.
  using SrcAT = In;
  using SrcBT = In;
  using DstT = Out;

  void Init(const TCubeTiling* tiling, TPipe* = nullptr) { multiplier_.init(*tiling); }
  void SetSubBlockIdx(uint8_t) {}

  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) {
    multiplier_.set_original_shape(m, n, ka, kb, kc);
  }
  void SetSingleShape(int m, int n, int k) { multiplier_.set_shape(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) { multiplier_.set_shape(m, n, k); }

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
  void SetBias(const Tensor<BiasT>& bias) {
    static_assert(kIntegers ? std::is_same_v<BiasT, int32_t> : sim::is_one_of<BiasT, float, half>,
                  "on Atlas A2, Matmul's bias is int32_t for int8_t, and else float or half");
    multiplier_.set_bias(Matrix::of(bias));
  }
  void DisableBias() { multiplier_.set_bias({}); }
  void ClearBias() { DisableBias(); }

  template <typename T>
  void SetWorkspace(const GlobalTensor<T>&) {
    multiplier_.set_workspace();
  }
  template <typename T>
  void SetWorkspace(const T*, int) {
    multiplier_.set_workspace();
  }

  template <bool sync = true>
  bool Iterate(bool enPartialSum = false, Site site = Site::here()) {
    return multiplier_.iterate(sync, enPartialSum, site);
  }

  template <bool sync = true, template <typename> class Tensor>
  void GetTensorC(const Tensor<Out>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  Site site = Site::here()) {
    multiplier_.get_tile(Matrix::of(c), enAtomic, enSequentialWrite, site);
  }

  template <bool sync = true, template <typename> class Tensor>
  void IterateAll(const Tensor<Out>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  bool /*waitIterateAll*/ = false, Site site = Site::here()) {
    multiplier_.iterate_all(Matrix::of(c), enAtomic, enSequentialWrite, sync, site);
  }

  void WaitIterateAll() { sim::order(PIPE_FIX, PIPE_S); }
  void WaitGetTensorC() { sim::order(PIPE_FIX, PIPE_S); }
  void End() { multiplier_.restart(); }

 private:
  sim::Multiplier multiplier_{{sim::atomic_type<In>(), sim::atomic_type<BiasT>(),
                               sim::atomic_type<Out>(), A::isTrans, B::isTrans,
                               CONFIG.intrinsicsCheck}};
};

// What a cube core uses directly, with Init and no REGIST_MATMUL_OBJ.
template <class A, class B, class C, class Bias = C, const auto& CONFIG = CFG_NORM>
using MatmulImpl = Matmul<A, B, C, Bias, CONFIG>;

}  // namespace AscendC

namespace matmul = AscendC;

namespace sim {

// A lone object may come with no tiling, and get it from Init later.
template <typename Object>
void register_matmuls(Object&) {}

template <typename Object, typename... Rest>
void register_matmuls(Object& object, const TCubeTiling* tiling, Rest&&... rest) {
  static_assert(sizeof...(rest) <= 6, "REGIST_MATMUL_OBJ takes at most four objects");
  if (tiling != nullptr) object.Init(tiling);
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
