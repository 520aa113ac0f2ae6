// Element-wise instructions: formulas and casts.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "ascendc/vector/cast.h"
#include "vector_overlap.h"

namespace sim {
namespace {

using AscendC::RoundMode;

// Formulas run past the last element to the end of its group, so that far must be initialised.
size_t padded(size_t count) {
  return (count + Values::kGroup - 1) / Values::kGroup * Values::kGroup;
}

void fill(Values& values, Type type, size_t begin, size_t end, double value) {
  if (type.real()) {
    std::fill(values.real + begin, values.real + end, static_cast<float>(value));
  } else {
    std::fill(values.whole + begin, values.whole + end, static_cast<int64_t>(value));
  }
  std::fill(values.taint + begin, values.taint + end, 0);
}

void spread_taint(const Formula& formula, Type type, Values& out, const Values& a, const Values& b,
                  size_t count) {
  const bool absorbs = formula.trait == Formula::kZeroAbsorbs && !type.real();
  for (size_t i = 0; i < count; ++i) {
    const auto is_zero = [i](const Values& v) { return v.taint[i] == 0 && v.whole[i] == 0; };
    const uint8_t held = formula.trait == Formula::kReadsDst ? out.taint[i] : 0;
    out.taint[i] =
        absorbs && (is_zero(a) || is_zero(b)) ? 0 : std::max({held, a.taint[i], b.taint[i]});
  }
}

// A few instructions may gather their repeats in the second source, if a stride of 0 holds it
// still.
bool accumulates(const Formula& formula, const Operand& dst, const Operand& second) {
  if (dst.repeat_stride != 0 && second.repeat_stride != 0) return false;
  const auto names = {"Add", "Sub", "Mul", "Max", "Min", "AddRelu", "SubRelu"};
  return (dst.type.real() || dst.type.bits == 32) &&
         std::count(names.begin(), names.end(), std::string_view(formula.name)) != 0;
}

template <typename Real>
Real to_integer(Real value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return std::floor(value);
    case RoundMode::CAST_CEIL:
      return std::ceil(value);
    case RoundMode::CAST_ROUND:
      return std::round(value);
    case RoundMode::CAST_TRUNC:
      return std::trunc(value);
    case RoundMode::CAST_ODD: {
      const Real whole = std::trunc(value);
      const bool stays = whole == value || std::fmod(whole, 2) != 0;
      return stays ? whole : whole + std::copysign(1, value);
    }
    default:
      return std::nearbyint(value);
  }
}

// Real is long double for int64_t, which a double would round a first time.
template <typename Real>
Real to_float(Type to, Real value, RoundMode mode) {
  if (value == 0 || !std::isfinite(value)) return value;
  const bool is_half = to.kind == Kind::kFloat && to.bits == 16;
  const int fraction = is_half ? 10 : to.bits == 16 ? 7 : 23, top = is_half ? 15 : 127;
  const int quantum = std::max(std::ilogb(value), 1 - top) - fraction;
  const Real rounded = std::ldexp(to_integer(std::ldexp(value, -quantum), mode), quantum);
  const Real most = std::ldexp(2 - std::ldexp(Real{1}, -fraction), top);
  if (std::abs(rounded) <= most) return rounded;
  const bool inward = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                      mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
  return std::copysign(inward ? most : INFINITY, value);
}

int64_t clamp_to(Type to, long double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = to.kind == Kind::kSigned;
  const long double end = uint64_t{1} << (to.bits - is_signed);
  return static_cast<int64_t>(std::clamp(value, is_signed ? -end : 0, end - 1));
}

void convert(Type to, Type from, RoundMode mode, Values& values, size_t count) {
  const bool nearest = mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT;
  if (from.real() && to.real() && from.bits != to.bits && nearest) return;  // as store() rounds
  const bool dequantises = !from.real() && from.bits == 32 && to.real() && to.bits == 16;
  const double scale = registers().deq_scale;
  for (size_t i = 0; i < count; ++i) {
    float& real = values.real[i];
    int64_t& whole = values.whole[i];
    if (!to.real()) {
      whole = from.real() ? clamp_to(to, to_integer(real, mode)) : clamp_to(to, whole);
    } else if (from.real()) {
      real = from.bits == to.bits ? to_integer(real, mode) : to_float<double>(to, real, mode);
    } else if (dequantises) {
      real = to_float(to, whole * scale, RoundMode::CAST_RINT);
    } else if (from.bits <= 8) {
      real = whole;
    } else {
      real = from.bits == 64 ? to_float<long double>(to, whole, mode)
                             : to_float<double>(to, whole, mode);
    }
  }
}

}  // namespace

void map(const Formula& formula, const Operand& dst, const Operand& a, Second b, Lanes lanes,
         Site site) {
  Instruction op(formula.name, PIPE_V, site);
  Walk walk(op, lanes, dst.type.bits);
  walk.merge(dst, {&a, b.tensor});
  const Sharing sharing = dst.type.bits == a.type.bits ? Sharing::kLaneForLane : Sharing::kNothing;
  check_overlap(op, walk, dst, a, sharing);
  if (b.tensor != nullptr) {
    check_overlap(op, walk, dst, *b.tensor,
                  accumulates(formula, dst, *b.tensor) ? Sharing::kAccumulating : sharing);
  }
  Port result(op, dst, walk), first(op, a, walk);
  std::optional<Port> second;
  Values out, left, right;
  if (b.tensor != nullptr) {
    second.emplace(op, *b.tensor, walk);
  } else {
    const size_t most = walk.merged() ? std::min<size_t>(walk.merged(), Values::kMost) : kMostLanes;
    fill(right, dst.type, 0, padded(most), b.scalar);
  }
  for (Batch batch; walk.next(batch);) {
    bool tainted = first.load(batch, left);
    fill(left, dst.type, batch.count, padded(batch.count), 1);
    if (second) {
      tainted |= second->load(batch, right);
      fill(right, dst.type, batch.count, padded(batch.count), 1);
    }
    if (formula.trait == Formula::kReadsDst) {
      tainted |= result.load(batch, out);
      fill(out, dst.type, batch.count, padded(batch.count), 1);
    }
    if (formula.trait == Formula::kScalarAsD) fill(out, dst.type, 0, padded(batch.count), b.scalar);
    if (tainted) spread_taint(formula, dst.type, out, left, right, batch.count);
    formula.apply(out, left, right, batch.count);
    result.store(batch, out, tainted);
  }
  op.cost(walk.repeats() * formula.cycles);
}

void cast(const Operand& dst, const Operand& src, RoundMode mode, unsigned legal, Lanes lanes,
          Site site) {
  Instruction op("Cast", PIPE_V, site);
  if ((legal >> static_cast<int>(mode) & 1) == 0) {
    constexpr const char* kModes[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
    op.error("cast-mode", legal & kExactly ? "use CAST_NONE" : "use CAST_RINT",
             "has no mode CAST_%s between these two types", kModes[static_cast<int>(mode) % 7]);
  }
  Walk walk(op, lanes, std::max(dst.type.bits, src.type.bits));
  walk.merge(dst, {&src});
  check_overlap(op, walk, dst, src,
                dst.type.bits == src.type.bits ? Sharing::kLaneForLane : Sharing::kWithinRepeat);
  Port result(op, dst, walk), source(op, src, walk);
  Values values;
  for (Batch batch; walk.next(batch);) {
    const bool tainted = source.load(batch, values);
    convert(dst.type, src.type, mode, values, batch.count);
    result.store(batch, values, tainted);
  }
  op.cost(walk.repeats());
}

double round_to(Type to, double value, RoundMode mode) {
  return to.real() ? to_float(to, value, mode) : clamp_to(to, to_integer(value, mode));
}

}  // namespace sim
