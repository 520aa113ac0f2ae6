// From an address in a kernel's machine code to the line that the user wrote.
#pragma once

#include "sim/instruction.h"

namespace sim {

// The innermost line at `code`, inlined calls included, that is in neither the toolkit's headers
// nor the system's. `file` is null if there is none, or no line table. Pass a return address less
// one. It runs addr2line once for each address, so call it only to report, and never in a signal
// handler.
Site source_line(const void* code);

}  // namespace sim
