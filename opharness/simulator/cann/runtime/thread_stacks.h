// The stacks of the host's threads, where a launch's argument may lie.
#pragma once

namespace sim {

// Makes the calling thread's stack known, until the thread ends.
void note_thread_stack();

}  // namespace sim
