// c = (a @ b + bias) * scales, from int8 to half, on the cube cores alone.
#include "lib/matmul_intf.h"

template <typename T>
using Global = matmul::MatmulType<TPosition::GM, CubeFormat::ND, T>;

template <typename T>
__aicore__ GlobalTensor<T> At(GM_ADDR address, uint64_t offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address) + offset);
  return tensor;
}

KERNEL quant_matmul(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR scales, GM_ADDR c, TCubeTiling t) {
  TPipe pipe;
  matmul::Matmul<Global<int8_t>, Global<int8_t>, Global<half>, Global<int32_t>> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
  const int down = (t.M + t.baseM - 1) / t.baseM, across = (t.N + t.baseN - 1) / t.baseN;
  for (int tile = GetBlockIdx(); tile < down * across; tile += GetBlockNum()) {
    const int64_t row = tile % down * t.baseM, column = tile / down * t.baseN;
    mm.SetTensorA(At<int8_t>(a, row * t.Ka));
    mm.SetTensorB(At<int8_t>(b, column));
    mm.SetBias(At<int32_t>(bias, column));
    mm.SetQuantVector(At<uint64_t>(scales, column));
    mm.SetTail(t.M - row < t.baseM ? t.M - row : t.baseM,
               t.N - column < t.baseN ? t.N - column : t.baseN);
    mm.IterateAll(At<half>(c, row * t.N + column));
  }
  mm.End();
}
