#include "call.h"

#include <cstring>

#include "../core.h"
#include "../vector_walk.h"
#include "ascendc/vector/mask.h"

namespace sim::library {
namespace {

constexpr const char* kParameters = "api-parameters";
constexpr const char* kOverwritten = "tmp-overwritten";

size_t bytes_in(const Tensor& tensor, size_t count) { return (count * tensor.type.bits + 7) / 8; }
Bytes skip(Bytes bytes, size_t count) { return {bytes.data + count, bytes.taint + count}; }

Local tmp_of(const Caller& caller) {
  if (caller.tmp != nullptr) return *caller.tmp;
  return current_pipe() != nullptr ? current_pipe()->Rest() : Local{};
}

}  // namespace

Real rounded(Type type, Real number) {
  if (!(std::abs(number.value) <= 65504)) saturate(type, &number.value, 1);
  if (type.kind == Kind::kFloat && type.bits == 16) {
    half narrowed;
    narrow(&narrowed, &number.value, 1);
    number.value = narrowed;
  }
  return number;
}

Real sum_of(const Reals& numbers, size_t count) { return fold(numbers, count, std::plus<>()); }

Real max_of(const Reals& numbers, size_t count) {
  Real most = -INFINITY;
  for (size_t i = 0; i < count; ++i) most = max(most, numbers[i]);
  return most;
}

Local local_at(uint64_t address) {
  const uint64_t offset = address - reinterpret_cast<uint64_t>(running_core().memory.base());
  constexpr uint32_t kEnd = LocalMemory::kBytes;
  return {static_cast<uint32_t>(std::min<uint64_t>(offset, kEnd)),
          32,
          0,
          kEnd,
          -1,
          0,
          AscendC::TPosition::VECCALC};
}

Call::Call(const Caller& caller, InPlace in_place)
    : op_(caller.name, PIPE_V, caller.site),
      in_place_(in_place),
      tmp_given_(caller.tmp != nullptr),
      tmp_(tmp_of(caller)) {}

Bytes Call::read(const Tensor& tensor, size_t offset, size_t count, uint32_t align) {
  note(tensor, offset + count, false);
  return op_.read(tensor, bytes_in(tensor, offset), bytes_in(tensor, count), align);
}

Bytes Call::write(const Tensor& tensor, size_t offset, size_t count) {
  note(tensor, offset + count, true);
  return op_.write(tensor, bytes_in(tensor, offset), bytes_in(tensor, count));
}

Reals Call::load(const Tensor& tensor, size_t offset, size_t count) {
  const Bytes bytes = read(tensor, offset, count);
  Reals numbers(count);
  Values values;
  for (size_t done = 0; done < count; done += Values::kMost) {
    const size_t batch = std::min(count - done, Values::kMost);
    unpack(tensor.type, skip(bytes, bytes_in(tensor, done)), batch, values);
    if (!tensor.type.real()) std::copy_n(values.whole, batch, values.real);
    for (size_t i = 0; i < batch; ++i) numbers[done + i] = {values.real[i], values.taint[i]};
  }
  return numbers;
}

void Call::store(const Tensor& tensor, size_t offset, const Reals& numbers) {
  const Bytes bytes = write(tensor, offset, numbers.size());
  Values values;
  for (size_t done = 0; done < numbers.size(); done += Values::kMost) {
    const size_t batch = std::min(numbers.size() - done, Values::kMost);
    bool tainted = false;
    for (size_t i = 0; i < batch; ++i) {
      values.real[i] = numbers[done + i].value;
      values.taint[i] = numbers[done + i].taint;
      tainted |= values.taint[i] != 0;
    }
    if (!tensor.type.real()) std::copy_n(values.real, batch, values.whole);
    saturate(tensor.type, values.real, batch);
    pack(tensor.type, skip(bytes, bytes_in(tensor, done)), batch, values, 0, tainted);
  }
}

void Call::spoil(const Tensor& source, size_t count, const char* why) {
  overwrite(source, 0, bytes_in(source, count), why, "copy the tensor first, if you need it again");
}

bool Call::require(bool holds, const char* rule) {
  if (!holds && !op_.core.place.cube) op_.error(kParameters, "", "needs %s", rule);
  return holds;
}

bool Call::require_rows(const Tensor& tensor, uint64_t pitch, uint64_t width) {
  const bool holds = pitch * tensor.type.bits % 256 == 0 && width > 0 && width <= pitch;
  if (!holds && !op_.core.place.cube) {
    op_.error(kParameters, "pad each row to a multiple of 32 bytes, and give both lengths",
              "is given rows of %zu elements that start %zu bytes apart", width,
              bytes_in(tensor, pitch));
  }
  return holds;
}

bool Call::require_tiling(bool filled) {
  if (!filled && !op_.core.place.cube) {
    op_.error(kParameters,
              "call the tiling function with this call's shape, and with at least the bytes that "
              "its Get*TmpSize gives",
              "is given a tiling that is empty, or was made for another call");
  }
  return filled;
}

void Call::finish(TmpSize need, uint64_t bytes, double cycles, uint32_t parts) {
  if (!op_.core.place.cube && bytes > 0) use_tmp(need, parts);
  const uint64_t passes = need.most > room() && room() > 0 ? (need.most - 1) / room() + 1 : 1;
  finish_instruction(cycles * ((bytes + kRepeatBytes - 1) / kRepeatBytes + passes));
  if (ends_with_barrier) order(PIPE_V, PIPE_V);
  AscendC::SetMaskNorm();
  AscendC::ResetMask();
}

void Call::finish_instruction(double cycles) {
  if (!op_.core.place.cube) check_overlap();
  op_.cost(cycles);
}

void Call::note(const Tensor& tensor, size_t end, bool written) {
  if (end == 0) return;
  end = tensor.address + bytes_in(tensor, end);
  for (Span& span : spans_) {
    if (span.address != tensor.address || span.written != written) continue;
    span.end = std::max(span.end, end);
    return;
  }
  spans_.push_back({tensor.address, end, written});
}

void Call::check_overlap() {
  for (const Span& out : spans_) {
    for (const Span& in : spans_) {
      if (!out.written || in.written || out.end <= in.address || in.end <= out.address) continue;
      const char* hint = "give the result a buffer of its own";
      if (out.address != in.address || in_place_ == kBreaks) {
        op_.error("operand-overlap", hint, "has a result that overlaps a source, at local byte %zu",
                  std::max(out.address, in.address));
      } else if (in_place_ == kWorks) {
        op_.warn("in-place", hint,
                 "writes over its source, which CANN does not support, though it works today");
      }
    }
  }
}

void Call::use_tmp(TmpSize need, uint32_t parts) {
  if (room() < need.least) {
    if (tmp_given_) {
      op_.error("tmp-too-small", "size it with the API's Get*TmpSize function, on the host",
                "needs a temporary buffer of at least %zu bytes, and is given %zu", need.least,
                room());
    } else {
      op_.error("tmp-too-small", "pass a temporary buffer, or leave room for one in the TPipe",
                "needs %zu bytes of the unified buffer for itself, and %zu are free", need.least,
                room());
    }
  }
  const uint64_t used = std::min(room(), std::max(need.least, need.most));
  if (used == 0) return;
  if (used == room()) parts = 1;
  const uint64_t pitch = room() / parts / kBlockBytes * kBlockBytes, each = used / parts;
  for (uint32_t part = 0; part < parts; ++part) {
    const size_t begin = tmp_.address + part * pitch;
    for (const Span& span : spans_) {
      if (span.end <= begin || begin + each <= span.address) continue;
      op_.error("operand-overlap", "give the temporary buffer memory of its own",
                "has a temporary buffer that overlaps a %s, at local byte %zu",
                span.written ? "result" : "source", std::max(begin, span.address));
    }
    overwrite(tmp_, part * pitch, each,
              tmp_given_ ? "its temporary buffer" : "the part of the unified buffer that is free",
              tmp_given_ ? "keep nothing in a temporary buffer across the call"
                         : "take every buffer from InitBuffer, or pass a temporary buffer");
  }
}

// Bytes that were undefined already keep their cause.
void Call::overwrite(const Local& tensor, size_t offset, size_t bytes, const char* what,
                     const char* hint) {
  const Bytes to = op_.write(tensor, offset, bytes);
  std::memset(to.data, kGarbage, bytes);
  if (std::memchr(to.taint, 0, bytes) == nullptr) return;
  const uint8_t taint = op_.core.launch->memory.taint_for(
      op_, {kOverwritten, hint, {}, op_.site, op_.core.block(), false},
      [what] { return std::string("overwrites ") + what; });
  std::replace(to.taint, to.taint + bytes, uint8_t{0}, taint);
}

}  // namespace sim::library
