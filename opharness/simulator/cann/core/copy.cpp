// The copy engines.
#include "ascendc/copy.h"

#include <cstring>

#include "core.h"
#include "vector_overlap.h"

namespace sim {
namespace {

constexpr uint32_t kMaxRows = 4095;
constexpr uint64_t kMaxPaddedRow = 2097151;
constexpr const char* kBadCopy = "copy-parameters";

uint64_t in_blocks(uint64_t bytes) { return (bytes + 31) / 32 * 32; }

// Each kind of core skips the copies of the other's buffers. Either may fill a TSCM.
bool is_ours(const Instruction& op, const Local& local, bool reaches_l1) {
  if (in_unified_buffer(local.position)) return !op.core.place.cube;
  if (!reaches_l1 || GetPhyType(local.position) != AscendC::Hardware::L1) {
    const std::string name =
        format("this %s with %s", op.name, kBufferKinds[buffer_index(local.position)].name);
    opharness_sim_lacks(name.c_str(), op.site.file, op.site.line);
  }
  return op.core.place.cube || local.position == AscendC::TPosition::TSCM;
}

// False if there is nothing to do.
bool begin(Instruction& op, const Rows& rows, const Local& local, bool reaches_l1 = false) {
  if (!is_ours(op, local, reaches_l1) || rows.count == 0 || rows.bytes == 0) return false;
  if (rows.count > kMaxRows) {
    op.error(kBadCopy, "split the copy", "has blockCount %u, and the most is %u", rows.count,
             kMaxRows);
  }
  const double bytes = rows.count * in_blocks(rows.bytes);
  if (op.pipe == PIPE_V) {
    op.cost(bytes / model::kLocalCopyBytesPerCycle);
  } else {
    op.cost(rows.count * model::kCopyRowCycles + bytes / model::kCopyBytesPerCycle,
            op.pipe == PIPE_MTE2 ? model::kLoadLatencyCycles : model::kStoreLatencyCycles);
  }
  return true;
}

void check_padded_length(const Instruction& op, const Rows& rows, uint32_t element) {
  if (rows.bytes % element != 0 || rows.bytes > kMaxPaddedRow) {
    op.error(kBadCopy, "DataCopyPad's blockLen counts bytes",
             "has blockLen %zu; it must be whole %u-byte elements, and at most %zu", rows.bytes,
             element, kMaxPaddedRow);
  }
}

void store_rows(Instruction& op, void* to, const Local& from, const Rows& rows) {
  for (uint64_t row = 0; row < rows.count; ++row) {
    const Bytes source = op.read(from, row * (in_blocks(rows.bytes) + rows.source_gap), rows.bytes);
    op.store(static_cast<uint8_t*>(to) + row * (rows.bytes + rows.target_gap), source, rows.bytes);
  }
}

// Repeats one element over [from, until).
void fill(Bytes target, size_t from, size_t until, Bytes element, uint32_t element_bytes) {
  for (size_t at = from; at < until; ++at) {
    target.data[at] = element.data[at % element_bytes];
    target.taint[at] = element.taint[at % element_bytes];
  }
}

}  // namespace

Rows whole_blocks(uint32_t count, uint64_t element_bits, Site site) {
  const uint64_t bytes = count * element_bits / 8, kept = bytes / 32 * 32;
  if (kept != bytes && !running_core().place.cube) {
    Instruction("DataCopy", PIPE_S, site)
        .warn("copy-drops-bytes",
              "DataCopy rounds down to 32 bytes; copy the tail with DataCopyPad",
              "of %u elements (%zu bytes) copies %zu bytes and drops the last %zu", count, bytes,
              kept, bytes - kept);
  }
  return {1, kept, 0, 0};
}

void copy(const Local& to, const void* from, const Rows& rows, Site site) {
  Instruction op("DataCopy", PIPE_MTE2, site);
  if (!begin(op, rows, to, true)) return;
  for (uint64_t row = 0; row < rows.count; ++row) {
    op.load(op.write(to, row * (rows.bytes + rows.target_gap), rows.bytes),
            static_cast<const uint8_t*>(from) + row * (rows.bytes + rows.source_gap), rows.bytes);
  }
}

void copy(void* to, const Local& from, const Rows& rows, Site site) {
  Instruction op("DataCopy", PIPE_MTE3, site);
  if (begin(op, rows, from, true)) store_rows(op, to, from, rows);
}

void copy(const Local& to, const Local& from, const Rows& rows, Site site) {
  Instruction op("DataCopy", PIPE_V, site);
  if (!begin(op, rows, in_unified_buffer(to.position) ? from : to)) return;
  for (uint64_t row = 0; row < rows.count; ++row) {
    const Bytes source = op.read(from, row * (rows.bytes + rows.source_gap), rows.bytes);
    const Bytes target = op.write(to, row * (rows.bytes + rows.target_gap), rows.bytes);
    // A card copies upwards, so it would read what it has just written.
    if (source.data < target.data && target.data < source.data + rows.bytes) {
      report_overlap(op, row, target.data - op.core.memory.base(), false);
    }
    std::memmove(target.data, source.data, rows.bytes);
    std::memmove(target.taint, source.taint, rows.bytes);
  }
}

void copy_padded(const Local& to, const void* from, const Rows& rows, const Padding& padding,
                 Site site) {
  Instruction op("DataCopyPad", PIPE_MTE2, site);
  if (!begin(op, rows, to)) return;
  check_padded_length(op, rows, padding.element);
  const uint64_t left = padding.left * padding.element, right = padding.right * padding.element;
  if (left > 32 || right > 32) {
    op.error(kBadCopy, "the paddings count elements",
             "pads %zu bytes on the left and %zu on the right; the most is 32", left, right);
  }

  const Registers& registers = op.core.registers;
  uint64_t value = padding.use_value ? padding.value : registers.pad_value;
  if (padding.element == sizeof value && padding.use_value && left + right != 0 && value != 0) {
    op.error(kBadCopy, "pad with 0", "cannot pad 64-bit elements with any other value");
  }
  uint8_t taint[sizeof value];
  std::memset(taint, padding.use_value || registers.pad_value_set ? 0 : kNeverWritten,
              sizeof taint);
  const Bytes given{reinterpret_cast<uint8_t*>(&value), taint};

  const uint64_t width = in_blocks(left + rows.bytes + right);
  for (uint64_t row = 0; row < rows.count; ++row) {
    const Bytes target = op.write(to, row * (width + rows.target_gap), width);
    op.load({target.data + left, target.taint + left},
            static_cast<const uint8_t*>(from) + row * (rows.bytes + rows.source_gap), rows.bytes);
    // With no padding asked for, the hardware fills the last block with the row's first element.
    const Bytes filler = left + right == 0 ? target : given;
    const uint32_t element = std::min<uint32_t>(padding.element, sizeof value);
    fill(target, 0, left, filler, element);
    fill(target, left + rows.bytes, width, filler, element);
  }
}

void copy_padded(void* to, const Local& from, const Rows& rows, uint32_t element, Site site) {
  Instruction op("DataCopyPad", PIPE_MTE3, site);
  if (!begin(op, rows, from)) return;
  check_padded_length(op, rows, element);
  store_rows(op, to, from, rows);
}

void fill_global(void* to, uint64_t count, uint64_t value, uint32_t element, Site site) {
  Instruction op("InitOutput", PIPE_MTE3, site);
  const uint64_t bytes = count * element;
  if (!begin(op, {1, bytes, 0, 0}, {})) return;
  uint8_t chunk[4096];
  for (size_t at = 0; at < sizeof chunk; at += element) std::memcpy(chunk + at, &value, element);
  for (uint64_t at = 0; at < bytes; at += sizeof chunk) {
    op.store(static_cast<uint8_t*>(to) + at, {chunk, nullptr}, std::min(sizeof chunk, bytes - at));
  }
  op.core.pipes.order(PIPE_MTE3, PIPE_MTE3);
}

}  // namespace sim
