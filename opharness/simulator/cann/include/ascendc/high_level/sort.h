// Sorting, from the largest down. A sorted element is a pair of 8 bytes: its score at byte 0, and
// its index at byte 4. NaN comes first, and equal scores keep their order.
#pragma once

#include "ascendc/high_level/arguments.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

struct MrgSort4Info {
  MrgSort4Info() {}
  MrgSort4Info(const uint16_t* lengths, bool suspends, uint16_t valid, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspends),
        validBit(valid),
        repeatTimes(repeats) {}

  uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList() {}
  MrgSortSrcList(SIM_OF(T) first, SIM_OF(T) second, SIM_OF(T) third, SIM_OF(T) fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct TopKInfo {
  int32_t outter = 1, inner, n;
};

}  // namespace AscendC

namespace sim::library {

// Sorts each 32 elements, or else all of them.
void sort(const Caller& caller, const Tensor& dst, const Tensor& scores, const Tensor& indices,
          int32_t repeats, bool all);
void merge(const Caller& caller, const Tensor& dst, const Local (&lists)[4],
           const AscendC::MrgSort4Info& p);
// How many elements the last merge took from one of its lists.
uint16_t merged_from(int list);
void extract(const Caller& caller, const Tensor& scores, const Tensor& indices, const Tensor& pairs,
             int32_t repeats);

struct Scored {
  Tensor scores, indices;
};
void top_k(const Caller& caller, const Scored& dst, const Scored& src, const Tensor& finished,
           int32_t k, const TopkTiling& tiling, AscendC::TopKInfo shape, bool largest, bool small);

}  // namespace sim::library

namespace AscendC {

// Both count elements of T.
template <typename T>
constexpr uint32_t GetSortLen(uint32_t count) {
  SIM_TAKES(GetSortLen, T, SIM_FLOATS);
  return count * (8 / sizeof(T));
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t position) {
  return GetSortLen<T>(position);
}

// Atlas A2 sorts scores as they lie.
template <typename T>
void Concat(LocalTensor<T>& dst, SIM_OF(T) src, SIM_OF(T), int32_t) {
  SIM_TAKES(Concat, T, SIM_FLOATS);
  dst = src;
}

template <typename T>
void Sort32(SIM_OF(T) dst, SIM_OF(T) scores, SIM_OF(uint32_t) indices, int32_t repeats, SIM_SITE) {
  SIM_TAKES(Sort32, T, SIM_FLOATS);
  sim::library::sort({"Sort32", site}, dst, scores, indices, repeats, false);
}

template <typename T, bool isFullSort>
void Sort(SIM_OF(T) dst, SIM_OF(T) scores, SIM_OF(uint32_t) indices, LocalTensor<T>& tmp,
          int32_t repeats, SIM_SITE) {
  SIM_TAKES(Sort, T, SIM_FLOATS);
  sim::library::sort({"Sort", site, &tmp}, dst, scores, indices, repeats, isFullSort);
}

template <typename T>
void MrgSort(SIM_OF(T) dst, const MrgSortSrcList<T>& src, const MrgSort4Info& p, SIM_SITE) {
  SIM_TAKES(MrgSort, T, SIM_FLOATS);
  sim::library::merge({"MrgSort", site}, dst, {src.src1, src.src2, src.src3, src.src4}, p);
}

template <typename T, bool suspends = false>
void MrgSort(SIM_OF(T) dst, const MrgSortSrcList<T>& src, const uint16_t* lengths, uint32_t* taken,
             uint16_t validBit, int32_t repeats, SIM_SITE) {
  MrgSort(dst, src, MrgSort4Info(lengths, suspends, validBit, repeats), site);
  for (int list = 0; suspends && list < 4; ++list) taken[list] = sim::library::merged_from(list);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  first = sim::library::merged_from(0);
  second = sim::library::merged_from(1);
  third = sim::library::merged_from(2);
  fourth = sim::library::merged_from(3);
}

template <typename T>
void Extract(SIM_OF(T) scores, SIM_OF(uint32_t) indices, SIM_OF(T) pairs, int32_t repeats,
             SIM_SITE) {
  SIM_TAKES(Extract, T, SIM_FLOATS);
  sim::library::extract({"Extract", site}, scores, indices, pairs, repeats);
}

// clang-format off
SIM_API(TopK,
        (typename T, bool indexed = false, bool finishes = false, bool = false,
         TopKMode mode = TopKMode::TOPK_NORMAL),
        (SIM_OF(T) dst, SIM_OF(int32_t) dstIndices, SIM_OF(T) src, SIM_OF(int32_t) indices,
         SIM_OF(bool) finished),
        (int32_t k, const TopkTiling& tiling, const TopKInfo& shape, bool largest = true),
  SIM_TAKES(TopK, T, SIM_FLOATS);
  using sim::library::Tensor;
  sim::library::top_k(caller, {dst, dstIndices}, {src, indexed ? indices : Tensor()},
                      finishes ? finished : Tensor(), k, tiling, shape, largest,
                      mode == TopKMode::TOPK_NSMALL))

}  // namespace AscendC
// clang-format on
