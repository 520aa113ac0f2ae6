// Moves rows of any width between global memory and the unified buffer, where they are floats.
#pragma once

#include <type_traits>

#include "kernel_operator.h"

template <typename T>
class Rows {
 public:
  __aicore__ inline Rows(AscendC::TPipe& pipe, int32_t width) : pipe_(pipe), width_(width) {
    pipe.InitBuffer(in_, 1, width * sizeof(T));
    pipe.InitBuffer(out_, 1, width * sizeof(T));
  }

  __aicore__ inline AscendC::LocalTensor<float> NewRow() {
    AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
    pipe_.InitBuffer(buffer, width_ * sizeof(float));
    return buffer.Get<float>();
  }

  __aicore__ inline void Load(const AscendC::LocalTensor<float>& to, GM_ADDR from, int64_t row) {
    AscendC::LocalTensor<T> raw = in_.template AllocTensor<T>();
    AscendC::DataCopyPad(raw, At(from, row), Exactly(), AscendC::DataCopyPadExtParams<T>{});
    in_.EnQue(raw);
    raw = in_.template DeQue<T>();
    Convert(to, raw, AscendC::RoundMode::CAST_NONE);
    in_.FreeTensor(raw);
  }

  __aicore__ inline void Store(GM_ADDR to, int64_t row, const AscendC::LocalTensor<float>& from) {
    AscendC::LocalTensor<T> raw = out_.template AllocTensor<T>();
    Convert(raw, from, AscendC::RoundMode::CAST_RINT);
    out_.EnQue(raw);
    raw = out_.template DeQue<T>();
    AscendC::DataCopyPad(At(to, row), raw, Exactly());
    out_.FreeTensor(raw);
  }

 private:
  __aicore__ inline AscendC::GlobalTensor<T> At(GM_ADDR start, int64_t row) const {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(start) + row * width_);
    return tensor;
  }

  __aicore__ inline AscendC::DataCopyExtParams Exactly() const {
    return {1, static_cast<uint32_t>(width_ * sizeof(T)), 0, 0, 0};
  }

  template <typename To, typename From>
  __aicore__ inline void Convert(const AscendC::LocalTensor<To>& to,
                                 const AscendC::LocalTensor<From>& from, AscendC::RoundMode mode) {
    AscendC::PipeBarrier<PIPE_V>();
    if constexpr (std::is_same_v<To, From>) {
      AscendC::Muls(to, from, 1.0f, width_);
    } else {
      AscendC::Cast(to, from, mode, width_);
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  AscendC::TPipe& pipe_;
  const int32_t width_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_;
};
