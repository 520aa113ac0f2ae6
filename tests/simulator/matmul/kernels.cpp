// Kernels for test_matmul.py. Each runs on the first vector core, or on the cube core alone.
#include "lib/matmul_intf.h"

template <typename T, TPosition position = TPosition::GM, bool transposable = false>
using Type = matmul::MatmulType<position, CubeFormat::ND, T, transposable>;

template <typename T>
__aicore__ GlobalTensor<T> At(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<T*>(address));
  return tensor;
}

enum Option { TRANSPOSE_A = 1, TRANSPOSE_B = 2, BIAS = 4, ATOMIC = 8, TAIL = 16, TWICE = 32 };

#define OPERANDS GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c, int options
#define SYSTEM GM_ADDR workspace, GM_ADDR tiling
#define START(mm)                                         \
  TPipe pipe;                                             \
  GET_TILING_DATA_WITH_STRUCT(TCubeTiling, t, tiling);    \
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t); \
  if (GetBlockIdx() > 0) return

template <typename In, typename Bias, typename Out, bool transposable = true>
__aicore__ void Whole(OPERANDS, GM_ADDR tiling) {
  using Operand = Type<In, TPosition::GM, transposable>;
  matmul::Matmul<Operand, Operand, Type<Out>, Type<Bias>> mm;
  START(mm);
  mm.SetTensorA(At<In>(a), options & TRANSPOSE_A);
  mm.SetTensorB(At<In>(b), options & TRANSPOSE_B);
  if (options & BIAS) mm.SetBias(At<Bias>(bias));
  if (options & TAIL) mm.SetTail(5, 7, 3);
  if (options & TWICE) {
    mm.Iterate();
    mm.SetTensorA(At<In>(a));
    mm.Iterate(true);
    mm.GetTensorC(At<Out>(c));
  } else {
    mm.IterateAll(At<Out>(c), options & ATOMIC ? 1 : 0);
  }
  mm.End();
}

KERNEL float16(OPERANDS, SYSTEM) { Whole<half, float, float>(a, b, bias, c, options, tiling); }

#ifndef ASCENDC_CUBE_ONLY
KERNEL float32(OPERANDS, SYSTEM) { Whole<float, float, float>(a, b, bias, c, options, tiling); }
KERNEL int8(OPERANDS, SYSTEM) { Whole<int8_t, int32_t, int32_t>(a, b, bias, c, options, tiling); }
KERNEL to_half(OPERANDS, SYSTEM) { Whole<half, half, half>(a, b, bias, c, options, tiling); }
KERNEL bfloat16(OPERANDS, SYSTEM) {
  Whole<bfloat16_t, float, float>(a, b, bias, c, options, tiling);
}
KERNEL untransposable(OPERANDS, SYSTEM) {
  Whole<half, float, float, false>(a, b, bias, c, options, tiling);
}

// Stores the first `options` floats of each tile's buffer, one buffer after another.
template <bool sync>
__aicore__ void Tiles(OPERANDS, SYSTEM) {
  matmul::Matmul<Type<half>, Type<half>, Type<float, TPosition::VECIN>, Type<float>> mm;
  START(mm);
  TQue<TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, t.baseM * t.baseN * sizeof(float));
  mm.SetTensorA(At<half>(a));
  mm.SetTensorB(At<half>(b));
  mm.SetWorkspace(At<float>(workspace));
  for (int tile = 0; mm.template Iterate<sync>(); ++tile) {
    LocalTensor<float> local = queue.AllocTensor<float>();
    mm.template GetTensorC<sync>(local, 0, true);
    queue.EnQue(local);
    local = queue.DeQue<float>();
    DataCopy(At<float>(c)[tile * options], local, options);
    queue.FreeTensor(local);
  }
}

KERNEL tiles(OPERANDS, SYSTEM) { Tiles<true>(a, b, bias, c, options, workspace, tiling); }
KERNEL tiles_ahead(OPERANDS, SYSTEM) { Tiles<false>(a, b, bias, c, options, workspace, tiling); }

// A is in the unified buffer, and only its first `options` elements are loaded.
KERNEL local_a(OPERANDS, SYSTEM) {
  matmul::Matmul<Type<half, TPosition::VECOUT>, Type<half>, Type<float>> mm;
  START(mm);
  TBuf<TPosition::VECOUT> buffer;
  pipe.InitBuffer(buffer, t.M * t.Ka * sizeof(half));
  DataCopy(buffer.Get<half>(), At<half>(a), options);
  PipeBarrier<PIPE_ALL>();
  mm.SetTensorA(buffer.Get<half>());
  mm.SetTensorB(At<half>(b));
  mm.IterateAll(At<float>(c));
}

KERNEL no_iterate(OPERANDS, SYSTEM) {
  matmul::Matmul<Type<half>, Type<half>, Type<float>> mm;
  START(mm);
  mm.GetTensorC(At<float>(c));  // too early
}
#endif
