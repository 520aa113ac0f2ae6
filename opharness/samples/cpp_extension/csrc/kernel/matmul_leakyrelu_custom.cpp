// z = LeakyRelu(x @ y + bias), for half x [M, K] and y [K, N], and float bias [N] and z [M, N].
//
// Each vector core has its cube core write one part of the product straight into z, and then
// activates that part in place. On Atlas A2 a product reaches UB by way of global memory in any
// case, so this moves no more than a VECIN result would, and it leaves no unaligned rows in UB.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

constexpr float NEGATIVE_SLOPE = 0.001f;
constexpr int32_t BUFFER_NUM = 2;
constexpr uint32_t PIECE = 8192;  // floats activated at a time
constexpr uint32_t BLOCK = 32 / sizeof(float);

// `true` turns on intrinsicsCheck, without which rows may not be longer than 65,535.
constexpr MatmulConfig LONG_ROWS = GetNormalConfig(true);
using HalfMatrix = matmul::MatmulType<TPosition::GM, CubeFormat::ND, half>;
using FloatMatrix = matmul::MatmulType<TPosition::GM, CubeFormat::ND, float>;
using HalfMatmul = matmul::Matmul<HalfMatrix, HalfMatrix, FloatMatrix, FloatMatrix, LONG_ROWS>;

__aicore__ inline uint32_t Smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }
__aicore__ inline uint32_t PartsOf(uint32_t size, uint32_t part) {
  return (size + part - 1) / part;
}

// Applies LeakyRelu in place to rectangles of a matrix in global memory.
class Activation {
 public:
  __aicore__ inline Activation(TPipe& pipe, uint32_t rowLength) : rowLength(rowLength) {
    pipe.InitBuffer(inQueue, BUFFER_NUM, PIECE * sizeof(float));
    pipe.InitBuffer(outQueue, BUFFER_NUM, PIECE * sizeof(float));
  }

  __aicore__ inline void Apply(const GlobalTensor<float>& corner, uint32_t rows, uint32_t columns) {
    for (uint32_t column = 0; column < columns; column += PIECE) {
      const uint32_t width = Smaller(PIECE, columns - column);
      const uint32_t height = PIECE / Pitch(width);
      for (uint32_t row = 0; row < rows; row += height) {
        const uint64_t offset = static_cast<uint64_t>(row) * rowLength + column;
        ApplyToPiece(corner[offset], Smaller(height, rows - row), width);
      }
    }
  }

 private:
  // DataCopyPad starts each row in UB on a 32-byte boundary.
  __aicore__ inline uint32_t Pitch(uint32_t width) { return PartsOf(width, BLOCK) * BLOCK; }

  __aicore__ inline void ApplyToPiece(const GlobalTensor<float>& corner, uint16_t rows,
                                      uint32_t width) {
    const uint32_t rowBytes = width * sizeof(float);
    const uint32_t gapBytes = (rowLength - width) * sizeof(float);

    LocalTensor<float> in = inQueue.AllocTensor<float>();
    DataCopyPad(in, corner, DataCopyExtParams{rows, rowBytes, gapBytes, 0, 0},
                DataCopyPadExtParams<float>{false, 0, 0, 0});
    inQueue.EnQue(in);

    in = inQueue.DeQue<float>();
    LocalTensor<float> out = outQueue.AllocTensor<float>();
    LeakyRelu(out, in, NEGATIVE_SLOPE, static_cast<int32_t>(rows * Pitch(width)));
    outQueue.EnQue(out);
    inQueue.FreeTensor(in);

    out = outQueue.DeQue<float>();
    DataCopyPad(corner, out, DataCopyExtParams{rows, rowBytes, 0, gapBytes, 0});
    outQueue.FreeTensor(out);
  }

  uint32_t rowLength;
  TQue<TPosition::VECIN, 1> inQueue;
  TQue<TPosition::VECOUT, 1> outQueue;
};

__aicore__ inline void ReadTiling(TCubeTiling& tiling, GM_ADDR source) {
  auto* words = reinterpret_cast<int32_t*>(&tiling);
  for (uint32_t i = 0; i < sizeof(TCubeTiling) / sizeof(int32_t); ++i) {
    words[i] = reinterpret_cast<__gm__ int32_t*>(source)[i];
  }
}

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR base, uint64_t offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(base) + offset);
  return tensor;
}

// Built with HAVE_WORKSPACE and HAVE_TILING, which give the last two arguments their meaning.
extern "C" __global__ __aicore__ void matmul_leakyrelu_custom(GM_ADDR x, GM_ADDR y, GM_ADDR bias,
                                                              GM_ADDR z, GM_ADDR workspace,
                                                              GM_ADDR tilingGm) {
  (void)workspace;  // Matmul uses only the system's share, which lies before this address
  TCubeTiling tiling;
  ReadTiling(tiling, tilingGm);

  // The cube core serves its two vector cores inside this macro, and never gets past it. Every
  // vector core must come here, even one with no work, and before any InitBuffer.
  TPipe pipe;
  HalfMatmul product;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &tiling);
  Activation activation(pipe, tiling.N);

  const uint32_t rowParts = PartsOf(tiling.M, tiling.singleCoreM);
  const uint32_t parts = rowParts * PartsOf(tiling.N, tiling.singleCoreN);
  const uint32_t vectorCores = GetBlockNum() * GetTaskRation();
  for (uint32_t part = GetBlockIdx(); part < parts; part += vectorCores) {
    const uint64_t row = part % rowParts * tiling.singleCoreM;
    const uint64_t column = part / rowParts * tiling.singleCoreN;
    const uint32_t rows = Smaller(tiling.singleCoreM, tiling.M - row);
    const uint32_t columns = Smaller(tiling.singleCoreN, tiling.N - column);
    const GlobalTensor<float> corner = TensorAt<float>(z, row * tiling.N + column);

    product.SetTensorA(TensorAt<half>(x, row * tiling.Ka));
    product.SetTensorB(TensorAt<half>(y, column));
    product.SetBias(TensorAt<float>(bias, column));
    product.SetTail(rows, columns, tiling.singleCoreK);
    product.IterateAll(corner);
    product.End();
    activation.Apply(corner, rows, columns);
  }
}
