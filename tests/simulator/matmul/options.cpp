// Kernels for test_options.py. Only the first vector core asks, unless a kernel says otherwise.
#include "lib/matmul_intf.h"

constexpr CubeFormat ND = CubeFormat::ND, NZ = CubeFormat::NZ;
template <typename T, CubeFormat format = ND, LayoutMode layout = LayoutMode::NONE,
          bool shared = false>
using Type = MatmulType<TPosition::GM, format, T, true, layout, shared>;
using Half = Type<half>;
using Float = Type<float>;

#define ARGUMENTS \
  GM_ADDR a, GM_ADDR b, GM_ADDR extra, GM_ADDR c, int n, GM_ADDR tiling, GM_ADDR __kfc_workspace__ w
#define START(...)                                         \
  Matmul<__VA_ARGS__> mm;                                  \
  using In = typename decltype(mm)::SrcAT;                 \
  const auto out = global<typename decltype(mm)::DstT>(c); \
  TPipe pipe;                                              \
  GET_TILING_DATA_WITH_STRUCT(TCubeTiling, t, tiling);     \
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);  \
  mm.SetTensorA(global<In>(a), n & 1);                     \
  mm.SetTensorB(global<In>(b), n & 2)
#define FIRST(...)    \
  START(__VA_ARGS__); \
  if (GetBlockIdx() > 0) return
#define WHOLE(name, before, ...) \
  KERNEL name(ARGUMENTS) {       \
    FIRST(__VA_ARGS__);          \
    before;                      \
    mm.IterateAll(out);          \
  }
#define SETTING(name, change)        \
  constexpr MatmulConfig name = [] { \
    MatmulConfig config = CFG_NORM;  \
    config.change;                   \
    return config;                   \
  }()

SETTING(kSplit, isEnableChannelSplit = true);
SETTING(kPartial, isPartialOutput = true);
SETTING(kNoBias, enableSetBias = false);
SETTING(kRounds, isNBatch = true);
SETTING(kOneBias, isBiasBatch = false);
#define SCALES \
  n & 4 ? mm.SetQuantScalar(global<uint64_t>(extra)(0)) : mm.SetQuantVector(global<uint64_t>(extra))
#define POLICY(name) Half, Half, Float, Float, CFG_NORM, MatmulCallBackFunc<>, Impl::Detail::name

WHOLE(from_nz, , Type<half, NZ>, Type<half, NZ>, Float)
WHOLE(from_nz_int8, , Type<int8_t, NZ>, Type<int8_t, NZ>, Type<int32_t>)
WHOLE(to_nz, , Half, Half, Type<float, NZ>)
WHOLE(to_split_nz, , Half, Half, Type<float, NZ>, Float, kSplit)
WHOLE(to_aligned, , Half, Half, Type<float, CubeFormat::ND_ALIGN>)
WHOLE(int4, , Type<int4b_t>, Type<int4b_t>, Type<int32_t>)
WHOLE(dequantise, SCALES, Type<int8_t>, Type<int8_t>, Half, Type<int32_t>)
WHOLE(quantise, SCALES, Half, Half, Type<int8_t>, Float)
WHOLE(no_scale, , Half, Half, Type<int8_t>, Float)
WHOLE(hf32, mm.SetHF32(true, n >> 2), Float, Float, Float)
WHOLE(upper, , POLICY(TrianUpperMatmulPolicy))
WHOLE(lower, , POLICY(TrianLowerMatmulPolicy))
WHOLE(bias_off, mm.SetBias(global(extra)), Half, Half, Float, Float, kNoBias)

constexpr auto kStatic = GetMatmulApiTiling<Half, Half, Float, Float>(
    GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{20, 40, 30, 16, 16, 16}));
WHOLE(fixed, , Half, Half, Float, Float, kStatic)

KERNEL partial(ARGUMENTS) {
  FIRST(Half, Half, Float, Float, kPartial);
  for (int i = 0; mm.Iterate(); ++i) mm.GetTensorC(out[i * t.baseM * t.baseN], 0, true);
}

// Both vector cores ask for a sum onto C.
KERNEL shared(ARGUMENTS) {
  using Shared = Type<half, ND, LayoutMode::NONE, true>;
  START(Shared, Shared, Float);
  mm.IterateAll(out, 1);
}

#define LAID(layout)                                                      \
  Type<half, ND, LayoutMode::layout>, Type<half, ND, LayoutMode::layout>, \
      Type<float, ND, LayoutMode::layout>, Float
#define BATCH(name, ...)                              \
  KERNEL name(ARGUMENTS) {                            \
    FIRST(__VA_ARGS__);                               \
    if (t.isBias) mm.SetBias(global(extra));          \
    mm.IterateBatch(out, n >> 8, n >> 4 & 15, false); \
  }
BATCH(normal, LAID(NORMAL))
BATCH(one_bias, LAID(NORMAL), kOneBias)
BATCH(sbngd, LAID(SBNGD))

KERNEL rounds(ARGUMENTS) {
  FIRST(LAID(BSNGD), kRounds);
  mm.SetWorkspace(out);
  mm.IterateNBatch(4, 2, 2, false);
}

// With bit 2 of `n`, nothing orders the product after the copy.
KERNEL from_l1(ARGUMENTS) {
  FIRST(MatmulType<TPosition::TSCM, NZ, half>, Half, Float);
  TSCM<TPosition::GM> queue;
  pipe.InitBuffer(queue, 1, 32 * 32 * sizeof(half));
  LocalTensor<half> left = queue.AllocTensor<half>();
  DataCopy(left, global<half>(a), 32 * 32);
  if (!(n & 4)) {
    queue.EnQue(left);
    left = queue.DeQue<half>();
  }
  mm.SetTensorA(left);
  mm.IterateAll(out);
}
