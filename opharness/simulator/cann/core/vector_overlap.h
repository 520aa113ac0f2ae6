// Whether a vector instruction's destination overlaps a source in a way that a card cannot bear.
#pragma once

#include "vector_walk.h"

namespace sim {

// What may overlap. No repeat may read what an earlier one wrote, unless it accumulates.
enum class Sharing {
  kLaneForLane,   // within a repeat, only an element with its own source
  kAccumulating,  // the same, and later repeats may read the result
  kWithinRepeat,  // anything within a repeat, which reads before it writes
  kNothing,
};

void check_overlap(const Instruction& op, Walk walk, const Operand& dst, const Operand& src,
                   Sharing sharing);

// A reduction's results: `bytes` for each repeat, `pitch` apart.
struct Results {
  size_t address, pitch, bytes;
};
void check_overlap(const Instruction& op, Walk walk, Results dst, const Operand& src);

// `repeat` reads local byte `address`, which the same or an earlier repeat writes.
void report_overlap(const Instruction& op, uint32_t repeat, size_t address, bool earlier);

}  // namespace sim
