// APIs that move elements without computing on them: broadcasts, padding and transposes.
#pragma once

#include "ascendc/copy.h"
#include "ascendc/high_level/arguments.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_NZ2ND_0213,
  TRANSPOSE_NZ2NZ_0213,
  TRANSPOSE_ND2ND_ONLY = 7,
  TRANSPOSE_ND2ND_B16 = 10,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
  uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

  constexpr TransposeParamsExt() = default;
  constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false, srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;

  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep,
                                 uint16_t srcRep)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats),
        dstRepStride(dstRep),
        srcRepStride(srcRep) {}
};

struct PadParams {
  uint16_t leftPad, rightPad;
  int32_t padValue;

  constexpr PadParams(uint16_t left = 0, uint16_t right = 0, int32_t value = 0)
      : leftPad(left), rightPad(right), padValue(value) {}
};

struct UnPadParams {
  uint16_t leftPad, rightPad;

  constexpr UnPadParams(uint16_t left = 0, uint16_t right = 0) : leftPad(left), rightPad(right) {}
};

}  // namespace AscendC

namespace sim::library {

void broadcast(const Caller& caller, const Tensor& dst, const Tensor& src, const uint32_t* to,
               const uint32_t* from, int dims, int axis);
void pad(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::PadParams p,
         const PadTiling& tiling);
void unpad(const Caller& caller, const Tensor& dst, const Tensor& src, AscendC::UnPadParams p,
           const UnPadTiling& tiling);
void transpose(const Caller& caller, const Tensor& dst, const Tensor& src,
               const AscendC::TransposeParamsExt& p);
void transpose(const Caller& caller, const Tensor& dst, const Tensor& src,
               AscendC::TransposeType type, const ConfusionTransposeTiling& tiling);

// The sixteen blocks of one side of a TransDataTo5HD.
struct Blocks {
  template <typename T>
  Blocks(const AscendC::LocalTensor<T> (&tensors)[16]) {
    for (int i = 0; i < 16; ++i) at[i] = tensors[i];
  }
  Blocks(const uint64_t* addresses);
  Blocks(const Local& addresses, Site site);

  Local at[16];
};
void transpose_blocks(const Blocks& dst, const Blocks& src, uint32_t size,
                      const AscendC::TransDataTo5HDParams& p, Site site);

}  // namespace sim::library

// clang-format off
#define SIM_MOVABLE int8_t, uint8_t, half, float, int16_t, uint16_t, int32_t, uint32_t
#define SIM_PADDABLE half, float, int16_t, uint16_t, int32_t, uint32_t

#define SIM_BROADCAST(name)                                                                     \
  template <typename T, int32_t dim, int32_t axis, bool = false>                                \
  void name(SIM_OF(T) dst, SIM_OF(T) src, const uint32_t* to, const uint32_t* from,             \
            const sim::Local* tmp = nullptr, SIM_SITE) {                                        \
    SIM_TAKES(name, T, SIM_MOVABLE, bfloat16_t);                                                \
    static_assert(axis < dim && dim <= 2, #name " takes one or two dimensions");                \
    sim::library::broadcast({#name, site, tmp}, dst, src, to, from, dim, axis);                 \
  }                                                                                             \
  template <typename T, int32_t dim, int32_t axis, bool = false>                                \
  void name(SIM_OF(T) dst, SIM_OF(T) src, const uint32_t* to, const uint32_t* from,             \
            LocalTensor<uint8_t>& tmp, SIM_SITE) {                                              \
    name<T, dim, axis>(dst, src, to, from, &tmp, site);                                         \
  }

#define SIM_TRANSPOSE(name)                                                                     \
  SIM_API(name, (typename T), (SIM_OF(T) dst, SIM_OF(T) src),                                   \
          (TransposeType type, ConfusionTransposeTiling& tiling),                               \
    SIM_TAKES(name, T, SIM_PADDABLE);                                                           \
    sim::library::transpose(caller, dst, src, type, tiling))

namespace AscendC {

SIM_BROADCAST(Broadcast)
SIM_BROADCAST(BroadCast)
SIM_TRANSPOSE(Transpose)
SIM_TRANSPOSE(ConfusionTranspose)

SIM_GIVEN_TMP(Transpose, (typename T), (SIM_OF(T) dst, SIM_OF(T) src), (const TransposeParamsExt& p),
  SIM_TAKES(Transpose, T, SIM_MOVABLE);
  sim::library::transpose(caller, dst, src, p))

SIM_API(Pad, (typename T), (SIM_OF(T) dst, SIM_OF(T) src, PadParams& p), (PadTiling& tiling),
  SIM_TAKES(Pad, T, SIM_PADDABLE);
  sim::library::pad(caller, dst, src, p, tiling))

SIM_API(UnPad, (typename T), (SIM_OF(T) dst, SIM_OF(T) src, UnPadParams& p), (UnPadTiling& tiling),
  SIM_TAKES(UnPad, T, SIM_PADDABLE);
  sim::library::unpad(caller, dst, src, p, tiling))
// clang-format on

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& p, SIM_SITE) {
  SIM_TAKES(TransDataTo5HD, T, SIM_MOVABLE);
  sim::library::transpose_blocks(dst, src, sizeof(T), p, site);
}

template <typename T>
void TransDataTo5HD(uint64_t* dst, uint64_t* src, const TransDataTo5HDParams& p, SIM_SITE) {
  SIM_TAKES(TransDataTo5HD, T, SIM_MOVABLE);
  sim::library::transpose_blocks(dst, src, sizeof(T), p, site);
}

template <typename T>
void TransDataTo5HD(SIM_OF(uint64_t) dst, SIM_OF(uint64_t) src, const TransDataTo5HDParams& p,
                    SIM_SITE) {
  SIM_TAKES(TransDataTo5HD, T, SIM_MOVABLE);
  sim::library::transpose_blocks({dst, site}, {src, site}, sizeof(T), p, site);
}

template <typename T>
void Fill(GlobalTensor<T>& dst, uint64_t count, T value, SIM_SITE) {
  SIM_TAKES(Fill, T, SIM_PADDABLE);
  InitGlobalMemory(dst, count, value, site);
}

}  // namespace AscendC

#undef SIM_MOVABLE
#undef SIM_PADDABLE
#undef SIM_BROADCAST
#undef SIM_TRANSPOSE
