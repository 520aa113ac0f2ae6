// Turns a mask, a repeat count and strides into batches of elements, and moves those batches
// between the unified buffer and Values. Only elements under the mask count as read or written.
#pragma once

#include <array>
#include <initializer_list>

#include "sim/vector.h"

namespace sim {

constexpr uint32_t kBlockBytes = 32, kRepeatBytes = 256, kMostLanes = 128;

// The lanes of one repeat that take part, or else several whole repeats that lie end to end.
struct Batch {
  struct Span {
    uint32_t lane, count;
  };

  // Calls visit(place in the batch, lane) for each element.
  template <typename Visit>
  void each(Visit visit) const {
    for (uint32_t span = 0, place = 0; span < span_count; ++span) {
      for (uint32_t i = 0; i < spans[span].count; ++i) visit(place++, spans[span].lane + i);
    }
  }

  uint32_t repeat = 0, count = 0, span_count = 0;
  std::array<Span, kMostLanes / 2> spans;
};

class Walk {
 public:
  // Reads or sets the mask register, as the instruction does. `bits` is of its widest operand.
  Walk(Lanes lanes, uint32_t bits);
  Walk(const Instruction& op, Lanes lanes, uint32_t bits);  // also checks the mask

  // Lets batches span repeats, if that cannot change the result. A null source is left out.
  void merge(const Operand& dst, std::initializer_list<const Operand*> sources);
  bool next(Batch& batch);

  uint32_t lanes() const { return lanes_; }
  uint32_t repeats() const { return repeats_; }
  uint64_t merged() const { return merged_; }  // all the elements, or 0

 private:
  bool packed(const Operand& operand) const;

  uint32_t lanes_, repeats_, repeat_ = 0;
  uint32_t last_count_;  // of the last repeat, which a count may cut short
  uint64_t merged_ = 0;
  Batch masked_;
};

// One operand of one instruction. Make it after Walk::merge.
class Port {
 public:
  Port(Instruction& op, const Operand& operand, const Walk& walk)
      : op_(op), operand_(operand), walk_(walk) {}

  // Both say, or are told, whether any element is tainted.
  bool load(const Batch& batch, Values& to);
  void store(const Batch& batch, Values& from, bool tainted);

 private:
  template <typename Visit>
  void each_run(const Batch& batch, bool writing, Visit visit);

  Instruction& op_;
  const Operand operand_;
  const Walk& walk_;
  Bytes whole_[2] = {};  // of a merged walk: as read, and as written
};

// Between `count` packed elements and Values, from its element `at` on.
bool unpack(Type type, Bytes from, size_t count, Values& to, size_t at = 0);
void pack(Type type, Bytes to, size_t count, const Values& from, size_t at, bool tainted);

// In saturation mode, brings infinities to the type's largest value, and NaN to 0.
void saturate(Type type, float* values, size_t count);

}  // namespace sim
