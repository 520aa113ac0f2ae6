// Instructions, and the findings that they raise.
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "ascendc/debug.h"
#include "core.h"
#include "source_line.h"

namespace sim {
namespace {

std::string vformat(const char* pattern, va_list arguments) {
  char text[1024];
  std::vsnprintf(text, sizeof text, pattern, arguments);
  return text;
}

void raise(const Instruction& op, bool error, const char* kind, const char* hint,
           const char* pattern, va_list arguments) {
  Launch& launch = *op.core.launch;
  if (launch.has_reported(kind, op.site)) return;
  launch.report(error, kind, op.site, op.core.block(),
                std::string(op.name) + " " + vformat(pattern, arguments), hint);
}

Site resolved(Site site) {
  if (!is_code(site)) return site;
  site = source_line(site.file);
  return site.file != nullptr ? site : Site{"an unknown file", 0};
}

Core& settled_core() {
  Core& core = running_core();
  if (core.raw.pending.address != nullptr) finish_raw_store(core);
  return core;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = vformat(pattern, arguments);
  va_end(arguments);
  return text;
}

bool same_line(Site a, Site b) {
  if (a.file == b.file && a.line == b.line) return true;
  a = resolved(a);
  b = resolved(b);
  return a.line == b.line && std::strcmp(a.file, b.file) == 0;
}

std::string near(Site site, Site reader) {
  site = resolved(site);
  reader = resolved(reader);
  return std::strcmp(site.file, reader.file) == 0 ? format("line %d", site.line)
                                                  : format("%s:%d", site.file, site.line);
}

bool Launch::has_reported(const char* kind, Site site) const {
  return std::any_of(reported.begin(), reported.end(), [&](const auto& earlier) {
    return std::strcmp(earlier.first, kind) == 0 && same_line(earlier.second, site);
  });
}

void Launch::report(bool is_error, const char* kind, Site site, int block, std::string message,
                    const char* hint) {
  if (has_reported(kind, site)) return;
  reported.emplace_back(kind, site);
  site = resolved(site);
  if (site.line == 0) site = {kernel.file, kernel.line};
  sim::report({is_error, kind, std::move(message), hint, kernel.name, site.file, site.line, block,
               &record});
}

void Launch::fail(Failure failure) {
  constexpr int kVectorCodes[] = {507035, 507034, 507036};
  constexpr int kCubeCodes[] = {507015, 507014, 507016};
  if (error == 0) error = (kernel.cube ? kCubeCodes : kVectorCodes)[static_cast<int>(failure)];
}

Instruction::Instruction(const char* name, pipe_t pipe, Site site)
    : core(settled_core()), name(name), pipe(pipe), site(site), tick(core.pipes.issue(pipe)) {
  if (core.launch->profile) core.launch->profile->issue(*this);
  if (core.launch->cancelled.load(std::memory_order_relaxed)) {
    core.launch->fail(Failure::kTimeout);
    fault("hang", "look for a loop that never ends", "was still running at the op timeout");
  }
}

Bytes Instruction::read(const Local& tensor, size_t offset, size_t bytes, uint32_t align) {
  return core.memory.access(*this, kRead, tensor, offset, bytes, align);
}

Bytes Instruction::write(const Local& tensor, size_t offset, size_t bytes, uint32_t align) {
  return core.memory.access(*this, kWrite, tensor, offset, bytes, align);
}

void Instruction::load(Bytes to, const void* global, size_t bytes) {
  if (bytes == 0) return;
  if (core.launch->profile) core.launch->profile->move(*this, true, global, bytes);
  note_global_read(*this, reinterpret_cast<uintptr_t>(global));
  core.launch->memory.load(*this, to, reinterpret_cast<uintptr_t>(global), bytes);
}

void Instruction::store(void* global, Bytes from, size_t bytes) {
  if (bytes == 0) return;
  if (core.launch->profile) core.launch->profile->move(*this, false, global, bytes);
  core.launch->memory.store(*this, reinterpret_cast<uintptr_t>(global), from, bytes);
}

void Instruction::cost(double cycles, double latency) {
  core.pipes.spend(pipe, cycles, latency);
  if (core.launch->profile) core.launch->profile->spend(*this);
}

void Instruction::warn(const char* kind, const char* hint, const char* pattern, ...) const {
  va_list arguments;
  va_start(arguments, pattern);
  raise(*this, false, kind, hint, pattern, arguments);
  va_end(arguments);
}

void Instruction::error(const char* kind, const char* hint, const char* pattern, ...) const {
  va_list arguments;
  va_start(arguments, pattern);
  raise(*this, true, kind, hint, pattern, arguments);
  va_end(arguments);
}

void Instruction::fault(const char* kind, const char* hint, const char* pattern, ...) const {
  va_list arguments;
  va_start(arguments, pattern);
  raise(*this, true, kind, hint, pattern, arguments);
  va_end(arguments);
  core.launch->fail(Failure::kException);
  throw Stop{};
}

void trap(const char* reason, Site site) {
  Instruction op(reason, PIPE_S, site);
  op.core.launch->fail(Failure::kTrap);
  op.fault("trap", "", "stopped the kernel");
}

void order(pipe_t from, pipe_t to) { settled_core().pipes.order(from, to); }
Registers& registers() { return running_core().registers; }
bool saturates() {
  const Core& core = running_core();
  return core.saturating.value_or(core.launch->saturating);
}
void set_saturation(bool on) { running_core().saturating = on; }
Place& place() { return running_core().place; }

// The system counter runs at 50 MHz on A2 and A3.
int64_t cycle() {
  return static_cast<int64_t>(running_core().pipes.scalar_cycle() * 50 / chip().mhz);
}

}  // namespace sim
