#include "vector_walk.h"

#include <algorithm>
#include <cfloat>
#include <cstring>

#include "ascendc/vector/mask.h"

namespace sim {
namespace {

uint64_t low_bits(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

size_t bytes_of(Type type, uint64_t count) { return (count * type.bits + 7) / 8; }

uint32_t lanes_of(uint32_t bits) { return std::min(kMostLanes, kRepeatBytes * 8 / bits); }

bool is_too_wide(uint64_t length, uint32_t bits) {
  return length > lanes_of(bits) && bits >= 16 && !registers().counter_mode;
}

void report_mask(const Instruction& op, uint64_t length, uint32_t bits) {
  op.error("mask-range",
           "a repeat is 256 bytes of the widest operand: use more repeats, or a count",
           "is given a mask of %zd, and a repeat holds %u elements of %u bits", length,
           lanes_of(bits), bits);
}

bool any(const uint8_t* bytes, size_t count) {
  return count != 0 && (bytes[0] != 0 || std::memcmp(bytes, bytes + 1, count - 1) != 0);
}

// Calls visit(elements) with the bytes as the integer type that `type` names.
template <typename Visit>
void as_integers(Type type, Bytes bytes, Visit visit) {
  const bool is_signed = type.kind == Kind::kSigned;
  switch (type.bits) {
    case 8:
      return is_signed ? visit(bytes.as<int8_t>()) : visit(bytes.as<uint8_t>());
    case 16:
      return is_signed ? visit(bytes.as<int16_t>()) : visit(bytes.as<uint16_t>());
    case 32:
      return is_signed ? visit(bytes.as<int32_t>()) : visit(bytes.as<uint32_t>());
    default:
      return visit(bytes.as<int64_t>());
  }
}

}  // namespace

void set_mask(Registers& state, uint64_t length, bool as_count) {
  state.mask[0] = as_count ? length : low_bits(length);
  state.mask[1] = as_count || length <= 64 ? 0 : low_bits(length - 64);
}

void check_mask(const char* name, uint64_t length, uint32_t bits, Site site) {
  if (is_too_wide(length, bits)) report_mask(Instruction(name, PIPE_S, site), length, bits);
}

Walk::Walk(const Instruction& op, Lanes lanes, uint32_t bits) : Walk(lanes, bits) {
  const bool is_length = lanes.set && !lanes.counted && lanes.mask.bits == nullptr;
  if (is_length && is_too_wide(lanes.mask.low, bits)) report_mask(op, lanes.mask.low, bits);
}

Walk::Walk(Lanes lanes, uint32_t bits) : lanes_(lanes_of(bits)), repeats_(lanes.repeats) {
  Registers spare;
  Registers& state = lanes.aside ? spare : registers();
  const bool counting = state.counter_mode || (lanes.counted && lanes.set);
  if (lanes.set && lanes.mask.bits != nullptr) {
    // Kernels pass an array of one word where one is enough.
    state.mask[0] = lanes.mask.bits[0];
    state.mask[1] = lanes_ > 64 && !counting ? lanes.mask.bits[1] : 0;
  } else if (lanes.set) {
    set_mask(state, lanes.mask.low, counting);
  }

  if (counting) {
    const uint64_t count = static_cast<uint32_t>(state.mask[0]);
    repeats_ = (count + lanes_ - 1) / lanes_;
    last_count_ = (count + lanes_ - 1) % lanes_ + 1;
    masked_.spans[masked_.span_count++] = {0, lanes_};
    masked_.count = lanes_;
  } else {
    for (uint32_t lane = 0, end = ~0u; lane < lanes_; ++lane) {
      if ((state.mask[lane / 64] >> lane % 64 & 1) == 0) continue;
      if (lane != end) masked_.spans[masked_.span_count++] = {lane, 0};
      ++masked_.spans[masked_.span_count - 1].count;
      ++masked_.count;
      end = lane + 1;
    }
    last_count_ = masked_.count;
    if (masked_.count == 0) repeats_ = 0;
  }

  if (lanes.counted && lanes.set) {
    state.mask[0] = state.mask[1] = ~uint64_t{0};
    state.counter_mode = false;
  }
}

bool Walk::packed(const Operand& operand) const {
  return operand.block_stride == 1 &&
         (operand.repeat_stride == Operand::kPacked ||
          operand.repeat_stride * kBlockBytes == bytes_of(operand.type, lanes_));
}

void Walk::merge(const Operand& dst, std::initializer_list<const Operand*> sources) {
  if (repeats_ == 0 || masked_.count != lanes_ || !packed(dst)) return;
  const uint64_t count = uint64_t{repeats_ - 1} * lanes_ + last_count_;
  for (const Operand* source : sources) {
    if (source == nullptr) continue;
    const size_t from = source->tensor.address, to = dst.tensor.address;
    const bool in_place = from == to && source->type.bits == dst.type.bits;
    const bool apart =
        from + bytes_of(source->type, count) <= to || to + bytes_of(dst.type, count) <= from;
    if (!packed(*source) || !(in_place || apart)) return;
  }
  merged_ = count;
}

bool Walk::next(Batch& batch) {
  if (repeat_ >= repeats_) return false;
  const uint32_t step =
      merged_ ? std::min<uint32_t>(Values::kMost / lanes_, repeats_ - repeat_) : 1;
  batch.repeat = repeat_;
  repeat_ += step;
  batch.count = (step - 1) * lanes_ + (repeat_ == repeats_ ? last_count_ : masked_.count);
  batch.span_count = masked_.span_count;
  std::copy_n(masked_.spans.begin(), masked_.span_count, batch.spans.begin());
  if (batch.span_count == 1) batch.spans[0].count = batch.count;
  return true;
}

// Calls visit(bytes, count, place in the batch) for each run of elements that lie end to end.
template <typename Visit>
void Port::each_run(const Batch& batch, bool writing, Visit visit) {
  const Type type = operand_.type;
  const auto access = [&](size_t offset, uint64_t count) {
    return writing ? op_.write(operand_.tensor, offset, bytes_of(type, count))
                   : op_.read(operand_.tensor, offset, bytes_of(type, count));
  };
  const size_t start = batch.repeat * (operand_.repeat_stride == Operand::kPacked
                                           ? bytes_of(type, walk_.lanes())
                                           : size_t{operand_.repeat_stride} * kBlockBytes);
  if (walk_.merged() != 0) {
    Bytes& whole = whole_[writing];
    if (whole.data == nullptr) whole = access(0, walk_.merged());
    return visit(Bytes{whole.data + start, whole.taint + start}, batch.count, 0);
  }
  const uint32_t per_block = kBlockBytes * 8 / type.bits;
  for (uint32_t span = 0, place = 0; span < batch.span_count; ++span) {
    const uint32_t end = batch.spans[span].lane + batch.spans[span].count;
    for (uint32_t lane = batch.spans[span].lane; lane < end;) {
      const uint32_t within = lane % per_block;
      const uint32_t count =
          operand_.block_stride == 1 ? end - lane : std::min(end - lane, per_block - within);
      const size_t block = size_t{lane / per_block} * operand_.block_stride;
      visit(access(start + block * kBlockBytes + within * type.bits / 8, count), count, place);
      lane += count;
      place += count;
    }
  }
}

bool Port::load(const Batch& batch, Values& to) {
  bool tainted = false;
  each_run(batch, false, [&](Bytes bytes, size_t count, size_t at) {
    tainted |= unpack(operand_.type, bytes, count, to, at);
  });
  return tainted;
}

void Port::store(const Batch& batch, Values& from, bool tainted) {
  saturate(operand_.type, from.real, batch.count);
  each_run(batch, true, [&](Bytes bytes, size_t count, size_t at) {
    pack(operand_.type, bytes, count, from, at, tainted);
  });
}

bool unpack(Type type, Bytes from, size_t count, Values& to, size_t at) {
  if (type.kind == Kind::kBfloat) {
    widen(to.real + at, from.as<bfloat16_t>(), count);
  } else if (type.real() && type.bits == 16) {
    widen(to.real + at, from.as<half>(), count);
  } else if (type.real()) {
    std::memcpy(to.real + at, from.data, count * sizeof(float));
  } else if (type.bits == 4) {
    for (size_t i = 0; i < count; ++i) {
      to.whole[at + i] = ((from.data[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8;
    }
  } else {
    as_integers(type, from, [&](auto* values) { std::copy_n(values, count, to.whole + at); });
  }

  if (!any(from.taint, bytes_of(type, count))) {
    std::memset(to.taint + at, 0, count);
    return false;
  }
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* first = from.taint + i * type.bits / 8;
    to.taint[at + i] = *std::max_element(first, first + bytes_of(type, 1));
  }
  return true;
}

void pack(Type type, Bytes to, size_t count, const Values& from, size_t at, bool tainted) {
  if (type.kind == Kind::kBfloat) {
    narrow(to.as<bfloat16_t>(), from.real + at, count);
  } else if (type.real() && type.bits == 16) {
    narrow(to.as<half>(), from.real + at, count);
  } else if (type.real()) {
    std::memcpy(to.data, from.real + at, count * sizeof(float));
  } else if (type.bits == 4) {
    for (size_t i = 0; i < count; ++i) {
      const int nibble = from.whole[at + i] & 15;
      to.data[i / 2] = i % 2 == 0 ? nibble : to.data[i / 2] | nibble << 4;
    }
  } else {
    as_integers(type, to, [&](auto* values) { std::copy_n(from.whole + at, count, values); });
  }

  std::memset(to.taint, 0, bytes_of(type, count));
  for (size_t i = 0; tainted && i < count; ++i) {
    if (from.taint[at + i] == 0) continue;
    std::memset(to.taint + i * type.bits / 8, from.taint[at + i], bytes_of(type, 1));
  }
}

void saturate(Type type, float* values, size_t count) {
  if (!type.real() || !saturates()) return;
  const float most = type.kind == Kind::kBfloat ? 0x1.fep127f : type.bits == 16 ? 65504 : FLT_MAX;
  for (size_t i = 0; i < count; ++i) {
    values[i] = values[i] != values[i] ? 0 : std::clamp(values[i], -most, most);
  }
}

}  // namespace sim
