#include <algorithm>
#include <cstring>
#include <vector>

#include "ascendc/vector/move.h"
#include "vector_overlap.h"

namespace sim {
namespace {

constexpr double kGatherCycles = 8;  // for one repeat

// Elements set aside with their taint, so that a destination may overlap its source.
class Collected {
 public:
  explicit Collected(Type type) : size_(type.bits / 8) {}

  void add(Bytes from, size_t element) {
    data_.insert(data_.end(), from.data + element * size_, from.data + (element + 1) * size_);
    taint_.insert(taint_.end(), from.taint + element * size_, from.taint + (element + 1) * size_);
  }

  // Returns the number of elements, and starts afresh.
  size_t flush(Instruction& op, const Local& dst, size_t offset) {
    const Bytes to = op.write(dst, offset, data_.size());
    std::copy(data_.begin(), data_.end(), to.data);
    std::copy(taint_.begin(), taint_.end(), to.taint);
    const size_t count = data_.size() / size_;
    data_.clear();
    taint_.clear();
    return count;
  }

 private:
  size_t size_;
  std::vector<uint8_t> data_, taint_;
};

void copy_walk(Instruction& op, const Operand& dst, const Operand& src, Lanes lanes) {
  Walk walk(op, lanes, dst.type.bits);
  walk.merge(dst, {&src});
  check_overlap(op, walk, dst, src, Sharing::kLaneForLane);
  Port result(op, dst.raw(), walk), source(op, src.raw(), walk);
  Values values;
  for (Batch batch; walk.next(batch);) result.store(batch, values, source.load(batch, values));
  op.cost(walk.repeats());
}

}  // namespace

void sequence(const char* name, const Operand& dst, double first, double step, Lanes lanes,
              Site site) {
  Instruction op(name, PIPE_V, site);
  Walk walk(op, lanes, dst.type.bits);
  walk.merge(dst, {});
  Port result(op, dst, walk);
  Values values;
  for (Batch batch; walk.next(batch);) {
    batch.each([&](uint32_t place, uint32_t lane) {
      const double value = first + step * (batch.repeat * walk.lanes() + lane);
      values.real[place] = static_cast<float>(value);
      if (!dst.type.real()) values.whole[place] = static_cast<int64_t>(value);
    });
    result.store(batch, values, false);
  }
  op.cost(walk.repeats());
}

void copy_lanes(Operand dst, Operand src, Lanes lanes, Site site) {
  Instruction op("Copy", PIPE_V, site);
  if (!registers().counter_mode) return copy_walk(op, dst, src, lanes);
  // Unlike in other instructions, the count is of one repeat, which may be of any length.
  for (uint32_t repeat = 0; repeat < lanes.repeats; ++repeat) {
    Operand to = dst, from = src;
    for (Operand* row : {&to, &from}) {
      row->tensor.address += repeat * row->repeat_stride * kBlockBytes;
      row->repeat_stride = 8 * row->block_stride;
    }
    copy_walk(op, to, from, lanes);
  }
}

void gather(const Operand& dst, const Local& src, const Operand& offsets, uint32_t base,
            Lanes lanes, Site site) {
  Instruction op("Gather", PIPE_V, site);
  Walk walk(op, lanes, dst.type.bits);
  Port result(op, dst.raw(), walk), where(op, offsets, walk);
  const uint32_t size = dst.type.bits / 8;
  const size_t pitch =
      dst.repeat_stride == Operand::kPacked ? kRepeatBytes : dst.repeat_stride * kBlockBytes;
  Values values;
  for (Batch batch; walk.next(batch);) {
    where.load(batch, values);
    for (uint32_t i = 0; i < batch.count; ++i) {
      if (values.taint[i] != 0) continue;  // padding: the result is as undefined as its offset
      const uint32_t offset = base + values.whole[i];
      if (offset % size != 0) {
        op.error("gather-misaligned", "offsets count bytes: multiply indices by the element's size",
                 "is given offset %u, which is not a multiple of %u", offset, size);
      }
      // Real kernels gather in place, which works while each repeat keeps ahead of those before.
      const size_t past = size_t{src.address} + offset - dst.tensor.address;
      if (past < size_t{batch.repeat} * pitch && past % pitch < batch.count * size) {
        report_overlap(op, batch.repeat, src.address + offset, true);
      }
      unpack(dst.type.raw(), op.read(src, offset / size * size, size), 1, values, i);
    }
    result.store(batch, values, true);
  }
  op.cost(walk.repeats() * kGatherCycles);
}

void gather_blocks(const Operand& dst, const Local& src, const Local& offsets, uint32_t repeats,
                   Site site) {
  Instruction op("Gatherb", PIPE_V, site);
  const Bytes where = op.read(offsets, 0, repeats * 8 * sizeof(uint32_t));
  for (uint32_t i = 0; i < 8 * repeats; ++i) {
    const size_t place = i / 8 * dst.repeat_stride + i % 8 * std::max(dst.block_stride, 1u);
    const Bytes to = op.write(dst.tensor, place * kBlockBytes, kBlockBytes);
    if (const uint8_t taint = where.taint[i * sizeof(uint32_t)]) {
      std::memset(to.taint, taint, kBlockBytes);  // padding: as undefined as its offset
      continue;
    }
    Local block = src;
    block.address += where.as<uint32_t>()[i];
    const Bytes from = op.read(block, 0, kBlockBytes);
    std::memmove(to.data, from.data, kBlockBytes);
    std::memmove(to.taint, from.taint, kBlockBytes);
  }
  op.cost(repeats * kGatherCycles);
}

void fill_blocks(const Operand& dst, const Local& src, uint32_t repeats, Site site) {
  Instruction op("Brcb", PIPE_V, site);
  const Bytes from = op.read(src, 0, repeats * dst.type.bits);  // eight elements for each repeat
  Collected block(dst.type);
  for (uint32_t i = 0; i < 8 * repeats; ++i) {
    for (uint32_t bits = 0; bits < kBlockBytes * 8; bits += dst.type.bits) block.add(from, i);
    const size_t place = i / 8 * dst.repeat_stride + i % 8 * std::max(dst.block_stride, 1u);
    const size_t to = dst.tensor.address + place * kBlockBytes;
    if (to < src.address + repeats * dst.type.bits && src.address < to + kBlockBytes) {
      report_overlap(op, i / 8, std::max<size_t>(to, src.address), false);
    }
    block.flush(op, dst.tensor, place * kBlockBytes);
  }
  op.cost(repeats);
}

uint64_t compress(const Local& dst, const Operand& src, const Local* bits, uint32_t pattern,
                  uint32_t per_repeat, const AscendC::GatherMaskParams& p, Site site) {
  Instruction op("GatherMask", PIPE_V, site);
  constexpr uint8_t kPatterns[] = {0, 0x55, 0xaa, 0x11, 0x22, 0x44, 0x88, 0xff};
  if (bits == nullptr && (pattern < 1 || pattern > 7)) {
    op.error("gather-pattern", "", "is given pattern %u, and has only 1 to 7", pattern);
  }
  const uint32_t size = src.type.bits / 8, per_block = kBlockBytes / size;
  Collected kept(src.type);
  for (size_t repeat = 0; repeat < p.repeatTimes; ++repeat) {
    const uint8_t* marks =
        bits ? op.read(*bits, repeat * p.src1RepeatStride * kBlockBytes, (per_repeat + 7) / 8).data
             : nullptr;
    for (uint32_t i = 0; i < per_repeat; ++i) {
      if (((marks ? marks[i / 8] : kPatterns[pattern % 8]) >> i % 8 & 1) == 0) continue;
      const size_t block = repeat * p.src0RepeatStride + i / per_block * p.src0BlockStride;
      kept.add(op.read(src.tensor, block * kBlockBytes + i % per_block * size, size), 0);
    }
  }
  op.cost(p.repeatTimes * ((size_t{per_repeat} * size + kRepeatBytes - 1) / kRepeatBytes));
  AscendC::SetMaskNorm();
  AscendC::ResetMask();
  return kept.flush(op, dst, 0);
}

void rearrange(const char* name, const Operand& dst, const Local& src, Rearrangement how,
               Site site) {
  Instruction op(name, PIPE_V, site);
  if (how.rows == 0 || how.columns == 0) return;
  const size_t size = dst.type.bits / 8, bytes = size * how.rows * how.columns;
  const size_t last = size_t{how.rows - 1} * how.down + size_t{how.columns - 1} * how.across;
  const Bytes from = op.read(src, 0, (last + 1) * size);
  op.write(dst.tensor, 0, bytes);  // an absurd shape faults here, before anything is collected
  Collected result(dst.type);
  for (size_t row = 0; row < how.rows; ++row) {
    for (size_t i = 0; i < how.columns; ++i) result.add(from, row * how.down + i * how.across);
  }
  result.flush(op, dst.tensor, 0);
  op.cost((bytes + kRepeatBytes - 1) / kRepeatBytes);
}

}  // namespace sim
