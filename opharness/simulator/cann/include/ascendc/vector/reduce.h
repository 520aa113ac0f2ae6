// Sums, maxima and minima of pairs, blocks, repeats and whole tensors.
#pragma once

#include "ascendc/vector/mask.h"

namespace AscendC {
enum class ReduceType { SUM, MAX, MIN };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
}  // namespace AscendC

namespace sim {

enum class Group { kPair, kBlock, kRepeat };

struct Reduction {
  const char* name;
  AscendC::ReduceType type;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

// One result for each group. `dst_stride` counts the results of a whole repeat.
void reduce_groups(Reduction how, Group group, const Local& dst, uint32_t dst_stride,
                   const Operand& src, Lanes lanes, Site site);
void reduce_all(Reduction how, const Local& dst, const Operand& src, const Local& work, Lanes lanes,
                Site site);

}  // namespace sim

// The older names differ in whether the mask or the repeat count comes first.
#define SIM_MASK_FIRST sim::Mask mask, uint32_t repeats
#define SIM_REPEATS_FIRST uint32_t repeats, sim::Mask mask
#define SIM_GROUPS(name, group, type, order, ...)                                            \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__, SIM_SITE) {   \
    SIM_TAKES(name, T, SIM_FLOATS);                                                          \
    sim::reduce_groups({#name, type, order}, sim::Group::group, dst, dstRepStride,           \
                       {src, srcBlkStride, srcRepStride}, {mask, repeats, isSetMask}, site); \
  }
#define SIM_STRIDES uint16_t dstRepStride, uint16_t srcBlkStride, uint16_t srcRepStride
#define SIM_ORDER ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX
#define SIM_VALUE ReduceOrder::ORDER_ONLY_VALUE
#define SIM_OLD template <typename T, bool isSetMask = true>
#define SIM_NEW template <ReduceType type, typename T, typename = T, bool isSetMask = true>

#define SIM_EXTREME(name, type)                                                                \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,  \
            int32_t count, bool calIndex = false, SIM_SITE) {                                  \
    SIM_TAKES(name, T, SIM_FLOATS);                                                            \
    sim::reduce_all({#name, type, calIndex ? ReduceOrder::ORDER_VALUE_INDEX : SIM_VALUE}, dst, \
                    src, work, sim::Lanes::first(count), site);                                \
  }                                                                                            \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,  \
            SIM_MASK_FIRST, uint16_t srcRepStride, bool calIndex = false, SIM_SITE) {          \
    SIM_TAKES(name, T, SIM_FLOATS);                                                            \
    sim::reduce_all({#name, type, calIndex ? ReduceOrder::ORDER_VALUE_INDEX : SIM_VALUE}, dst, \
                    {src, 1, srcRepStride}, work, {mask, repeats}, site);                      \
  }

namespace AscendC {

// clang-format off
SIM_OLD SIM_GROUPS(PairReduceSum,   kPair,   ReduceType::SUM, SIM_VALUE, SIM_REPEATS_FIRST, SIM_STRIDES)
SIM_OLD SIM_GROUPS(BlockReduceSum,  kBlock,  ReduceType::SUM, SIM_VALUE, SIM_REPEATS_FIRST, SIM_STRIDES)
SIM_OLD SIM_GROUPS(BlockReduceMax,  kBlock,  ReduceType::MAX, SIM_VALUE, SIM_REPEATS_FIRST, SIM_STRIDES)
SIM_OLD SIM_GROUPS(BlockReduceMin,  kBlock,  ReduceType::MIN, SIM_VALUE, SIM_REPEATS_FIRST, SIM_STRIDES)
SIM_OLD SIM_GROUPS(WholeReduceSum,  kRepeat, ReduceType::SUM, SIM_VALUE, SIM_MASK_FIRST, SIM_STRIDES)
SIM_OLD SIM_GROUPS(WholeReduceMax,  kRepeat, ReduceType::MAX, order,     SIM_MASK_FIRST, SIM_STRIDES, SIM_ORDER)
SIM_OLD SIM_GROUPS(WholeReduceMin,  kRepeat, ReduceType::MIN, order,     SIM_MASK_FIRST, SIM_STRIDES, SIM_ORDER)
SIM_OLD SIM_GROUPS(RepeatReduceSum, kRepeat, ReduceType::SUM, SIM_VALUE, SIM_REPEATS_FIRST,
                   int32_t, uint16_t srcBlkStride, uint16_t dstRepStride, uint16_t srcRepStride)
SIM_NEW SIM_GROUPS(ReducePairElem,  kPair,   type,            SIM_VALUE, SIM_MASK_FIRST, SIM_STRIDES)
SIM_NEW SIM_GROUPS(ReduceDataBlock, kBlock,  type,            SIM_VALUE, SIM_MASK_FIRST, SIM_STRIDES)
SIM_NEW SIM_GROUPS(ReduceRepeat,    kRepeat, type,            order,     SIM_MASK_FIRST, SIM_STRIDES, SIM_ORDER)

SIM_EXTREME(ReduceMax, ReduceType::MAX)
SIM_EXTREME(ReduceMin, ReduceType::MIN)
    // clang-format on

    template <typename T, bool isSetMask = true>
    void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
                   int32_t count, SIM_SITE) {
  SIM_TAKES(ReduceSum, T, SIM_FLOATS);
  sim::reduce_all({"ReduceSum", ReduceType::SUM}, dst, src, work,
                  sim::Lanes::first(count, isSetMask), site);
}

template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
               SIM_MASK_FIRST, uint16_t srcRepStride, SIM_SITE) {
  SIM_TAKES(ReduceSum, T, SIM_FLOATS);
  sim::reduce_all({"ReduceSum", ReduceType::SUM}, dst, {src, 1, srcRepStride}, work,
                  {mask, repeats}, site);
}

template <typename T>
T GetAccVal() {
  SIM_TAKES(GetAccVal, T, SIM_FLOATS);
  return sim::registers().sum;
}

template <typename T>
T GetReduceRepeatSumSpr() {
  return GetAccVal<T>();
}

}  // namespace AscendC

#undef SIM_MASK_FIRST
#undef SIM_REPEATS_FIRST
#undef SIM_GROUPS
#undef SIM_STRIDES
#undef SIM_ORDER
#undef SIM_VALUE
#undef SIM_OLD
#undef SIM_NEW
#undef SIM_EXTREME
