// Graphs: a stream in capture records its tasks in place of running them.
#pragma once

#include <optional>

#include "stream.h"

namespace sim {

// Takes a task that belongs to a capture, and gives an ACL code. Nothing if it is to run now.
std::optional<int> capture(Stream* stream, Task& task);

bool is_capturing(const Stream* stream);

// Each gives the error that a card has for such a call during a capture, or kOk.
int refuse_in_capture(const Stream* stream, const char* deed);
int refuse_in_capture(const Device& device, const char* deed);
int refuse_in_capture(const Mark& mark, const char* deed);
int refuse_synchronous(const char* function);

}  // namespace sim
