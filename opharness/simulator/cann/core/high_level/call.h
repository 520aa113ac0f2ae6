// One call of a high-level API. It is a single instruction to the sanitizer, so nothing within it
// can race. It loads numbers, computes on them in float, stores them, and ends with finish().
#pragma once

#include <cmath>
#include <vector>

#include "ascendc/high_level/arguments.h"
#include "sim/temporary_sizes.h"

namespace sim::library {

// A number with its taint, which arithmetic carries along.
struct Real {
  Real(float value = 0, uint8_t taint = 0) : value(value), taint(taint) {}

  float value;
  uint8_t taint;
};
using Reals = std::vector<Real>;

inline Real from(Real a, Real b, float value) { return {value, std::max(a.taint, b.taint)}; }
inline Real operator+(Real a, Real b) { return from(a, b, a.value + b.value); }
inline Real operator-(Real a, Real b) { return from(a, b, a.value - b.value); }
inline Real operator*(Real a, Real b) { return from(a, b, a.value * b.value); }
inline Real operator/(Real a, Real b) { return from(a, b, a.value / b.value); }
inline Real max(Real a, Real b) { return from(a, b, larger(a.value, b.value)); }
inline Real min(Real a, Real b) { return from(a, b, smaller(a.value, b.value)); }
inline Real exp(Real a) { return {std::exp(a.value), a.taint}; }
inline Real rsqrt(Real a) { return {1 / std::sqrt(a.value), a.taint}; }

// As an element of `type` would hold it.
Real rounded(Type type, Real number);

// Combines neighbours first, as a card does.
template <typename Combine>
Real fold(Reals numbers, size_t count, Combine combine) {
  for (; count > 1; count = (count + 1) / 2) {
    for (size_t i = 0; i < count / 2; ++i) numbers[i] = combine(numbers[2 * i], numbers[2 * i + 1]);
    if (count % 2 != 0) numbers[count / 2] = numbers[count - 1];
  }
  return count == 0 ? Real() : numbers[0];
}
Real sum_of(const Reals& numbers, size_t count);
Real max_of(const Reals& numbers, size_t count);

template <typename Make>
Reals make(size_t count, Make element) {
  Reals numbers(count);
  for (size_t i = 0; i < count; ++i) numbers[i] = element(i);
  return numbers;
}

// What comes of a result that starts where a source does. Any other overlap is an error.
enum InPlace {
  kAllowed,
  kWorks,  // CANN's page forbids it, but its code for A2 gives the right values
  kBreaks,
  kOnlyHalf,  // in the table of functions: kWorks for half, and else kBreaks
};

class Call {
 public:
  Call(const Caller& caller, InPlace in_place);

  // Offsets and counts are in elements.
  Bytes read(const Tensor& tensor, size_t offset, size_t count, uint32_t align = 32);
  Bytes write(const Tensor& tensor, size_t offset, size_t count);
  Reals load(const Tensor& tensor, size_t offset, size_t count);
  void store(const Tensor& tensor, size_t offset, const Reals& numbers);

  // For a source that a card overwrites. `why` completes "overwrites ...".
  void spoil(const Tensor& source, size_t count,
             const char* why = "its source, as isReuseSource allows");

  // Each reports an error unless its rule holds, and returns whether it does.
  bool require(bool holds, const char* rule);
  bool require_rows(const Tensor& tensor, uint64_t pitch, uint64_t width);
  bool require_tiling(bool filled);

  // The bytes of temporary buffer that the call has.
  uint64_t room() const { return tmp_.size; }

  // Checks the temporary buffer and overlaps, overwrites the buffer, and takes `cycles` for each
  // repeat's worth of `bytes`. A card cuts a large buffer in `parts`, and uses the start of each.
  void finish(TmpSize need, uint64_t bytes, double cycles, uint32_t parts = 1);
  // For a basic instruction, which leaves the mask alone and ends with no barrier.
  void finish_instruction(double cycles);

  bool ends_with_barrier = true;  // as CANN's code for most APIs does

 private:
  struct Span {
    size_t address, end;
    bool written;
  };

  void note(const Tensor& tensor, size_t end, bool written);
  void check_overlap();
  void use_tmp(TmpSize need, uint32_t parts);
  void overwrite(const Local& tensor, size_t offset, size_t bytes, const char* what,
                 const char* hint);

  Instruction op_;
  const InPlace in_place_;
  const bool tmp_given_;
  const Local tmp_;
  std::vector<Span> spans_;
};

// Where the unified buffer's byte at a host address is.
Local local_at(uint64_t address);

}  // namespace sim::library
