// Sums follow the documented order, and round to the operand's type at every step.
#include <algorithm>
#include <cstring>
#include <vector>

#include "ascendc/vector/reduce.h"
#include "vector_overlap.h"

namespace sim {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

constexpr double kCycles = 7;  // for one repeat

struct Partial {
  float value = 0;
  uint32_t index = 0;
  uint8_t taint = 0;
  bool used = false;
};
using Partials = std::array<Partial, kMostLanes / 2>;

void round_all(Type type, float* values, size_t count) {
  saturate(type, values, count);
  if (type.bits != 16) return;
  half halves[kMostLanes];
  narrow(halves, values, count);
  widen(values, halves, count);
}

// Of equal values the first wins, and so does the first NaN.
void keep_extreme(ReduceType type, Partial& best, const Partial& next) {
  const bool beyond = type == ReduceType::MAX ? next.value > best.value : next.value < best.value;
  const uint8_t taint = std::max(best.taint, next.taint);
  if (!best.used || beyond || (next.value != next.value && best.value == best.value)) best = next;
  best.taint = taint;
}

// One result for each `width` lanes of a repeat.
Partials fold(ReduceType how, Type type, const Batch& batch, const Values& values, uint32_t lanes,
              uint32_t width) {
  Partials results;
  float sums[kMostLanes] = {};
  const int shift = __builtin_ctz(width);
  batch.each([&](uint32_t place, uint32_t lane) {
    Partial& result = results[lane >> shift];
    if (how != ReduceType::SUM) {
      return keep_extreme(how, result, {values.real[place], lane, values.taint[place], true});
    }
    sums[lane] = values.real[place];
    result.taint = std::max(result.taint, values.taint[place]);
    result.used = true;
  });
  if (how != ReduceType::SUM) return results;
  for (uint32_t left = lanes / 2; left >= lanes / width; left /= 2) {
    for (uint32_t i = 0; i < left; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
    round_all(type, sums, left);
  }
  for (uint32_t i = 0; i < lanes / width; ++i) results[i].value = sums[i];
  return results;
}

// Adds in order or, as a `tree`, neighbours first.
Partial total(Type type, std::vector<Partial> parts, bool tree) {
  const auto add = [&](size_t to, size_t from) {
    parts[to].value += parts[from].value;
    parts[to].taint = std::max(parts[to].taint, parts[from].taint);
    round_all(type, &parts[to].value, 1);
  };
  for (size_t gap = 1; gap < parts.size(); gap = tree ? gap * 2 : gap + 1) {
    for (size_t i = 0; i + gap < parts.size() && (tree || i == 0); i += 2 * gap) add(i, i + gap);
  }
  return parts[0];
}

size_t result_bytes(Type type, ReduceOrder order) {
  if (order == ReduceOrder::ORDER_ONLY_INDEX) return sizeof(uint32_t);
  return type.bits / 8 * (order == ReduceOrder::ORDER_ONLY_VALUE ? 1 : 2);
}

// An index is an unsigned integer in the place of a value.
void put(Bytes to, Type type, ReduceOrder order, const Partial& result) {
  const size_t size = type.bits / 8;
  const uint32_t value = size == 2 ? half(result.value).bits : bit_cast<uint32_t>(result.value);
  const bool index_first =
      order == ReduceOrder::ORDER_INDEX_VALUE || order == ReduceOrder::ORDER_ONLY_INDEX;
  const uint64_t first = index_first ? result.index : value;
  const uint64_t second = order == ReduceOrder::ORDER_ONLY_INDEX ? 0
                          : index_first                          ? value
                                                                 : result.index;
  const uint64_t both = first | second << type.bits;
  std::memcpy(to.data, &both, result_bytes(type, order));
  std::memset(to.taint, result.taint, result_bytes(type, order));
}

}  // namespace

void reduce_groups(Reduction how, Group group, const Local& dst, uint32_t dst_stride,
                   const Operand& src, Lanes lanes, Site site) {
  Instruction op(how.name, PIPE_V, site);
  if (lanes.repeats > AscendC::MAX_REPEAT_TIMES && !registers().counter_mode) {
    op.error("repeat-count", "split the call, or use counter mode",
             "is given %u repeats, and the most is 255", lanes.repeats);
  }
  Walk walk(op, lanes, src.type.bits);
  const uint32_t groups = group == Group::kPair ? walk.lanes() / 2 : group == Group::kBlock ? 8 : 1;
  const ReduceOrder order = how.type == ReduceType::SUM ? ReduceOrder::ORDER_ONLY_VALUE : how.order;
  const size_t size = result_bytes(src.type, order);
  const uint32_t align = std::min<size_t>(groups * size, kBlockBytes);
  check_overlap(op, walk, {dst.address, dst_stride * groups * size, groups * size}, src);
  Port source(op, src, walk);
  Values values;
  for (Batch batch; walk.next(batch);) {
    source.load(batch, values);
    const Partials results =
        fold(how.type, src.type, batch, values, walk.lanes(), walk.lanes() / groups);
    for (uint32_t i = 0; i < groups; ++i) {
      const size_t offset = (size_t{batch.repeat} * dst_stride * groups + i) * size;
      if (results[i].used) put(op.write(dst, offset, size, align), src.type, order, results[i]);
    }
  }
  const bool is_quick = group == Group::kPair || (group == Group::kBlock && src.type.bits == 32);
  op.cost(walk.repeats() * (is_quick ? 1 : kCycles));
}

void reduce_all(Reduction how, const Local& dst, const Operand& src, const Local& work, Lanes lanes,
                Site site) {
  Instruction op(how.name, PIPE_V, site);
  Walk walk(op, lanes, src.type.bits);
  Port source(op, src, walk);
  Values values;
  std::vector<Partial> parts;
  for (Batch batch; walk.next(batch);) {
    source.load(batch, values);
    parts.push_back(fold(how.type, src.type, batch, values, walk.lanes(), walk.lanes())[0]);
  }
  if (parts.empty()) return;

  // Each repeat's result passes through `work`, except in a counted sum.
  const bool sums = how.type == ReduceType::SUM;
  const ReduceOrder kept = sums ? ReduceOrder::ORDER_ONLY_VALUE : ReduceOrder::ORDER_VALUE_INDEX;
  const size_t size = result_bytes(src.type, kept);
  const bool has_work = work.position != AscendC::TPosition::MAX && !(sums && lanes.counted);
  for (size_t i = 0; has_work && parts.size() > 1 && i < parts.size(); ++i) {
    put(op.write(work, i * size, size), src.type, kept, parts[i]);
  }

  Partial result;
  if (sums) {
    result = total(src.type, parts, !lanes.counted);
    registers().sum = result.value;
  } else {
    const uint32_t pitch =
        src.repeat_stride == Operand::kPacked ? walk.lanes() : src.repeat_stride * walk.lanes() / 8;
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].index += i * pitch;
      keep_extreme(how.type, result, parts[i]);
    }
  }
  put(op.write(dst, 0, result_bytes(src.type, how.order), src.type.bits / 8), src.type, how.order,
      result);
  op.cost((walk.repeats() + 1) * kCycles);
  order(PIPE_V, PIPE_S);  // the scalar unit stores the result
}

}  // namespace sim
