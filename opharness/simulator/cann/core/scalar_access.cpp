// GetValue and SetValue, which accesses through raw pointers also come to.
#include <cstring>
#include <utility>

#include "ascendc/scalar.h"
#include "core.h"

namespace sim {
namespace {

uint64_t bits_at(const void* value, size_t bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, value, std::min(bytes, sizeof bits));
  return bits;
}

// C++ arithmetic cannot be followed, so an undefined scalar is known again only by its bits.
void note_read(const Instruction& op, const void* value, size_t bytes, uint8_t taint) {
  Core& core = op.core;
  if (taint == 0 || core.place.cube) return;
  if (core.launch->memory.cause(taint).from_race) {
    core.polls = true;
    return;
  }
  core.undefined_scalar = {bits_at(value, bytes), taint};
  if (taint == kNeverWritten) {
    op.warn("undefined-scalar", "new buffers hold garbage",
            "reads local memory that was never written");
  } else {
    const Cause& cause = core.launch->memory.cause(taint);
    op.warn("undefined-scalar", cause.hint, "reads an undefined value: at %s, %s",
            near(cause.site, op.site).c_str(), cause.message.c_str());
  }
}

const char* name_at(Site site, const char* api) { return is_code(site) ? kPointerAccess : api; }

}  // namespace

uint8_t taint_of_scalar(Core& core, const void* value, size_t bytes) {
  const auto [bits, taint] = std::exchange(core.undefined_scalar, {});
  return bytes <= sizeof bits && bits == bits_at(value, bytes) ? taint : 0;
}

void get_local(const Local& tensor, size_t offset, void* value, size_t bytes, Site site) {
  Instruction op(name_at(site, "GetValue"), PIPE_S, site);
  const Bytes source = op.read(tensor, offset, bytes, 1);
  std::memcpy(value, source.data, bytes);
  note_read(op, value, bytes, *std::max_element(source.taint, source.taint + bytes));
  op.cost(model::kScalarAccessCycles);
}

void set_local(const Local& tensor, size_t offset, const void* value, size_t bytes, Site site) {
  Instruction op(name_at(site, "SetValue"), PIPE_S, site);
  const Bytes target = op.write(tensor, offset, bytes, 1);
  std::memcpy(target.data, value, bytes);
  std::memset(target.taint, taint_of_scalar(op.core, value, bytes), bytes);
  op.cost(model::kScalarAccessCycles);
}

void get_global(const void* address, void* value, size_t bytes, Site site) {
  Instruction op(name_at(site, "GetValue"), PIPE_S, site);
  op.load({static_cast<uint8_t*>(value), nullptr}, address, bytes);
  op.cost(model::kScalarAccessCycles);
}

void set_global(void* address, const void* value, size_t bytes, Site site) {
  Instruction op(name_at(site, "SetValue"), PIPE_S, site);
  uint8_t taint[sizeof(uint64_t)];
  std::memset(taint, taint_of_scalar(op.core, value, bytes), sizeof taint);
  auto* data = static_cast<uint8_t*>(const_cast<void*>(value));
  op.store(address, {data, bytes <= sizeof taint ? taint : nullptr}, bytes);
  op.cost(model::kScalarAccessCycles);
}

void get_uncached(const void* address, void* value, size_t bytes, Site site) {
  Instruction op("ReadGmByPassDCache", PIPE_S, site);
  op.core.launch->memory.note_cache_refresh();
  op.load({static_cast<uint8_t*>(value), nullptr}, address, bytes);
  op.cost(model::kScalarAccessCycles);
}

void set_uncached(void* address, void* value, size_t bytes, Site site) {
  Instruction op(kUncachedWrite, PIPE_S, site);
  op.store(address, {static_cast<uint8_t*>(value), nullptr}, bytes);
  op.cost(model::kScalarAccessCycles);
}

void* expose_local(const Local& tensor, size_t offset, size_t bytes, Site site) {
  if (const size_t end = tensor.address + offset + bytes; end > tensor.end) {
    Instruction("operator()", PIPE_S, site).read(tensor, offset, bytes, 1);  // which reports it
  }
  return static_cast<uint8_t*>(expose_buffer(tensor)) + offset;
}

}  // namespace sim
