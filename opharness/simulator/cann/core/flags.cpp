// Flags and barriers between the pipes of one core.
#include "ascendc/sync.h"
#include "core.h"

namespace sim {
namespace {

constexpr const char* kMisuse = "flag-misuse";
constexpr const char* kPairHint = "pair each SetFlag with one WaitFlag of the same event and id";

// A flag for a pipe that this kind of core lacks compiles to nothing.
bool applies(const Core& core, pipe_t from, pipe_t to) {
  const auto present = [&](pipe_t pipe) {
    const bool cube_only = pipe == PIPE_M || pipe == PIPE_MTE1 || pipe == PIPE_FIX;
    return core.place.cube ? pipe != PIPE_V : !cube_only;
  };
  return from != to && from < PIPE_ALL && to < PIPE_ALL && present(from) && present(to);
}

auto find(Core& core, pipe_t from, pipe_t to, int id) {
  return std::find_if(core.flags.begin(), core.flags.end(), [&](const RaisedFlag& flag) {
    return flag.from == from && flag.to == to && flag.id == id;
  });
}

}  // namespace

void set_flag(pipe_t from, pipe_t to, int id, Site site) {
  Instruction op("SetFlag", PIPE_S, site);
  Core& core = op.core;
  if (from == PIPE_V && to == PIPE_V) core.pipes.order(from, to);  // CANN makes it a barrier
  if (!applies(core, from, to)) return;
  if (id < 0 || id > EVENT_ID7) op.error(kMisuse, "ids run from 0 to 7", "is given id %d", id);
  if (const auto raised = find(core, from, to, id); raised != core.flags.end()) {
    op.error(kMisuse, "a flag is one bit; FetchEventID reserves no id, while AllocEventID does",
             "sets %s_%s id %d, which is still set from %s", pipe_name(from), pipe_name(to), id,
             near(raised->site, site).c_str());
    if (core.flags.size() > 1024) core.flags.erase(raised);
  }
  core.flags.push_back({from, to, id, core.pipes.signal(from), site});
}

void wait_flag(pipe_t from, pipe_t to, int id, Site site) {
  Instruction op("WaitFlag", PIPE_S, site);
  Core& core = op.core;
  if (!applies(core, from, to)) return;
  const auto raised = find(core, from, to, id);
  if (raised == core.flags.end()) {
    core.launch->fail(Failure::kTimeout);
    op.fault("hang", kPairHint, "would wait for ever: nothing has set %s_%s id %d", pipe_name(from),
             pipe_name(to), id);
  }
  core.pipes.wait(to, raised->moment);
  core.flags.erase(raised);
}

void pipe_barrier(pipe_t pipe) {
  Core& core = running_core();
  finish_raw_store(core);
  pipe == PIPE_ALL ? core.pipes.drain() : core.pipes.order(pipe, pipe);
}

void check_flags_lowered(Core& core) {
  for (const RaisedFlag& flag : core.flags) {
    core.launch->report(true, kMisuse, flag.site, core.block(),
                        format("SetFlag leaves %s_%s id %d set for the next kernel",
                               pipe_name(flag.from), pipe_name(flag.to), flag.id),
                        kPairHint);
  }
}

}  // namespace sim
