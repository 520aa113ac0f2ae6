#include "vector_overlap.h"

#include <cstring>

#include "core.h"

namespace sim {
namespace {

constexpr const char* kKind = "operand-overlap";

size_t address_of(const Operand& operand, const Walk& walk, size_t repeat, size_t lane) {
  const size_t bits = operand.type.bits, per_block = kBlockBytes * 8 / bits;
  const size_t pitch = operand.repeat_stride == Operand::kPacked
                           ? walk.lanes() * bits / 8
                           : size_t{operand.repeat_stride} * kBlockBytes;
  return operand.tensor.address + repeat * pitch +
         lane / per_block * operand.block_stride * kBlockBytes + lane % per_block * bits / 8;
}

size_t end_of(const Operand& operand, const Walk& walk, size_t repeats) {
  return address_of(operand, walk, repeats - 1, walk.lanes() - 1) + (operand.type.bits + 7) / 8;
}

// Calls visit(lane, count) for stretches of lanes that lie within one block of any operand.
template <typename Visit>
void each_piece(const Batch& batch, const Walk& walk, Visit visit) {
  const uint32_t step = walk.lanes() / 8;
  for (uint32_t span = 0; span < batch.span_count; ++span) {
    const uint32_t end = batch.spans[span].lane + batch.spans[span].count;
    for (uint32_t lane = batch.spans[span].lane; lane < end;) {
      const uint32_t count = std::min(end - lane, step - lane % step);
      visit(lane, count);
      lane += count;
    }
  }
}

// Each repeat keeps to bytes of its own, which it reads and writes alike.
bool is_plainly_in_place(const Operand& dst, const Operand& src, const Walk& walk) {
  return dst.tensor.address == src.tensor.address && dst.type.bits == src.type.bits &&
         dst.block_stride == src.block_stride && dst.repeat_stride == src.repeat_stride &&
         (walk.repeats() == 1 || address_of(dst, walk, 1, 0) >= end_of(dst, walk, 1));
}

}  // namespace

void report_overlap(const Instruction& op, uint32_t repeat, size_t address, bool earlier) {
  const char* hint =
      "give the result a buffer of its own, or the same address and strides as its source";
  if (earlier) {
    op.error(kKind, hint, "reads local byte %zu in repeat %u, after an earlier repeat wrote it",
             address, repeat);
  } else {
    op.error(kKind, hint, "has a destination that partly overlaps its source, at local byte %zu",
             address);
  }
}

void check_overlap(const Instruction& op, Walk walk, const Operand& dst, const Operand& src,
                   Sharing sharing) {
  if (walk.repeats() == 0 || op.core.place.cube) return;
  if (walk.merged() != 0) return;  // which says that they are apart, or exactly in place
  const size_t first = std::max(dst.tensor.address, src.tensor.address);
  const size_t last = std::min({end_of(dst, walk, walk.repeats()),
                                end_of(src, walk, walk.repeats()), size_t{LocalMemory::kBytes}});
  if (first >= last || is_plainly_in_place(dst, src, walk)) return;

  std::vector<uint8_t> written(last - first);
  bool found = false;
  for (Batch batch; !found && walk.next(batch);) {
    // The marks under a piece of an operand, within the range that the two share.
    const auto marks = [&](const Operand& operand, uint32_t lane, uint32_t count) {
      const size_t begin = address_of(operand, walk, batch.repeat, lane);
      const size_t end = begin + (count * operand.type.bits + 7) / 8;
      return std::pair(written.begin() + (std::clamp(begin, first, last) - first),
                       written.begin() + (std::clamp(end, first, last) - first));
    };
    const auto look = [&](uint32_t lane, uint32_t count, bool earlier) {
      const auto [begin, end] = marks(src, lane, count);
      const auto hit = std::find(begin, end, 1);
      if (hit == end || std::exchange(found, true)) return;
      report_overlap(op, batch.repeat, first + (hit - written.begin()), earlier);
    };
    if (sharing != Sharing::kAccumulating) {
      each_piece(batch, walk, [&](uint32_t lane, uint32_t count) { look(lane, count, true); });
    }
    each_piece(batch, walk, [&](uint32_t lane, uint32_t count) {
      const auto [begin, end] = marks(dst, lane, count);
      std::fill(begin, end, 1);
    });
    if (sharing == Sharing::kWithinRepeat) continue;
    each_piece(batch, walk, [&](uint32_t lane, uint32_t count) {
      const size_t at = address_of(src, walk, batch.repeat, lane);
      const bool is_own = at == address_of(dst, walk, batch.repeat, lane);
      const bool is_past = sharing == Sharing::kAccumulating && batch.repeat > 0;
      if (sharing == Sharing::kNothing || !(is_own || is_past)) look(lane, count, false);
    });
  }
}

void check_overlap(const Instruction& op, Walk walk, Results dst, const Operand& src) {
  if (walk.repeats() < 2 || op.core.place.cube ||
      dst.address >= end_of(src, walk, walk.repeats())) {
    return;
  }
  for (Batch batch; walk.next(batch);) {
    const size_t written = dst.address + (batch.repeat - size_t{1}) * dst.pitch + dst.bytes;
    if (batch.repeat == 0 || address_of(src, walk, batch.repeat, 0) >= written) continue;
    each_piece(batch, walk, [&](uint32_t lane, uint32_t count) {
      const size_t begin = address_of(src, walk, batch.repeat, lane);
      if (begin >= written) return;
      // The first result that ends after this piece begins.
      const size_t first_end = dst.address + dst.bytes;
      const size_t index = begin < first_end ? 0 : (begin - first_end) / dst.pitch + 1;
      const size_t result = dst.address + index * dst.pitch;
      if (result < begin + count * src.type.bits / 8) {
        report_overlap(op, batch.repeat, std::max(begin, result), true);
      }
    });
  }
}

}  // namespace sim
