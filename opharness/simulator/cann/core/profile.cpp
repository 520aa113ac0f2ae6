#include "profile.h"

#include <limits>
#include <mutex>
#include <utility>

#include "core.h"
#include "source_line.h"

namespace sim {
namespace {

enum Detail { kOff, kTotals, kEverything };

constexpr size_t kMostEvents = 200'000;  // of a launch; a trace of these is about 30 MB
constexpr double kWorthNaming = 0.01;    // of a launch's cycles, since a raw access's line is slow

std::atomic<int> wanted{kOff};
std::mutex finished_mutex;
std::vector<std::string> finished;

std::string quoted(const char* text) {
  std::string json = "\"";
  for (const char* at = text; *at != '\0'; ++at) {
    const bool is_plain = static_cast<unsigned char>(*at) >= ' ' && *at != '"' && *at != '\\';
    json += is_plain ? std::string(1, *at) : format("\\u%04x", *at);
  }
  return json + '"';
}

template <typename Items, typename Text>
std::string listed(const Items& items, Text text) {
  std::string json;
  for (const auto& item : items) json += (json.empty() ? "" : ",") + text(item);
  return "[" + json + "]";
}

}  // namespace

size_t Profile::Ranges::add(uintptr_t begin, uintptr_t end) {
  auto next = ends_.upper_bound(begin);
  if (next != ends_.begin() && std::prev(next)->second >= begin) --next;
  size_t known = 0;
  for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
    known += next->second - next->first;
    begin = std::min(begin, next->first);
    end = std::max(end, next->second);
  }
  ends_.emplace_hint(next, begin, end);
  return end - begin - known;
}

std::unique_ptr<Profile> Profile::if_wanted(const Launch& launch) {
  const int detail = wanted;
  return std::unique_ptr<Profile>(detail ? new Profile(launch, detail == kEverything) : nullptr);
}

Profile::Profile(const Launch& launch, bool detailed)
    : launch_(launch),
      detailed_(detailed),
      lanes_(launch.blocks_at_once() * launch.cores_per_block()) {}

void Profile::start_core(const Core& core, double cycle) {
  const size_t each = launch_.cores_per_block(), part = core.id % each;
  const auto free_at = [&](size_t first) {
    double end = 0;
    for (size_t lane = first; lane < first + each; ++lane) end = std::max(end, lanes_[lane].end);
    return end;
  };
  // A block's first core takes the place that came free first, and its other cores follow it.
  size_t first = 0;
  for (size_t other = 0; other < lanes_.size(); other += each) {
    const bool follows = lanes_[other + part].blocks < lanes_[other].blocks;
    if (part == 0 ? free_at(other) < free_at(first) : follows) first = other;
  }
  Lane& lane = lanes_[first + part];
  lane.cube = core.place.cube;
  lane.end = std::numeric_limits<double>::infinity();
  ++lane.blocks;
  Running& running = running_on(core);
  running.lane = first + part;
  running.start = cycle;
  running.event.fill(-1);
}

void Profile::end_core(const Core& core) {
  const Running& running = running_on(core);
  Lane& lane = lanes_[running.lane];
  lane.end = core.pipes.scalar_cycle();
  for (int pipe = 0; pipe < kPipes; ++pipe) {
    const double busy = core.pipes.spent(pipe_t(pipe));
    const double end = core.pipes.done(pipe_t(pipe));
    lane.busy[pipe] += busy;
    lane.stalled[pipe] += busy > 0 ? std::max(end - running.start - busy, 0.0) : 0;
  }
  running_.erase(core.id);
  latest_ = {};
}

Profile::Running& Profile::running_on(const Core& core) {
  if (latest_.second == nullptr || latest_.first != core.id)
    latest_ = {core.id, &running_[core.id]};
  return *latest_.second;
}

size_t Profile::line_of(const Instruction& op) {
  const auto is_its = [&](const Line& one) {
    return one.site.line == op.site.line && one.site.file == op.site.file && one.name == op.name &&
           one.pipe == op.pipe;
  };
  const auto number = [](const char* text) { return reinterpret_cast<uintptr_t>(text); };
  size_t& guess = guesses_[(op.site.line * 16 + number(op.site.file) + number(op.name)) % kGuesses];
  if (guess >= lines_.size() || !is_its(lines_[guess])) {
    guess = std::find_if(lines_.begin(), lines_.end(), is_its) - lines_.begin();
    if (guess == lines_.size()) lines_.push_back({op.site, op.name, op.pipe});
  }
  return guess;
}

void Profile::issue(const Instruction& op) {
  Running& running = running_on(op.core);
  const size_t line = line_of(op);
  ++lines_[line].calls;
  if (op.pipe != PIPE_S) running.counted[PIPE_S] = op.core.pipes.spent(PIPE_S);
  running.event[op.pipe] = -1;
  if (detailed_) {
    const size_t used =
        std::min<size_t>(lanes_.size(), launch_.block_dim * launch_.cores_per_block());
    if (lanes_[running.lane].events++ < kMostEvents / used) {
      const double cycles = op.core.pipes.spent(op.pipe) - running.counted[op.pipe];
      running.event[op.pipe] = events_.size();
      events_.push_back({running.lane, line, op.core.pipes.free_at(op.pipe) - cycles, 0});
    } else {
      dropped_events_ = true;
    }
  }
  spend(op);
}

void Profile::spend(const Instruction& op) {
  Running& running = running_on(op.core);
  const double spent = op.core.pipes.spent(op.pipe);
  const double cycles = spent - std::exchange(running.counted[op.pipe], spent);
  lines_[line_of(op)].cycles += cycles;
  if (const int event = running.event[op.pipe]; event >= 0) events_[event].cycles += cycles;
}

void Profile::move(const Instruction& op, bool is_read, const void* address, size_t bytes) {
  Line& line = lines_[line_of(op)];
  ++line.rows;
  (is_read ? line.read : line.written) += bytes;
  if (!detailed_) return;
  const auto begin = reinterpret_cast<uintptr_t>(address), end = begin + bytes;
  if (!is_read) {
    distinct_written_ += written_.add(begin, end);
    return;
  }
  distinct_read_ += read_.add(begin, end);
  // Each core has to fetch its own copy of what all of them need.
  line.read_again += bytes - running_on(op.core).read.add(begin, end);
}

void Profile::add_buffers(const Instruction& op, const Local& first, uint32_t count) {
  const int kind = buffer_index(first.position);
  const uint32_t end = first.begin + count * first.size;
  auto same = std::find_if(buffers_.begin(), buffers_.end(), [&](const Buffers& one) {
    return one.site.line == op.site.line && one.site.file == op.site.file && one.end == end;
  });
  if (same == buffers_.end()) same = buffers_.insert(same, {op.site, kind, count, first.size, end});
  running_on(op.core).buffers[{kind, first.begin}] = same - buffers_.begin();
}

void Profile::take_buffer(const Core& core, const Local& first, double waited) {
  const auto& known = running_on(core).buffers;
  const auto found = known.find({buffer_index(first.position), first.begin});
  if (found == known.end()) return;
  ++buffers_[found->second].uses;
  buffers_[found->second].waited += std::max(waited, 0.0);
}

void Profile::finish(const LaunchTime& time) const {
  const KernelInfo& kernel = launch_.kernel;
  double all_cycles = 0, written = 1;
  for (const Line& line : lines_) {
    all_cycles += line.cycles;
    written += line.written;
  }
  const auto place = [&](Site site, bool is_worth_naming = true) {
    if (is_code(site)) site = is_worth_naming ? source_line(site.file) : Site{};
    if (site.file == nullptr) site = {kernel.file, kernel.line};
    return "\"file\":" + quoted(site.file) + format(",\"line\":%d", site.line);
  };
  const auto us = [](double cycles) { return format("%.10g", cycles / chip().mhz); };
  const auto line = [&](const Line& one) {
    return "{" + place(one.site, detailed_ || one.cycles >= kWorthNaming * all_cycles) +
           ",\"api\":" + quoted(one.name) + ",\"busy_us\":" + us(one.cycles) +
           format(R"(,"pipe":"%s","calls":%zu,"rows":%zu,"read":%zu,"written":%zu,"again":%zu})",
                  pipe_name(one.pipe), one.calls, one.rows, one.read, one.written, one.read_again);
  };
  const auto buffers = [&](const Buffers& one) {
    return "{" + place(one.site) + ",\"waited_us\":" + us(one.waited) +
           format(R"(,"memory":"%s","room":%u,"count":%u,"bytes":%u,"end":%u,"uses":%zu})",
                  kBufferKinds[one.kind].name, kBufferKinds[one.kind].bytes, one.count, one.bytes,
                  one.end, one.uses);
  };
  const auto lane = [&](const Lane& one) {
    return format(R"({"cube":%s,"blocks":%u,"end_us":)", one.cube ? "true" : "false", one.blocks) +
           us(one.end) + ",\"busy_us\":" + listed(one.busy, us) +
           ",\"stalled_us\":" + listed(one.stalled, us) + "}";
  };
  const auto event = [&](const Event& one) {
    return format("[%zu,%zu,", one.lane, one.line) + us(one.start) + "," + us(one.cycles) + "]";
  };
  const std::string json =
      "{\"name\":" + quoted(kernel.name) + "," + place({kernel.file, kernel.line}) +
      format(R"(,"blocks":%u,"most_blocks":%d,"is_cut_short":%s)", launch_.block_dim,
             launch_.blocks_at_once(), dropped_events_ ? "true" : "false") +
      format(R"(,"fixed_us":%.10g,"cores_us":%.10g,"memory_us":%.10g,"time_us":%.10g)",
             time.fixed_ns / 1e3, time.cores_ns / 1e3, time.memory_ns / 1e3, time.total_ns / 1e3) +
      ",\"ramp_us\":" +
      us(model::kBlockStartCycles + model::kLoadLatencyCycles + model::kStoreLatencyCycles) +
      format(R"(,"us_per_byte":[%.10g,%.10g],"overlap_power":%.10g)",
             model::memory_ns(1, 0, 0, chip().l2_bytes) / 1e3,
             model::memory_ns(0, 0, written, chip().l2_bytes) / written / 1e3,
             1 / std::log2(model::overlapped_ns(1, 1))) +
      (detailed_ ? format(R"(,"distinct":[%zu,%zu])", distinct_read_, distinct_written_) : "") +
      ",\"cores\":" + listed(lanes_, lane) + ",\"lines\":" + listed(lines_, line) +
      ",\"buffers\":" + listed(buffers_, buffers) + ",\"events\":" + listed(events_, event) + "}";
  const std::lock_guard<std::mutex> lock(finished_mutex);
  finished.push_back(json);
}

// Sets the detail of later launches' profiles, and hands over those that have been made.
extern "C" void opharness_sim_profile(int detail, void (*take)(const char* json)) {
  wanted = detail;
  const std::lock_guard<std::mutex> lock(finished_mutex);
  for (const std::string& json : std::exchange(finished, {})) take(json.c_str());
}

}  // namespace sim
