#include <algorithm>
#include <cstring>
#include <optional>

#include "ascendc/vector/select.h"
#include "core.h"
#include "vector_overlap.h"

namespace sim {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

bool holds(CMPMODE mode, double a, double b) {
  const bool outcomes[] = {(a < b), (a > b), (a == b), (a <= b), (a >= b), (a != b)};
  return outcomes[static_cast<int>(mode)];
}

void check_scratch(Instruction& op) {
  constexpr size_t kScratch = AscendC::TOTAL_VEC_LOCAL_SIZE;
  if (op.core.memory.unchecked(kScratch, kScratch + 1).taint[0] != 0) return;
  op.warn("scratch-in-use", "leave the last 8 KiB of the unified buffer free",
          "needs the unified buffer from byte %zu on, where the kernel keeps data", kScratch);
}

}  // namespace

void compare(const char* name, const Local* bits, const Operand& a, Second b, CMPMODE mode,
             Lanes lanes, Site site) {
  Instruction op(name, PIPE_V, site);
  if (!a.type.real() && mode != CMPMODE::EQ) {
    op.error("compare-mode", "cast to float first", "takes only CMPMODE::EQ for int32_t");
  }
  const uint32_t count = lanes.mask.low, spare = count % (kRepeatBytes * 8 / a.type.bits);
  if (bits != nullptr && spare != 0) {
    op.warn("compare-drops", "round the count up to a multiple of 256 bytes",
            "leaves out the last %u of %u elements, which fill no whole repeat", spare, count);
    lanes.mask.low -= spare;
  }
  Walk walk(op, lanes, a.type.bits);
  Port first(op, a, walk);
  std::optional<Port> second;
  if (b.tensor != nullptr) second.emplace(op, *b.tensor, walk);
  const auto at = [&](const Values& values, uint32_t place) -> double {
    return a.type.real() ? double{values.real[place]} : static_cast<double>(values.whole[place]);
  };
  Values left, right;
  for (Batch batch; walk.next(batch);) {
    first.load(batch, left);
    if (second) second->load(batch, right);
    // Taint is kept by the byte, so a byte that mixes padding with real elements counts as defined.
    uint8_t result[kMostLanes / 8] = {}, taint[kMostLanes / 8];
    std::memset(taint, UINT8_MAX, sizeof taint);
    batch.each([&](uint32_t place, uint32_t lane) {
      const uint8_t own = std::max<uint8_t>(left.taint[place], second ? right.taint[place] : 0);
      result[lane / 8] |= holds(mode, at(left, place), second ? at(right, place) : b.scalar)
                          << lane % 8;
      taint[lane / 8] = std::min(taint[lane / 8], own);
    });
    if (bits == nullptr) {
      std::memcpy(registers().compare_mask, result, sizeof result);
      continue;
    }
    const size_t size = walk.lanes() / 8;
    const Bytes to = op.write(*bits, batch.repeat * size, size);
    std::memcpy(to.data, result, size);
    std::memcpy(to.taint, taint, size);
  }
  op.cost(walk.repeats());
}

void get_compare_mask(const Local& dst, Site site) {
  const Bytes to = Instruction("GetCmpMask", PIPE_V, site).write(dst, 0, 16, 16);
  std::memcpy(to.data, registers().compare_mask, 16);
  std::memset(to.taint, 0, 16);
}

void set_compare_mask(const Local& src, Site site) {
  const Bytes from = Instruction("SetCmpMask", PIPE_V, site).read(src, 0, 16, 16);
  std::memcpy(registers().compare_mask, from.data, 16);
}

void select(const Operand& dst, const Local* bits, const Operand& a, Second b, SELMODE mode,
            Lanes lanes, Site site) {
  if (bits != nullptr) order(PIPE_V, PIPE_V);  // CANN waits, as it loads the compare register
  Instruction op("Select", PIPE_V, site);
  const bool same_bits = mode == SELMODE::VSEL_CMPMASK_SPR;  // for every repeat
  if (!same_bits) check_scratch(op);
  Walk walk(op, lanes, dst.type.bits);
  check_overlap(op, walk, dst, a, Sharing::kLaneForLane);
  if (b.tensor != nullptr) check_overlap(op, walk, dst, *b.tensor, Sharing::kLaneForLane);
  Port result(op, dst.raw(), walk), first(op, a.raw(), walk);
  std::optional<Port> second;
  if (b.tensor != nullptr) second.emplace(op, b.tensor->raw(), walk);
  uint8_t defined[kMostLanes / 8] = {};
  Values chosen, other;
  for (Batch batch; walk.next(batch);) {
    first.load(batch, chosen);
    if (second) second->load(batch, other);
    const Batch::Span last = batch.spans[batch.span_count - 1];
    const size_t offset = same_bits ? 0 : batch.repeat * walk.lanes() / 8;
    const Bytes choice = bits != nullptr
                             ? op.read(*bits, offset, (last.lane + last.count + 7) / 8)
                             : Bytes{reinterpret_cast<uint8_t*>(registers().compare_mask), defined};
    batch.each([&](uint32_t place, uint32_t lane) {
      if ((choice.data[lane / 8] >> lane % 8 & 1) == 0) {
        chosen.whole[place] = second ? other.whole[place] : static_cast<int64_t>(b.scalar);
        chosen.taint[place] = second ? other.taint[place] : 0;
      }
      chosen.taint[place] = std::max(chosen.taint[place], choice.taint[lane / 8]);
    });
    result.store(batch, chosen, true);
  }
  op.cost(walk.repeats());
  if (lanes.counted && b.tensor != nullptr) order(PIPE_V, PIPE_V);  // this form ends in a barrier
}

}  // namespace sim
