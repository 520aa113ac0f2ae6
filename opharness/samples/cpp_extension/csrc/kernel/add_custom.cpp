// z = x + y over `length` contiguous elements, for any length and any blockDim.
#include "add_custom.h"

#include "kernel_operator.h"

using namespace AscendC;

// Two buffers a queue let one tile be copied while another is added.
constexpr int32_t BUFFER_NUM = 2;
// Cores get whole cache lines, so only the tensor's very end can be a part of a 32-byte block.
constexpr uint32_t LINE_BYTES = 512;

template <typename T>
class KernelAdd {
 public:
  __aicore__ inline KernelAdd(TPipe& pipe, GM_ADDR x, GM_ADDR y, GM_ADDR z) {
    xGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
    yGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y));
    zGm.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(z));
    pipe.InitBuffer(xQueue, BUFFER_NUM, ADD_TILE_BYTES);
    pipe.InitBuffer(yQueue, BUFFER_NUM, ADD_TILE_BYTES);
    pipe.InitBuffer(zQueue, BUFFER_NUM, ADD_TILE_BYTES);
    if constexpr (ADD_AS_FLOAT) pipe.InitBuffer(floats, 2 * TILE * sizeof(float));
  }

  __aicore__ inline void Process(uint64_t length) {
    const uint64_t begin = FirstElement(GetBlockIdx(), length);
    const uint64_t end = FirstElement(GetBlockIdx() + 1, length);
    for (uint64_t offset = begin; offset < end; offset += TILE) {
      const uint32_t count = end - offset < TILE ? end - offset : TILE;
      CopyIn(offset, count);
      Compute(count);
      CopyOut(offset, count);
    }
  }

 private:
  static constexpr uint32_t TILE = ADD_TILE_BYTES / sizeof(T);
  static constexpr uint32_t LINE = LINE_BYTES / sizeof(T);
  static constexpr uint32_t BLOCK = 32 / sizeof(T);
  // Atlas A2 has no bfloat16 Add.
  static constexpr bool ADD_AS_FLOAT = IsSameType<T, bfloat16_t>::value;

  // Shares differ by one line at most, and are empty where there are fewer lines than blocks.
  __aicore__ inline uint64_t FirstElement(uint64_t block, uint64_t length) {
    const uint64_t lines = (length + LINE - 1) / LINE;
    const uint64_t first = lines * block / GetBlockNum() * LINE;
    return first < length ? first : length;
  }

  // DataCopy rounds down to 32 bytes. DataCopyPad, given these parameters, moves every element.
  __aicore__ inline DataCopyExtParams Exactly(uint32_t count) {
    return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  }

  __aicore__ inline void CopyIn(uint64_t offset, uint32_t count) {
    LocalTensor<T> x = xQueue.AllocTensor<T>();
    LocalTensor<T> y = yQueue.AllocTensor<T>();
    const DataCopyPadExtParams<T> noPadding{false, 0, 0, 0};
    DataCopyPad(x, xGm[offset], Exactly(count), noPadding);
    DataCopyPad(y, yGm[offset], Exactly(count), noPadding);
    xQueue.EnQue(x);
    yQueue.EnQue(y);
  }

  __aicore__ inline void Compute(uint32_t count) {
    LocalTensor<T> x = xQueue.DeQue<T>();
    LocalTensor<T> y = yQueue.DeQue<T>();
    LocalTensor<T> z = zQueue.AllocTensor<T>();
    if constexpr (ADD_AS_FLOAT) {
      LocalTensor<float> xFloat = floats.Get<float>();
      LocalTensor<float> yFloat = xFloat[TILE];
      Cast(xFloat, x, RoundMode::CAST_NONE, count);
      Cast(yFloat, y, RoundMode::CAST_NONE, count);
      PipeBarrier<PIPE_V>();
      Add(xFloat, xFloat, yFloat, count);
      PipeBarrier<PIPE_V>();
      Cast(z, xFloat, RoundMode::CAST_RINT, count);
      PipeBarrier<PIPE_V>();
    } else {
      Add(z, x, y, count);
    }
    zQueue.EnQue(z);
    xQueue.FreeTensor(x);
    yQueue.FreeTensor(y);
  }

  __aicore__ inline void CopyOut(uint64_t offset, uint32_t count) {
    LocalTensor<T> z = zQueue.DeQue<T>();
    const uint32_t tail = count % BLOCK;
    const uint32_t whole = count - tail;
    if (whole > 0) DataCopy(zGm[offset], z, whole);
    if (tail > 0) DataCopyPad(zGm[offset + whole], z[whole], Exactly(tail));  // the tail copy
    zQueue.FreeTensor(z);
  }

  GlobalTensor<T> xGm, yGm, zGm;
  TQue<TPosition::VECIN, 1> xQueue, yQueue;
  TQue<TPosition::VECOUT, 1> zQueue;
  TBuf<TPosition::VECCALC> floats;
};

extern "C" __global__ __aicore__ void add_custom(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint64_t length,
                                                 uint32_t dtype) {
  TPipe pipe;
  if (dtype == ADD_FLOAT16) {
    KernelAdd<half>(pipe, x, y, z).Process(length);
  } else if (dtype == ADD_BFLOAT16) {
    KernelAdd<bfloat16_t>(pipe, x, y, z).Process(length);
  } else if (dtype == ADD_FLOAT32) {
    KernelAdd<float>(pipe, x, y, z).Process(length);
  } else {
    KernelAdd<int32_t>(pipe, x, y, z).Process(length);
  }
}
