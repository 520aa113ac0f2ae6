// GetValue, SetValue and raw pointers.
#include <cstring>
#include <utility>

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

uint8_t taint_of(Core& core, const void* value, size_t bytes) {
  const auto [bits, taint] = std::exchange(core.undefined_scalar, {});
  return bits == bits_at(value, bytes) ? taint : 0;
}

}  // namespace

void get_local(const Local& tensor, size_t offset, void* value, size_t bytes, Site site) {
  Instruction op("GetValue", PIPE_S, site);
  const Bytes source = op.read(tensor, offset, bytes, 1);
  std::memcpy(value, source.data, bytes);
  note_read(op, value, bytes, *std::max_element(source.taint, source.taint + bytes));
}

void set_local(const Local& tensor, size_t offset, const void* value, size_t bytes, Site site) {
  Instruction op("SetValue", PIPE_S, site);
  const Bytes target = op.write(tensor, offset, bytes, 1);
  std::memcpy(target.data, value, bytes);
  std::memset(target.taint, taint_of(op.core, value, bytes), bytes);
}

void get_global(const void* address, void* value, size_t bytes, Site site) {
  Instruction op("GetValue", PIPE_S, site);
  op.load({static_cast<uint8_t*>(value), nullptr}, address, bytes);
  op.cost(model::kScalarGlobalCycles);
}

void set_global(void* address, const void* value, size_t bytes, Site site) {
  Instruction op("SetValue", PIPE_S, site);
  uint8_t taint[sizeof(uint64_t)];
  std::memset(taint, taint_of(op.core, value, bytes), sizeof taint);
  auto* data = static_cast<uint8_t*>(const_cast<void*>(value));
  op.store(address, {data, bytes <= sizeof taint ? taint : nullptr}, bytes);
  op.cost(model::kScalarGlobalCycles);
}

void* expose_local(const Local& tensor, size_t offset, size_t bytes, Site site) {
  const Bytes element = Instruction("operator()", PIPE_S, site).write(tensor, offset, bytes, 1);
  std::memset(element.taint, 0, bytes);
  return element.data;
}

void* expose_buffer(const Local& tensor) {
  Core& core = running_core();
  core.pipes.drain();  // the compiler would order whatever the pointer is used for
  const size_t end = std::min(tensor.end, LocalMemory::kBytes);
  const size_t begin = std::min<size_t>(tensor.address, end);
  const Bytes buffer = core.memory.unchecked(begin, end);
  std::memset(buffer.taint, 0, end - begin);
  return buffer.data;
}

void* expose_global(void* address, size_t bytes, Site site) {
  Instruction op("operator()", PIPE_S, site);
  note_global_read(op, reinterpret_cast<uintptr_t>(address));
  op.core.launch->memory.check_bounds(op, kRead, reinterpret_cast<uintptr_t>(address), bytes);
  op.cost(model::kScalarGlobalCycles);
  return address;
}

}  // namespace sim
