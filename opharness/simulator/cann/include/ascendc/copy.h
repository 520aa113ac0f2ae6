// DataCopy and DataCopyPad, between global memory and the unified buffer and within the latter.
#pragma once

#include "ascendc/tensor.h"

namespace AscendC {

// Lengths and gaps count 32-byte blocks; DataCopyPad reads them as it reads DataCopyExtParams.
struct DataCopyParams {
  constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}
  constexpr DataCopyParams(uint16_t count, uint16_t len, uint16_t srcGapIn, uint16_t dstGapIn)
      : blockCount(count), blockLen(len), srcStride(srcGapIn), dstStride(dstGapIn) {}

  uint16_t blockCount;
  uint16_t blockLen;
  union {
    uint16_t srcStride;
    uint16_t srcGap;
  };
  union {
    uint16_t dstStride;
    uint16_t dstGap;
  };
};

// The length and the gap in global memory count bytes; the local gap counts 32-byte blocks.
struct DataCopyExtParams {
  constexpr DataCopyExtParams() = default;
  constexpr DataCopyExtParams(uint16_t count, uint32_t len, uint32_t srcGap, uint32_t dstGap,
                              uint32_t reserved)
      : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  uint32_t srcStride = 0;
  uint32_t dstStride = 0;
  uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  constexpr DataCopyPadExtParams() = default;
  constexpr DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0;
  uint8_t rightPadding = 0;
  T paddingValue{};
};

// Its paddingValue holds the element's bits.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

// These steer the cube's buffers, and a copy to or from the unified buffer ignores them.
enum class BlockMode : uint8_t { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR };
struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};

}  // namespace AscendC

namespace sim {

// `count` rows of `bytes` each. A gap runs from the end of one row to the start of the next, in
// bytes; in the unified buffer a row takes up whole 32-byte blocks.
struct Rows {
  uint32_t count;
  uint64_t bytes;
  uint64_t source_gap;
  uint64_t target_gap;
};

struct Padding {
  uint32_t element;  // bytes
  bool use_value;
  uint32_t left;  // elements
  uint32_t right;
  uint64_t value;
};

void copy(const Local& to, const void* from, const Rows& rows, Site site);
void copy(void* to, const Local& from, const Rows& rows, Site site);
void copy(const Local& to, const Local& from, const Rows& rows, Site site);
void copy_padded(const Local& to, const void* from, const Rows& rows, const Padding& padding,
                 Site site);
void copy_padded(void* to, const Local& from, const Rows& rows, uint32_t element, Site site);
void fill_global(void* to, uint64_t count, uint64_t value, uint32_t element, Site site);

// One row of `count` elements, rounded down to whole blocks, with a warning if that drops any.
Rows whole_blocks(uint32_t count, uint64_t element_bits, Site site);

inline Rows block_rows(const AscendC::DataCopyParams& p) {
  return {p.blockCount, p.blockLen * 32u, p.srcStride * 32u, p.dstStride * 32u};
}

template <typename T>
uint64_t bits_in(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

}  // namespace sim

namespace AscendC {

#define SIM_DATA_COPY(To, From, to, from)                                                 \
  template <typename T>                                                                   \
  void DataCopy(const To<T>& dst, const From<T>& src, uint32_t count,                     \
                sim::Site site = sim::Site::here()) {                                     \
    sim::copy(to, from, sim::whole_blocks(count, sim::bits_of<T>(), site), site);         \
  }                                                                                       \
  template <typename T>                                                                   \
  void DataCopy(const To<T>& dst, const From<T>& src, const DataCopyParams& params,       \
                const DataCopyEnhancedParams& = {}, sim::Site site = sim::Site::here()) { \
    sim::copy(to, from, sim::block_rows(params), site);                                   \
  }
SIM_DATA_COPY(LocalTensor, GlobalTensor, dst, src.GetPhyAddr())
SIM_DATA_COPY(GlobalTensor, LocalTensor, dst.GetPhyAddr(), src)
SIM_DATA_COPY(LocalTensor, LocalTensor, dst, src)
#undef SIM_DATA_COPY

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<T>& pad, sim::Site site = sim::Site::here()) {
  sim::copy_padded(
      dst, src.GetPhyAddr(), {p.blockCount, p.blockLen, p.srcStride, p.dstStride * uint64_t{32}},
      {sizeof(T), pad.isPad, pad.leftPadding, pad.rightPadding, sim::bits_in(pad.paddingValue)},
      site);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p,
                 const DataCopyPadParams& pad, sim::Site site = sim::Site::here()) {
  sim::copy_padded(
      dst, src.GetPhyAddr(), {p.blockCount, p.blockLen, p.srcStride, p.dstStride * 32u},
      {sizeof(T), pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue}, site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& p,
                 sim::Site site = sim::Site::here()) {
  sim::copy_padded(dst.GetPhyAddr(), src,
                   {p.blockCount, p.blockLen, p.srcStride * uint64_t{32}, p.dstStride}, sizeof(T),
                   site);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p,
                 sim::Site site = sim::Site::here()) {
  DataCopyPad(dst, src, DataCopyExtParams(p.blockCount, p.blockLen, p.srcStride, p.dstStride, 0),
              site);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
  sim::registers().pad_value = sim::bits_in(value);
  sim::registers().pad_value_set = true;
}

template <typename T>
void InitOutput(GlobalTensor<T> dst, uint32_t count, T value = 0,
                sim::Site site = sim::Site::here()) {
  sim::fill_global(dst.GetPhyAddr(), count, sim::bits_in(value), sizeof(T), site);
}

template <typename T>
void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t count, T value,
                      sim::Site site = sim::Site::here()) {
  sim::fill_global(dst.GetPhyAddr(), count, sim::bits_in(value), sizeof(T), site);
}

}  // namespace AscendC
