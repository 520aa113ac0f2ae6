// What the zoo's kernels share. They are written to be short, not fast.
#pragma once

#include "kernel_operator.h"
#include "zoo.h"

using namespace AscendC;

__aicore__ inline uint64_t Smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
__aicore__ inline uint64_t Parts(uint64_t size, uint64_t part) { return (size + part - 1) / part; }

template <typename T>
__aicore__ inline GlobalTensor<T> At(GM_ADDR base, int64_t offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(base) + offset);
  return tensor;
}

template <typename T>
__aicore__ inline LocalTensor<T> Buffer(uint32_t count) {
  TBuf<TPosition::VECCALC> buffer;
  GetTPipePtr()->InitBuffer(buffer, count * sizeof(T));
  return buffer.Get<T>();
}

template <HardEvent event>
__aicore__ inline void Sync() {
  SetFlag<event>(EVENT_ID0);
  WaitFlag<event>(EVENT_ID0);
}

template <typename T>
__aicore__ inline void Load(const LocalTensor<T>& to, GM_ADDR base, int64_t offset,
                            uint32_t count) {
  const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  DataCopyPad(to, At<T>(base, offset), bytes, DataCopyPadExtParams<T>{false, 0, 0, 0});
}

template <typename T>
__aicore__ inline void Store(GM_ADDR base, int64_t offset, const LocalTensor<T>& from,
                             uint32_t count) {
  const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  DataCopyPad(At<T>(base, offset), from, bytes);
}
